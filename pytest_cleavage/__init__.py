"""A pytest gate on the surface energetics of machine-learning interatomic potentials."""
