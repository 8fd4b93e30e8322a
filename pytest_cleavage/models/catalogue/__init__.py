"""Which models there are, and the checkpoints and environments in which they run."""
