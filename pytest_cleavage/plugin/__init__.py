"""The pytest front end, and the only part that imports pytest."""
