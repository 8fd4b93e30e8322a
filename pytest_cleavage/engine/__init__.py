"""Structures in, values out: batching, probes and the audit."""
