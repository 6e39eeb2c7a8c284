"""Rating puzzles from their position and solution."""
