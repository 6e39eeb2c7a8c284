"""How rare one game's level is among honest games.

The probability comes from the t distribution that the threshold uses, because honest games have
heavier tails than a normal distribution. It holds for a game that is taken at random. A reported
game was picked for looking odd, perhaps from very many, which `chance_among` allows for.
"""

import numpy as np

from plyscore.strength.fairplay.threshold import p_values

LEAST_MOVES = 5  # judged ones; the level of a shorter game is far from normal
# One game's z-score is capped, so all the rarest games look alike. No smaller share is claimed.
SMALLEST_SHARE = 0.01


def share_of_honest_games(z_level: float) -> float:
    """Return the share of honest games that reach a level. SMALLEST_SHARE means that or fewer."""
    return max(float(p_values(np.array(z_level))), SMALLEST_SHARE)


def chance_among(share: float, games: int) -> float:
    """Return the probability that at least one of so many independent honest games is as rare."""
    return 1 - (1 - share) ** games
