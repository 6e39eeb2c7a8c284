"""Choosing games by a sample, their players, their time class or their date."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import cached_property
from typing import Any, Self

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
from plyscore.games.people import FIDE_ID_COLUMNS, TypedPlayers
from plyscore.games.schema import COLOURS, MILLISECONDS_IN_A_DAY, TIMESTAMP
from plyscore.games.time_classes import time_classes, with_board_guesses
from plyscore.games.time_control import TIME_CLASSES
from plyscore.jobs.errors import CallError

SAMPLER = 2  # the version of the draw, which a stopped run must keep to
_LAST_SECOND = time(23, 59, 59)


def _keys_to_draw(games: pa.Table | Headers) -> pa.Array:
    """Return each game's id, or null if that is not yet known.

    Without a link the id needs the moves, so the players and the second at which they began stand
    in for it.
    """
    game_ids = games["game_id"]
    is_linked = mask_of(pc.match_substring(game_ids, ":"))
    if is_linked.all():
        return game_ids
    start = games["played_at"].cast(pa.int64())
    # Exactly midnight means that only the day is known, and a pair may play several games in a day.
    has_time = floats(start) % MILLISECONDS_IN_A_DAY > 0
    players_and_start = pc.binary_join_element_wise(
        games["white"], games["black"], start.cast(pa.string()), "\n"
    )
    return pc.coalesce(pc.if_else(has_time & ~is_linked, players_and_start, None), game_ids)


def _draws(games: pa.Table | Headers, seed: int) -> Array:
    """Draw a number from 0 to 1 for each game, which is the same in every file and run.

    It is NaN if it needs an id that is not yet known.
    """
    keys = _keys_to_draw(games)
    seeded = pc.binary_join_element_wise(f"{seed}", keys.fill_null(""), ":").cast(pa.binary())
    digests = b"".join([hashlib.blake2b(key, digest_size=4).digest() for key in seeded.to_pylist()])
    draws = np.frombuffer(digests, "<u4") / 2**32
    return np.where(mask_of(keys.is_valid()), draws, np.nan)


def _moment(day: date, time_of_day: time) -> pa.Scalar:
    return pa.scalar(datetime.combine(day, time_of_day, UTC), TIMESTAMP)


def check_days(since: date | None, until: date | None) -> None:
    if since and until and since > until:
        raise CallError("--since is after --until. Swap them")


def _day(given: date | str | None, option: str) -> date | None:
    if isinstance(given, datetime):
        return given.date()
    if not isinstance(given, str):
        return given
    try:
        return date.fromisoformat(given)
    except ValueError as error:
        raise CallError(f"{option} {given} is not a day such as 2024-01-31") from error


@dataclass(frozen=True)
class Filters:
    """A game must pass every filter that is set. A game that lacks the tag fails it."""

    sample: float | None = None
    seed: int = 0
    players: tuple[str, ...] = ()
    time_classes: tuple[str, ...] = ()
    since: date | None = None
    until: date | None = None

    @classmethod
    def checked(
        cls,
        sample: float | None,
        seed: int,
        players: Iterable[str],
        time_classes: Iterable[str],
        since: date | str | None,
        until: date | str | None,
    ) -> Self:
        """Return the filters that a user gave, or raise CallError."""
        if sample is not None and not 0 < sample <= 1:
            raise CallError("--sample must be above 0 and at most 1, such as 0.01")
        classes = sorted({name.lower() for name in time_classes})
        for name in classes:
            if name not in TIME_CLASSES:
                raise CallError(f"--time-class {name} is not one of {', '.join(TIME_CLASSES)}")
        first_day = _day(since, "--since")
        last_day = _day(until, "--until")
        check_days(first_day, last_day)
        return cls(sample, seed, tuple(players), tuple(classes), first_day, last_day)

    def __bool__(self) -> bool:
        return self != Filters(seed=self.seed)

    def record(self) -> dict[str, Any]:
        """Return the filters as run.json stores them."""
        return TypeAdapter(Filters).dump_python(self, mode="json")

    @property
    def read_columns(self) -> list[str]:
        """The columns that `passes` reads."""
        columns = ["played_at"]
        if self.sample is not None:
            columns += ["game_id", *COLOURS]
        if self.players:
            columns += [*COLOURS, *FIDE_ID_COLUMNS]
        if self.time_classes:
            columns += ["time_class", "pool", "tags"]
        return columns

    def may_pass(self, headers: Headers) -> Array:
        """Return False for each game that is sure not to pass, whatever its moves are."""
        wanted = self._passes_by_tags(headers)
        if self.time_classes:
            wanted &= self._may_be_of_a_class(headers)
        return wanted

    def passes(self, games: pa.Table) -> Array:
        wanted = self._passes_by_tags(games)
        if self.time_classes:
            at_a_board = mask_of(pc.equal(games["pool"], FIDE))
            wanted &= self._is_of_a_class(with_board_guesses(games, at_a_board))
        return wanted

    def is_a_player(self, names: pa.Array, fide_ids: pa.Array) -> Array:
        """Return whether each name and id is that of one of the players who were asked for."""
        return self._typed_players.may_mean(names, fide_ids)

    @cached_property
    def _typed_players(self) -> TypedPlayers:
        return TypedPlayers(self.players)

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

    def _has_a_player(self, games: pa.Table | Headers) -> Array:
        ids = ids_and_events(games.tags) if isinstance(games, Headers) else games
        has_white = self.is_a_player(games["white"], ids["white_fide_id"])
        has_black = self.is_a_player(games["black"], ids["black_fide_id"])
        return has_white | has_black

    def _passes_by_tags(self, games: pa.Table | Headers) -> Array:
        wanted = np.ones(len(games), bool)
        if self.sample is not None:
            draws = _draws(games, self.seed)
            wanted &= np.isnan(draws) | (draws < self.sample)
        if self.players:
            wanted &= self._has_a_player(games)
        if self.since:
            wanted &= mask_of(pc.greater_equal(games["played_at"], _moment(self.since, time.min)))
        if self.until:
            wanted &= mask_of(pc.less_equal(games["played_at"], _moment(self.until, _LAST_SECOND)))
        return wanted
