"""The functions that the `jobs` package exports."""
