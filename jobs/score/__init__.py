"""The `score` command."""
