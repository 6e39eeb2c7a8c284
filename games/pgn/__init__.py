"""The compiled PGN reader."""
