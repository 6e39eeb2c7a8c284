"""The games that benchmarks run on: real ones with clocks, repeated where more are needed."""

import itertools
import random
import re
from functools import cache

from tests.support import shared_pgn

_NAME = re.compile(r'\[(White|Black) "(?!\?)')
_SOURCES = [
    "random-clocked",
    "analysed-clocked",
    "slow-clocked",
    "accounts-clocked",
    "one-account-clocked",
]


@cache
def _games():
    texts = (shared_pgn(f"train/{name}").decode().strip() for name in _SOURCES)
    games = [game for text in texts for game in re.split(r"\n\s*\n(?=\[Event )", text)]
    random.Random(0).shuffle(games)
    return [game.strip() + "\n\n" for game in games]


def _copies():
    """Each round through the games gives them new players, and so new ids."""
    for round_ in itertools.count():
        for game in _games():
            yield _NAME.sub(rf"\g<0>{round_}-", game) if round_ else game


def clocked_games(count):
    return list(itertools.islice(_copies(), count))


def pgn_file(folder, count):
    with (path := folder / f"{count}.pgn").open("w") as file:
        file.writelines(itertools.islice(_copies(), count))
    return path
