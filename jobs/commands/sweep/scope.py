"""Whom and what a sweep judges, as worked out from its options before anything in OUT changes."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import with_columns
from plyscore.jobs.commands.census import Census, some_of
from plyscore.jobs.commands.score.filters import Filters
from plyscore.jobs.commands.sweep.previous import Previous
from plyscore.jobs.commands.sweep.reported_game import find_game, players_of
from plyscore.jobs.commands.sweep.selection import Selection, Tally, selection_of, tally_of
from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.pipeline import Executor
from plyscore.jobs.scored.reader import Scored


class Scope(NamedTuple):
    census: Census  # of all the scored games, so that a filter changes nobody's identity
    selection: Selection
    tally: Tally
    previous: Previous | None

    @classmethod
    def of(
        cls,
        scored: Scored,
        executor: Executor,
        *,
        names: Sequence[str],
        listed: Sequence[str],
        days: Filters,
        events: Sequence[str],
        game: str | None,
        previous: Previous | None,
    ) -> Self:
        """Raise CallError if a name, an event or a game is not found."""
        sought = [*names, *previous.typed_forms] if previous else names
        census = Census.take(scored, executor, names, listed, with_bots=False, sought=sought)
        if game is None:
            selection = selection_of(days, events, scored, executor)
        else:
            row = find_game(game, scored)
            selection = Selection(game_id=row["game_id"][0].as_py())
            census = census._replace(named=players_of(row, census))
        tally = tally_of(selection, census, scored, executor)
        census = _without_idle_players(census, names, selection, tally)
        return cls(census, selection, tally, previous)

    @property
    def flagged_before(self) -> list[str]:
        """The `player_id` of each of today's people whom the previous sweep flagged."""
        flags = self.previous.flags if self.previous else []
        return list(filter(None, (flag.player_id(self.census) for flag in flags)))

    def beside_previous(self, players: pa.Table) -> pa.Table:
        """Return verdicts with `was_flagged` and `is_new`. Both are null with no earlier sweep."""
        if self.previous:
            was_flagged = self.previous.has_flagged(players, self.census)
        else:
            was_flagged = pa.nulls(len(players), pa.bool_())
        is_new = pc.and_not(players["flagged"], was_flagged)
        return with_columns(players, {"was_flagged": was_flagged, "is_new": is_new})


def _without_idle_players(
    census: Census, names: Sequence[str], selection: Selection, tally: Tally
) -> Census:
    """Treat a named player who has none of the chosen games as a name that no game has."""
    playing = [person for person in census.named if person.player_id in tally.named_who_played]
    idle = [person for person in census.named if person.player_id not in tally.named_who_played]
    insisted_on = {person.player_id for name in names for person in census.sought[name]}
    missing = [person for person in idle if person.player_id in insisted_on or not playing]
    if missing:
        raise CallError(f"no standard game between people {selection} is by {some_of(missing)}")
    return census._replace(named=playing, absent=[*census.absent, *map(str, idle)])
