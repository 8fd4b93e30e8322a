"""Structures, tables, findings and files: what every other package uses."""
