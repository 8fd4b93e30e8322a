"""Bounds, checks and causes: from a run and its baseline to a verdict."""
