"""Reading the values of --prior, which say who plays in a pool."""

import re
from collections.abc import Iterable

from plyscore.games import POOLS
from plyscore.games.pools import Population
from plyscore.jobs.errors import CallError

_PRIOR = re.compile(r"(?P<pool>\w+)=(?P<mean>\d{1,4}),(?P<sd>\d{1,4})")


def checked_prior(pool: str, mean: int, sd: int) -> Population:
    if pool not in POOLS or not 100 <= mean <= 3300 or not 100 <= sd <= 999:
        raise CallError(
            f"--prior needs one of the pools {', '.join(POOLS)}, a mean from 100 to 3300 and an sd "
            f"from 100 to 999, and not {pool}, {mean} and {sd}"
        )
    return Population(mean, sd)


def read_priors(texts: Iterable[str]) -> dict[str, Population]:
    """Return the population of each pool, from values such as fide=2150,300."""
    priors = {}
    for text in texts:
        without_spaces = "".join(text.split())
        parts = _PRIOR.fullmatch(without_spaces.lower())
        if not parts:
            raise CallError(f"--prior {text} is not a pool, a mean and an sd, as in fide=2150,300")
        priors[parts["pool"]] = checked_prior(parts["pool"], int(parts["mean"]), int(parts["sd"]))
    return priors
