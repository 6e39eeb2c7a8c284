"""Choosing which games to score."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter

from plyscore.games import FIDE
from plyscore.games.columns import floats, mask_of
from plyscore.games.controls import Controls
from plyscore.games.headers import ids_and_events
from plyscore.games.jit import Array
from plyscore.games.parse import Headers
from plyscore.games.people import TypedPlayers
from plyscore.games.schema import COLOURS, TIMESTAMP
from plyscore.games.time_classes import time_classes, with_board_guesses

SAMPLER = 2  # the version of the draw, which a stopped run must keep to
_MILLISECONDS_IN_A_DAY = 86_400_000


def _draws(games: pa.Table | Headers, seed: int) -> Array:
    """Draw a number from 0 to 1 for each game, which is the same in every file and run.

    Without a link, the players and the second at which they began stand for the id, which would
    need the moves. The draw is NaN if it needs an id that is not yet known.
    """
    keys = games["game_id"]
    if not (is_linked := mask_of(pc.match_substring(keys, ":"))).all():
        start = games["played_at"].cast(pa.int64())
        has_time = floats(start) % _MILLISECONDS_IN_A_DAY > 0
        parts = games["white"], games["black"], start.cast(pa.string())
        by_start = pc.if_else(
            has_time & ~is_linked, pc.binary_join_element_wise(*parts, "\n"), None
        )
        keys = pc.coalesce(by_start, keys)
    seeded = pc.binary_join_element_wise(f"{seed}", keys.fill_null(""), ":").cast(pa.binary())
    digests = b"".join([hashlib.blake2b(key, digest_size=4).digest() for key in seeded.to_pylist()])
    return np.where(mask_of(keys.is_valid()), np.frombuffer(digests, "<u4") / 2**32, np.nan)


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

    def may_pass(self, headers: Headers) -> Array:
        """Return False for each game that is sure not to pass, whatever its moves are."""
        wanted = self._passes_by_tags(headers)
        if self.time_classes:
            wanted &= self._may_be_of_a_class(headers)
        return wanted

    def _is_of_a_class(self, classes: pa.Array) -> Array:
        return mask_of(pc.is_in(classes, pa.array(self.time_classes)))

    def _may_be_of_a_class(self, headers: Headers) -> Array:
        """A game's clocks may show that its control is in minutes, or stand in for a control."""
        written = Controls.as_written(headers.tags["TimeControl"])
        possible = ~written.known | headers.venues.fide
        no_clocks = np.full(len(headers), np.nan)
        for controls in (written, written.in_minutes(written.known)):
            classes = time_classes(
                headers.tags, headers.venues, headers.played_at, no_clocks, controls
            )
            possible |= self._is_of_a_class(classes)
        return possible

    def passes(self, games: pa.Table) -> Array:
        wanted = self._passes_by_tags(games)
        if self.time_classes:
            at_a_board = mask_of(pc.equal(games["pool"], FIDE))
            wanted &= self._is_of_a_class(with_board_guesses(games, at_a_board))
        return wanted

    @cached_property
    def _typed_players(self) -> TypedPlayers:
        return TypedPlayers(self.players)

    def _has_a_player(self, games: pa.Table | Headers) -> Array:
        ids = ids_and_events(games.tags) if isinstance(games, Headers) else games
        by_colour = [
            self._typed_players.may_mean(games[colour], ids[f"{colour}_fide_id"])
            for colour in COLOURS
        ]
        return np.logical_or(*by_colour)

    def _passes_by_tags(self, games: pa.Table | Headers) -> Array:
        wanted = np.ones(len(games), bool)
        if self.sample is not None:
            wanted &= ~(_draws(games, self.seed) >= self.sample)
        if self.players:
            wanted &= self._has_a_player(games)
        if self.since:
            wanted &= mask_of(pc.greater_equal(games["played_at"], _moment(self.since, time.min)))
        if self.until:
            wanted &= mask_of(
                pc.less_equal(games["played_at"], _moment(self.until, time(23, 59, 59)))
            )
        return wanted
