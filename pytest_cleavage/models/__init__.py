"""The registry, the adapters, and the two backends that run a model."""
