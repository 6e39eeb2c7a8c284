"""The searches that a sweep takes over from the one given as --previous.

No search is ever repeated, but only inherited ones are free of the budget. Each finished sweep
lists the sides that it and its forerunners searched. A stopped one lists nothing, so a sweep gives
the same result whether or not it was stopped on the way.
"""

import re
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.jit import Array
from plyscore.games.people import name_keys
from plyscore.jobs.storage.fingerprints import digest
from plyscore.jobs.storage.lease import WORK
from plyscore.jobs.storage.locations import Location, side_by_side
from plyscore.jobs.storage.ownership import OutputFolder
from plyscore.jobs.storage.tables import ipc_bytes, ipc_table

_KEPT_SEARCH = re.compile(rf"{WORK}/deep-[0-9a-f]{{16}}/\w+")
# The lists hold only hashes, since they are handed on even after a person has been forgotten.
_LISTED = pa.schema({"player": pa.int64(), "side": pa.int64()})


def copy_searches(previous: Location, out: OutputFolder) -> None:
    """Copy all that OUT lacks, even if it is not needed today, so that the next sweep has it."""

    def searches_in(root: Location) -> set[str]:
        names = (file.relative_to(root) for file in (root / WORK).files())
        return set(filter(_KEPT_SEARCH.fullmatch, names))

    def copy(name: str) -> None:
        (out.root / name).write((previous / name).read())

    side_by_side(copy, searches_in(previous) - searches_in(out.root))


def _side_keys(sides: pa.Table) -> Array:
    """A game may have been saved again with more moves, so its length is part of the key."""
    plies = sides["plies"].cast(pa.string())
    return name_keys(pc.binary_join_element_wise(sides["game_id"], sides["colour"], plies, " "))


def _read_list(file: Location) -> pa.Table:
    data = file.read_if_present()
    return ipc_table(data) if data else _LISTED.empty_table()


class Inheritance:
    """The lists of searched sides, one for each depth of one Stockfish."""

    def __init__(self, out: OutputFolder, previous: Location | None, engine_name: str) -> None:
        self._out = out
        self._previous = previous
        self._engine_name = engine_name
        self._inherited = dict[int, pa.Table]()
        self._searched = defaultdict[int, list[pa.Table]](list)

    def have_earlier_searches(self, players: pa.Table, nodes: int) -> Array:
        """Return whether each player has any inherited searches at this depth."""
        return np.isin(name_keys(players["player_id"]), self._inherited_at(nodes)["player"])

    def covers(self, sides: pa.Table, nodes: int) -> Array:
        """Return whether each side's search at this depth is inherited."""
        return np.isin(_side_keys(sides), self._inherited_at(nodes)["side"])

    def add(self, sides: pa.Table, nodes: int) -> None:
        """Note that this sweep has searched some sides."""
        keys = [name_keys(sides["player_id"]), _side_keys(sides)]
        self._searched[nodes].append(pa.table(keys, schema=_LISTED))

    def hand_on(self) -> None:
        """Store the lists for the next sweep. This one must have finished."""
        for nodes, searched in self._searched.items():
            file = self._list_file(nodes)
            sides = pa.concat_tables([_read_list(file), self._inherited_at(nodes), *searched])
            file.write(ipc_bytes(sides.group_by(_LISTED.names, use_threads=False).aggregate([])))

    def _list_file(self, nodes: int) -> Location:
        return self._out.work_folder("deep", digest("sides", self._engine_name, nodes)) / "sides"

    def _inherited_at(self, nodes: int) -> pa.Table:
        if not self._previous:
            return _LISTED.empty_table()
        if nodes not in self._inherited:
            name = self._list_file(nodes).relative_to(self._out.root)
            self._inherited[nodes] = _read_list(self._previous / name)
        return self._inherited[nodes]
