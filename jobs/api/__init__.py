"""The functions that `import plyscore` offers."""
