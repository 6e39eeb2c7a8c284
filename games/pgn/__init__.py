"""Read PGN text in compiled code."""
