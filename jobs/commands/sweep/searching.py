"""Having the judge search chosen games. Each search is kept under OUT/_work, and never repeated."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from plyscore.jobs.commands.fetching import fetch_games
from plyscore.jobs.errors import JobError
from plyscore.jobs.execution.executors import Executors
from plyscore.jobs.execution.layout import Workload
from plyscore.jobs.execution.pipeline import Executor, Needs, Pipeline, Shard, Stage
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.scoring.stages import workers_stockfish
from plyscore.jobs.storage.fingerprints import digest
from plyscore.jobs.storage.locations import Location, read_all
from plyscore.jobs.storage.ownership import OutputFolder
from plyscore.jobs.storage.tables import ipc_bytes, ipc_table
from plyscore.jobs.views.terminal import progress
from plyscore.strength.calibration.versions import Setting
from plyscore.strength.engine.judge import SEARCHES, Judge
from plyscore.strength.engine.process import EngineError
from plyscore.strength.fairplay.search import as_searched

_SIDES_PER_SPLIT = 256
_PGN_BYTES_PER_MOVE = 3  # a Workload counts bytes of input, and only one side's moves are searched

Side = dict[str, Any]  # a game's `moves`, and the `colour` to search


class _Worker:
    def __init__(self, stockfish: str | None, engine: Setting, _device: str) -> None:
        assert engine.nodes
        self._judge = Judge(workers_stockfish(stockfish, engine.name), engine.nodes)

    def __call__(self, sides: pa.Table) -> pa.Table:
        try:
            return self._judge(sides)
        except EngineError as error:
            raise JobError(f"{error}, even in the start position. Check its build") from error


def _shards(split: Sequence[tuple[Location, Side]]) -> Iterator[Shard[Location]]:
    return (Shard(pa.Table.from_pylist([side]), file) for file, side in split)


def _save(shard: Shard[Location]) -> None:
    shard.label.write(ipc_bytes(shard.table.select([SEARCHES.name])))


@dataclass(frozen=True)
class Searcher:
    stockfish: str | None  # its path, if the user gave one
    engine_name: str
    scored: Scored
    out: OutputFolder
    executors: Executors

    @property
    def reader(self) -> Executor:
        return self.executors.for_scored_bytes(self.scored.size)

    def engine(self, nodes: int) -> Setting:
        return Setting(name=self.engine_name, nodes=nodes, lines=1)

    def searches(self, sides: pa.Table, games: pa.Table, nodes: int) -> pa.Array:
        """Return the searches of each side. `games` has the scored row of each."""
        folder = self.out.work_folder("deep", digest(self.engine_name, nodes, str(SEARCHES.type)))
        wanted = games.select(["moves"]).append_column("colour", sides["colour"]).to_pylist()
        files = [folder / digest(side) for side in wanted]
        done = folder.files()
        left = {file: side for file, side in zip(files, wanted, strict=True) if file not in done}
        if left:
            self._search(list(left.items()), nodes)
        found = (ipc_table(data)[SEARCHES.name].combine_chunks() for data in read_all(files))
        return pa.concat_arrays([pa.array([], SEARCHES.type), *found])

    def searched_games(self, sides: pa.Table, nodes: int) -> pa.Table:
        """Return a row for each side, with its game and the searches of its moves."""
        games = fetch_games(sides, self.scored, self.reader)
        return as_searched(games, self.searches(sides, games, nodes), self.engine(nodes))

    def _search(self, left: Sequence[tuple[Location, Side]], nodes: int) -> None:
        splits = [left[at : at + _SIDES_PER_SPLIT] for at in range(0, len(left), _SIDES_PER_SPLIT)]
        size = _PGN_BYTES_PER_MOVE * sum(len(side["moves"]) for _, side in left)
        workload = Workload(len(splits), size, nodes)
        start = partial(_Worker, self.stockfish, self.engine(nodes))
        pipeline = Pipeline(_shards, [Stage("engine", Needs.STOCKFISH, start)], _save)
        saved = self.executors.for_workload(workload).run(pipeline, splits, workload, "cpu")
        with progress("games searched") as show:
            for count, _ in enumerate(saved, 1):
                show(count, len(left))
