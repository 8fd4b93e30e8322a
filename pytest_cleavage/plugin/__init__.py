"""The only part that imports pytest."""
