"""The registry, the model process and the adapters that run inside it."""
