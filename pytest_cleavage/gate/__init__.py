"""Runs, baselines and verdicts."""
