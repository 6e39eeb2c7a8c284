"""The games that benchmarks run on: real ones with clocks, repeated where more are needed."""

import itertools
import random
import re
from functools import cache

from tests.support import shared_pgn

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


def clocked_games(count):
    return list(itertools.islice(itertools.cycle(_games()), count))


def pgn_file(folder, count):
    (path := folder / f"{count}.pgn").write_text("".join(clocked_games(count)))
    return path
