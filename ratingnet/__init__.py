"""Neural networks that estimate ratings from games and puzzles, and their training."""
