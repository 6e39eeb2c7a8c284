"""The ranked list of every swept player.

A site's list is large. So the driver holds only the columns that rank and count the players, and
their whole rows wait under OUT/_work, in a file for each group.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import in_slices, offsets_of, with_columns
from plyscore.jobs.commands.sweep.words import OBSTACLES
from plyscore.jobs.storage.locations import Location, side_by_side
from plyscore.jobs.storage.tables import joined_parquet_bytes, parquet_rows, parquet_table
from plyscore.strength.fairplay.ranking import RANKED_BY, VERDICT, people, places_in, ranked
from plyscore.strength.fairplay.threshold import Threshold

_IN_BRIEF = [*RANKED_BY, "unsettled_games", "suspicion"]
_PLACE = "place"  # of a row, among those of all the files
_ROW_GROUP, _LEAST_PIECE, _MOST_PIECES = 4096, 50_000, 50

Revision = Callable[[pa.Table], pa.Table]  # gives any rows the results of a later stage


def store_players(players: pa.Table, file: Location) -> None:
    """Store a group's rows by rank, so that a piece of the whole list needs few row groups."""
    players = ranked(players)[0].select(players.column_names)
    file.write(joined_parquet_bytes([players[:0], *in_slices(players, _ROW_GROUP)]))


def _revised(players: pa.Table, revisions: Sequence[Revision]) -> pa.Table:
    return reduce(lambda rows, revise: revise(rows), revisions, players)


def _not_judged(players: pa.Table) -> Counter[str]:
    """Return how many people could be judged in no time class, by their first obstacle."""
    left, counts = players.select(["player_id", "not_judged"]), Counter[str]()
    for obstacle in (None, *OBSTACLES):
        theirs = left.filter(pc.is_in(left["not_judged"], pa.array([obstacle], pa.string())))
        left = left.filter(places_in(theirs, left, apart=()).is_null())
        if obstacle:
            counts[obstacle] = people(theirs)
    return counts


class PlayerList(NamedTuple):
    brief: pa.Table  # a few columns for everyone, in the order of their ranks
    threshold: Threshold
    not_judged: dict[str, int]  # the number of people for each obstacle
    files: Sequence[Location]
    first_places: Sequence[int]  # of each file
    among: int
    revisions: Sequence[Revision]

    @classmethod
    def of(cls, files: Sequence[Location], among: int, revisions: Sequence[Revision] = ()) -> Self:
        """Rank the stored players. `among` is as for `ranked`."""
        groups = [
            _revised(parquet_table(file.read()), revisions).select(_IN_BRIEF) for file in files
        ]
        starts = offsets_of(np.array([len(group) for group in groups]))
        counts = sum(map(_not_judged, groups), Counter[str]())  # a person is in only one group
        not_judged = {obstacle: counts[obstacle] for obstacle in OBSTACLES if counts[obstacle]}
        everyone = with_columns(pa.concat_tables(groups), {_PLACE: np.arange(starts[-1])})
        brief, threshold = ranked(everyone, among)
        return cls(brief, threshold, not_judged, files, starts[:-1].tolist(), among, revisions)

    def revised(self, revision: Revision) -> Self:
        return self.of(self.files, self.among, [*self.revisions, revision])

    def rows(self, start: int, stop: int) -> pa.Table:
        """Return the whole rows of a piece of the list."""
        brief = self.brief[start:stop]
        places, order = np.unique(brief[_PLACE].to_numpy(), return_inverse=True)
        of_each_file = np.split(places, np.searchsorted(places, self.first_places[1:]))
        wanted = [
            (file, (theirs - first).tolist())
            for file, first, theirs in zip(self.files, self.first_places, of_each_file, strict=True)
            if len(theirs) or file == self.files[0]
        ]
        stored = pa.concat_tables(side_by_side(lambda each: parquet_rows(*each), wanted))
        players = _revised(stored.take(order), self.revisions)
        return with_columns(players, brief.select(VERDICT))

    def pieces(self) -> Iterator[pa.Table]:
        """Yield the whole list."""
        size = max(math.ceil(len(self.brief) / _MOST_PIECES), _LEAST_PIECE)
        return (self.rows(start, start + size) for start in range(0, len(self.brief), size))
