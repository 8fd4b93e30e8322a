"""The subcommands of `pytest-cleavage`. Each module has `register(subparsers)`."""
