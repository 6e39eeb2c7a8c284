"""What the default network is told about each move, worked out by compiled code."""
