"""Data sets: their one in-memory form, readers, downloads and the embedded set."""
