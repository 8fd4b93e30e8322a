"""A model's own process, and the device that it runs on."""
