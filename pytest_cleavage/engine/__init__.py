"""Structures in, energies out: reduce, batch and check."""
