"""Games become rating trajectories."""
