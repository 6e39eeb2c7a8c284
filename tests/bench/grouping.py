"""Our grouping by player against Ray Data's own groupby, on the work that `players` does."""

import shutil
import time
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from plyscore import score_games
from plyscore.games.columns import with_columns
from plyscore.games.people import name_keys
from plyscore.jobs.commands import grouping
from plyscore.jobs.execution.executors import Executors
from plyscore.jobs.execution.process import environment
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.storage.locations import Location
from plyscore.strength.careers import Careers
from plyscore.strength.history.table import READ_COLUMNS, histories, history_sides
from tests.bench.data import clocked_games
from tests.leagues import scored_folder
from tests.support import ROOT

_FILES, _GAMES_PER_FILE = 30, 100_000


def _scored_output(folder):
    """Score one file's games, and repeat them under new names."""
    games = score_games("".join(clocked_games(_GAMES_PER_FILE)), engine="off")
    scored_folder(folder, games[:0], files=_FILES, engine="off")
    for number in range(_FILES):
        renamed = {
            name: pc.binary_join_element_wise(str(number), games[name], "-")
            for name in ("game_id", "white", "black")
        }
        file = folder / f"games/part-{number:06}.parquet"
        pq.write_table(with_columns(games, renamed), file, 8192, compression="zstd")
    return Scored.of([str(folder)])


def _sides(_run, games):
    return history_sides(games, None, pa.array([], pa.string()))


def _follow(sides):
    return pa.table({"rows": [len(histories(Careers(sides.combine_chunks())))]})


def _ours(scored, executor, folder):
    groups = grouping.group_by_player(scored, READ_COLUMNS, _sides, Location.of(folder), executor)
    rows = executor.map(lambda group: _follow(group.read()), groups)
    total = sum(table["rows"][0].as_py() for table in rows)
    shutil.rmtree(folder)
    return total


def _rays(scored, on_disk):
    import ray.data

    from plyscore.jobs.execution.ray_executor import read_tables

    def read(file):
        sides = grouping.sides_in([file], READ_COLUMNS, _sides)
        return [with_columns(sides, {"group": name_keys(sides["player_id"]) % count})]

    count, context = grouping.group_count(scored), ray.data.DataContext()
    context.enable_progress_bars, context.use_disk_based_hash_shuffle = False, on_disk
    with ray.data.DataContext.current(context):
        groups = read_tables(scored.files, read).groupby("group", num_partitions=count)
        return sum(
            row["rows"] for row in groups.map_groups(_follow, batch_format="pyarrow").take_all()
        )


def groupby(folder):
    scored = _scored_output(folder / "scored")
    with environment({"PYTHONPATH": str(ROOT)}), Executors("local") as executors:
        executor = executors.for_scored_bytes(scored.size)
        ways = {
            "ours": partial(_ours, scored, executor, folder / "work"),
            "Ray's, on disk": partial(_rays, scored, on_disk=True),
            "Ray's, in memory": partial(_rays, scored, on_disk=False),
        }
        for name, way in [*ways.items()] * 3:  # the first round also starts the workers
            start, rows = time.perf_counter(), way()
            yield f"{name}: {time.perf_counter() - start:.1f} s for {rows:,} sides"
