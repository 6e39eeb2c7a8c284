"""Inputs, filters, shards and pools, without Ray."""

from datetime import date

import fsspec
import pyarrow as pa
import pytest

from plyscore.games.parse import read_games
from plyscore.jobs.commands.score.filters import Filters
from plyscore.jobs.commands.score.shards import Done, ShardCutter, ShardSizes
from plyscore.jobs.execution.layout import Node, Work, lay_out
from plyscore.jobs.execution.workers import _is_small
from plyscore.jobs.inputs.finding import find_inputs, plan_units
from plyscore.jobs.inputs.reading import UnitReader
from tests.support import as_lichess_frames, rated_pgn

GAMES = read_games(rated_pgn(300))


def names_found(*arguments):
    return [file.location.name for file in find_inputs(list(map(str, arguments))).files]


def test_folders_globs_and_links(tmp_path):
    for name in ["in/a.pgn", "in/B.PGN", "in/c [1].pgn", "in/.git/x", "in/README", "linked/d.pgn"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("1. e4 e5 *")
    (tmp_path / "in/more").symlink_to(tmp_path / "linked")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    assert names_found(tmp_path / "in", tmp_path / "in/a.pgn") == [
        "B.PGN",
        "a.pgn",
        "c [1].pgn",
        "d.pgn",
    ]
    assert names_found(tmp_path / "in/*.pgn") == ["B.PGN", "a.pgn", "c [1].pgn"]
    assert names_found(tmp_path / "in/c [1].pgn") == ["c [1].pgn"]


@pytest.mark.parametrize("framed", [False, True])
def test_a_file_on_s3_is_read_in_ranges(bucket, framed):
    data = rated_pgn(300).encode()
    fsspec.filesystem("s3").pipe_file(
        f"{bucket}/a", as_lichess_frames(data, 9000) if framed else data
    )
    units = plan_units(find_inputs([f"{bucket}/*"]).files, part_bytes=15_000)
    parts = [table for unit in units for table in UnitReader(unit, None)]
    games = pa.concat_tables(parts).sort_by("source_index")
    assert len(parts) >= 3
    assert games["moves"].equals(GAMES["moves"])


def test_only_little_work_is_done_without_ray():
    assert _is_small(Work(1, 1 << 20)) and _is_small(Work(1, 50_000, nodes=2_400))
    for work in [Work(1, 0), Work(1, 1 << 20, nodes=400), Work(1, 50_000, nodes=10**6)]:
        assert not _is_small(work)


def test_small_files_are_bundled(tmp_path):
    for number in range(50):
        (tmp_path / f"{number:02}.pgn").write_text(f'[White "{number}"]\n\n1. e4 *')
    (unit,) = plan_units(find_inputs([str(tmp_path)]).files)
    (games,) = UnitReader(unit, None)
    assert games["white"].to_pylist() == list(map(str, range(50)))
    assert set(games["source_index"].to_pylist()) == {0}


def test_a_sample_is_seeded_and_ignores_order():
    def chosen(games, **settings):
        return set(Filters(**settings)(games)["game_id"].to_pylist())

    fifth = chosen(GAMES, sample=0.2)
    assert 40 < len(fifth) < 80
    assert fifth == chosen(GAMES[100:], sample=0.2) | chosen(GAMES[:100], sample=0.2)
    assert fifth < chosen(GAMES, sample=0.5)
    assert fifth != chosen(GAMES, sample=0.2, seed=1)


def test_filters_by_tag():
    assert Filters(players=("W3", "b7"))(GAMES)["white"].to_pylist() == ["w3", "w7"]
    assert [len(Filters(time_classes=(name,))(GAMES)) for name in ("blitz", "rapid")] == [300, 0]
    late = read_games('[UTCDate "2024.01.02"]\n[UTCTime "23:59:59"]\n\n1. e4 *\n\n1. d4 *')
    assert [len(Filters(until=date(2024, 1, day))(late)) for day in (1, 2)] == [0, 1]


def test_shards_hold_each_game_once_and_repeat(tmp_path):
    (tmp_path / "a.pgn").write_text(rated_pgn(300))
    (unit,) = plan_units(find_inputs([str(tmp_path)]).files)
    cutter = ShardCutter(ShardSizes(3, 20, 4), Filters(sample=0.5), None, keeps_text=False)
    shards = list(cutter.cut(unit, Done(0, set())))
    assert pa.concat_tables(s.games for s in shards)["white"].equals(cutter.filters(GAMES)["white"])
    assert len(shards[0].games) == 20 > len(shards[-2].games)
    assert sum(len(s.games) + s.receipt.filtered for s in shards) == 300
    assert [s.games for s in cutter.cut(unit, Done(1, {2}))] == [
        s.games for s in [shards[1], *shards[3:]]
    ]


@pytest.mark.parametrize("cpus", [1, 2, 16, 1000])
@pytest.mark.parametrize("gpus", [0, 1, 8])
@pytest.mark.parametrize("uses_engine", [False, True])
def test_pools_fit_the_cluster_and_use_it(cpus, gpus, uses_engine):
    layout = lay_out([Node(cpus, gpus)], "auto", Work(1000, 30 << 30, nodes=2_400 * uses_engine))
    pools = [pool for pool in layout if pool]
    assert min(pool.size for pool in pools) >= 1
    assert sum(pool.size * pool.cpus for pool in pools) == (cpus if uses_engine or not gpus else 0)
    assert layout.raters.size * layout.raters.gpus <= gpus
    assert layout.raters.device == ("cuda" if gpus else "cpu")
