"""Games become move quality."""
