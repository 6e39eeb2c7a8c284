"""`plyscore forget`: removing people from scored output, for good."""
