"""A gate for the user's own chemistry: the commands `import`, `init` and `label`."""
