"""Ratings that follow each player from game to game."""
