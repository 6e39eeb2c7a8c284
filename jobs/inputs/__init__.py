"""Find and read the files that a command is given."""
