"""One module for each command. Each defines `add_arguments(parser)` and `run(args)`."""
