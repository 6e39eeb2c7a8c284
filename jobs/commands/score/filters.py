"""Choosing which games to score."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter

from plyscore.games.columns import mask_of
from plyscore.games.jit import Array
from plyscore.games.people import is_among
from plyscore.games.schema import COLOURS, TIMESTAMP


def _draws(games: pa.Table, seed: int) -> Array:
    """Draw a number from 0 to 1 for each game, which is the same in every file and run."""
    keys = (f"{seed}:{game_id}".encode() for game_id in games["game_id"].to_pylist())
    digests = b"".join(hashlib.blake2b(key, digest_size=4).digest() for key in keys)
    return np.frombuffer(digests, "<u4") / 2**32


def _moment(day: date, hour: time) -> pa.Scalar:
    return pa.scalar(datetime.combine(day, hour, UTC), TIMESTAMP)


@dataclass(frozen=True)
class Filters:
    """A game must pass every filter that is set. A game that lacks the tag fails it."""

    sample: float | None = None
    seed: int = 0
    players: tuple[str, ...] = ()
    time_classes: tuple[str, ...] = ()
    since: date | None = None
    until: date | None = None

    def __bool__(self) -> bool:
        return self != Filters(seed=self.seed)

    def record(self) -> dict[str, Any]:
        """Return the filters as run.json stores them."""
        return TypeAdapter(Filters).dump_python(self, mode="json")

    def passes(self, games: pa.Table) -> Array:
        wanted = np.ones(len(games), bool)
        if self.sample is not None:
            wanted &= _draws(games, self.seed) < self.sample
        if self.players:
            wanted &= np.any([is_among(games[colour], self.players) for colour in COLOURS], 0)
        if self.time_classes:
            wanted &= mask_of(pc.is_in(games["time_class"], pa.array(self.time_classes)))
        if self.since:
            wanted &= mask_of(pc.greater_equal(games["played_at"], _moment(self.since, time.min)))
        if self.until:
            wanted &= mask_of(
                pc.less_equal(games["played_at"], _moment(self.until, time(23, 59, 59)))
            )
        return wanted
