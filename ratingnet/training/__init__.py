"""Fitting networks to rated games. Nothing here knows where the games come from."""
