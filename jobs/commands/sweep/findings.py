"""What a sweep has found. The terminal, the lists and the pages only show it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import mask_of, whole
from plyscore.games.jit import Array
from plyscore.jobs.commands.sweep.scope import Scope
from plyscore.jobs.commands.sweep.screening import MOST_LISTED, Screening, counts_of
from plyscore.jobs.commands.sweep.stages import Stages
from plyscore.jobs.commands.sweep.words import OBSTACLES, STATUSES, Player
from plyscore.jobs.storage.tables import ipc_table
from plyscore.strength.calibration.versions import Setting, Version
from plyscore.strength.fairplay.table import SEARCH
from plyscore.strength.fairplay.threshold import Threshold
from plyscore.strength.fairplay.verdicts import NOT_JUDGED, Verdicts

_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Findings:
    players: pa.Table  # the verdicts, in no order
    order: Array  # their rows by rank
    threshold: Threshold
    scope: Scope
    screening: Screening
    stages: Stages | None

    @classmethod
    def of(
        cls, verdicts: Verdicts, scope: Scope, screening: Screening, stages: Stages | None
    ) -> Self:
        players, order = verdicts.final()
        players = scope.beside_previous(players)
        return cls(players, order, verdicts.threshold, scope, screening, stages)

    @property
    def is_of_one_game(self) -> bool:
        return self.scope.selection.game_id is not None

    @property
    def engine(self) -> Setting:
        """The setting that the games were scored with."""
        return self.screening.screen.baseline.engine

    def engine_of(self, player: Player) -> Setting:
        """Return the setting that a player's verdict rests on."""
        if self.stages and player["stage"] == SEARCH:
            return self.stages.searcher.engine(player["nodes"])
        return self.engine

    @property
    def references(self) -> list[Version]:
        """The calibrations whose honest players the first stage compared with."""
        versions = self.screening.screen.baseline.versions
        return [versions[place] for place in sorted(self.screening.versions_used)]

    @cached_property
    def statuses(self) -> dict[str, int]:
        counts = counts_of(self.players["status"])
        counts[NOT_JUDGED] += self.screening.set_aside.total()
        return {status: counts[status] for status in STATUSES}

    @cached_property
    def obstacles(self) -> dict[str, int]:
        counts = counts_of(self.players["not_judged"]) + self.screening.set_aside
        return {obstacle: counts[obstacle] for obstacle in OBSTACLES if counts[obstacle]}

    @property
    def everyone(self) -> int:
        return sum(self.statuses.values())

    @property
    def new_flags(self) -> int | None:
        """The number of flags that the previous sweep did not have, if one was given."""
        if not self.scope.previous:
            return None
        return pc.sum(self.players["is_new"], min_count=0).as_py()

    def in_pieces(self) -> Iterator[pa.Table]:
        """Yield everyone's verdict in the order of the list."""
        for start in range(0, len(self.order), _ROWS_AT_ONCE):
            yield self.players.take(self.order[start : start + _ROWS_AT_ONCE])
        for file in self.screening.set_aside_files:
            players, _ = Verdicts(ipc_table(file.read()), self.threshold).final()
            yield self.scope.beside_previous(players)

    @cached_property
    def listed(self) -> pa.Table:
        """The players whose figures are in the report."""
        return self.players.take(self.order[:MOST_LISTED])

    @property
    def with_a_case(self) -> pa.Table:
        """Every row of each listed person who is named or flagged, and of anyone who was flagged.

        A flag that no longer stands has an earlier case file, which would contradict the report if
        it were kept. So that case is written again, however low the person now ranks.
        """
        if self.scope.census.named:
            return self.listed
        is_withdrawn = mask_of(self.players["was_flagged"]) & ~mask_of(self.players["flagged"])
        withdrawn = self.players["player_id"].filter(is_withdrawn)
        flagged = self.listed["player_id"].filter(self.listed["flagged"])
        people = pa.concat_arrays([whole(flagged), whole(withdrawn)])
        has_a_case = mask_of(pc.is_in(self.players["player_id"], people))
        return self.players.take(self.order[has_a_case[self.order]])
