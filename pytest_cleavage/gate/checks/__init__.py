"""The checks. Each takes a run, or a run beside its baseline, and gives findings."""
