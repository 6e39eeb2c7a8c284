"""Lichess's formula for the winning chances that an engine's score stands for."""

import numpy as np

from plyscore.games.jit import Array

CLAMP = 1000  # centipawns; a mate also counts as this much
_LOG_ODDS_PER_CENTIPAWN = 0.00368208


def win_percent(centipawns: Array, clamp: float = CLAMP) -> Array:
    """Return the winning chances, from 0 to 100, for a score."""
    log_odds = _LOG_ODDS_PER_CENTIPAWN * np.clip(centipawns, -clamp, clamp)
    return 100 / (1 + np.exp(-log_odds))
