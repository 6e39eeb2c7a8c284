"""The `default` model, which rates the players from facts about each move."""
