"""The games that benchmarks run on: real ones, repeated where more are needed."""

import itertools
import random
import re
from functools import cache

from tests.support import shared_pgn

_NAME = re.compile(r'\[(White|Black) "(?!\?)')
_CLOCKED = (
    "random-clocked",
    "analysed-clocked",
    "slow-clocked",
    "accounts-clocked",
    "one-account-clocked",
)


@cache
def _games(sources):
    texts = (shared_pgn(f"train/{name}").decode().strip() for name in sources)
    games = [game for text in texts for game in re.split(r"\n\s*\n(?=\[Event )", text)]
    random.Random(0).shuffle(games)
    return [game.strip() + "\n\n" for game in games]


def _copies(sources):
    """Each round through the games gives them new players, and so new ids."""
    for round_ in itertools.count():
        for game in _games(sources):
            yield _NAME.sub(rf"\g<0>{round_}-", game) if round_ else game


def clocked_games(count):
    return itertools.islice(_copies(_CLOCKED), count)


def analysed_games(count):
    return itertools.islice(_copies(("rapid-analysed",)), count)


def pgn_file(folder, games):
    with (path := folder / "games.pgn").open("w") as file:
        file.writelines(games)
    return path
