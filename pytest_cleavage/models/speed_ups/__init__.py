"""Ways to a quicker forward pass that are no part of a model. Each can be dropped."""
