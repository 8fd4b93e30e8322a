"""Tools for training sets that mix PBE and PBE+U energies. They hold one frame at a time."""
