"""Checks, verdicts, baselines, and the schemas of the stored files."""
