"""The `players` command."""
