"""Finding and reading the files that a command is given."""
