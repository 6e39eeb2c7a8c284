"""Inputs, filters and shards, without Ray."""

import gzip
from datetime import date

import fsspec
import pyarrow as pa
import pytest

from plyscore.games.formats.containers import zstd
from plyscore.games.parse import parse_batch, read_games
from plyscore.jobs.commands.score.filters import Filters
from plyscore.jobs.commands.score.shards import ShardCutter, ShardSizes
from plyscore.jobs.execution.executors import is_small
from plyscore.jobs.execution.layout import Workload
from plyscore.jobs.inputs.finding import InputFile, find_inputs
from plyscore.jobs.inputs.splits import ReadOptions, SplitReader, plan_splits, text_bytes
from plyscore.jobs.scored.publishing import FinishedShards
from tests.support import ROOT, SAMPLE, as_lichess_frames, rated_pgn

GAMES = read_games(rated_pgn(300))


def kept(games, **settings):
    return games.filter(Filters(**settings).passes(games))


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
def test_a_file_on_s3_is_read_in_ranges(bucket, framed, monkeypatch):
    monkeypatch.setattr("plyscore.jobs.inputs.splits.RANGE_BYTES", 15_000)
    data = rated_pgn(300).encode()
    fsspec.filesystem("s3").pipe_file(
        f"{bucket}/a", as_lichess_frames(data, 9000) if framed else data
    )
    splits = plan_splits(find_inputs([f"{bucket}/*"]).files)
    parts = [table for split in splits for table in SplitReader(split, ReadOptions())]
    games = pa.concat_tables(parts).sort_by("source_index")
    assert len(parts) >= 3
    assert games["moves"].equals(GAMES["moves"])


def test_only_little_work_is_done_without_ray():
    assert is_small(Workload(1, 1 << 20)) and is_small(Workload(1, 50_000, engine_nodes=2_400))
    for work in [Workload(1, 1 << 20, engine_nodes=400), Workload(1, 50_000, engine_nodes=10**6)]:
        assert not is_small(work)


def test_a_filter_does_not_keep_a_heavy_model_on_one_core():
    assert is_small(Workload(1, 30 << 20, is_filtered=True, network_seconds=0.00024))
    assert not is_small(Workload(1, 1 << 20, is_filtered=True, network_seconds=0.08))


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd.compress])
def test_the_same_games_are_about_as_much_work_however_they_are_packed(tmp_path, pack):
    text = rated_pgn(300).encode()
    (tmp_path / "games").write_bytes(pack(text))
    (tmp_path / "one-game.pgn").write_text("1. e4 e5 *")
    splits = plan_splits(find_inputs([str(tmp_path)]).files)
    assert text_bytes(splits) == pytest.approx(len(text), rel=0.5)


def test_small_files_are_bundled(tmp_path):
    for number in range(50):
        (tmp_path / f"{number:02}.pgn").write_text(f'[White "{number}"]\n\n1. e4 *')
    (split,) = plan_splits(find_inputs([str(tmp_path)]).files)
    (games,) = SplitReader(split, ReadOptions())
    assert games["white"].to_pylist() == list(map(str, range(50)))
    assert set(games["source_index"].to_pylist()) == {0}


def test_the_work_of_reading_a_bundle_grows_only_as_its_files_do(tmp_path, monkeypatch):
    file_count = 100
    for number in range(file_count):
        (tmp_path / f"{number}.pgn").write_text("1. e4 *")
    (split,) = plan_splits(find_inputs([str(tmp_path)]).files)
    sizes_asked = []

    def counted_size(file):
        sizes_asked.append(file)
        return file.info.size

    monkeypatch.setattr(InputFile, "size", property(counted_size))
    (games,) = SplitReader(split, ReadOptions())
    assert len(games) == file_count
    assert len(sizes_asked) < 10 * file_count


def test_a_sample_is_seeded_and_ignores_order():
    def chosen(games, **settings):
        return set(kept(games, **settings)["game_id"].to_pylist())

    fifth = chosen(GAMES, sample=0.2)
    assert 40 < len(fifth) < 80
    assert fifth == chosen(GAMES[100:], sample=0.2) | chosen(GAMES[:100], sample=0.2)
    assert fifth < chosen(GAMES, sample=0.5)
    assert fifth != chosen(GAMES, sample=0.2, seed=1)


def test_filters_by_tag():
    assert kept(GAMES, players=("W3", "b7"))["white"].to_pylist() == ["w3", "w7"]
    assert [len(kept(GAMES, time_classes=(name,))) for name in ("blitz", "rapid")] == [300, 0]
    late = read_games('[UTCDate "2024.01.02"]\n[UTCTime "23:59:59"]\n\n1. e4 *\n\n1. d4 *')
    assert [len(kept(late, until=date(2024, 1, day))) for day in (1, 2)] == [0, 1]


@pytest.mark.parametrize(
    "settings",
    [
        {"sample": 0.5},
        {"players": ("w3", "Morphy Paul")},
        {"since": date(2024, 1, 20)},
        *({"time_classes": (name,)} for name in ("blitz", "classical", "correspondence")),
    ],
)
def test_the_tags_alone_choose_the_games_that_parsing_would(tmp_path, monkeypatch, settings):
    unlinked = rated_pgn(60).replace("lichess.org", "example.org")
    timed = unlinked.replace("[White ", '[UTCTime "10:00:00"]\n[White ')
    (tmp_path / "a.pgn").write_text(rated_pgn(60) + unlinked + timed + SAMPLE.read_text())
    forms = [str(ROOT / "tests/games" / name / "files/*.pgn") for name in ("inputs", "reported")]
    (split,) = plan_splits(find_inputs([str(tmp_path), *forms]).files)
    (games,) = SplitReader(split, ReadOptions())
    parsed = []

    def recording_parse_batch(batch, pool):
        parsed.extend(batch)
        return parse_batch(batch, pool)

    monkeypatch.setattr("plyscore.jobs.inputs.splits.parse_batch", recording_parse_batch)
    reader = SplitReader(split, ReadOptions(), Filters(**settings))
    (chosen,) = reader
    assert chosen.equals(kept(games, **settings))
    assert 0 < len(chosen) <= len(parsed) < len(games)
    assert reader.games_read == len(games)
    assert reader.filtered.total() == len(games) - len(chosen)


def cutter_of(folder, text, sizes, **changes):
    (folder / "a.pgn").write_text(text)
    (split,) = plan_splits(find_inputs([str(folder)]).files)
    cutter = ShardCutter(split, FinishedShards(), sizes, Filters(), ReadOptions(), False, 60)
    return cutter._replace(**changes)


def test_shards_hold_each_game_once_and_repeat(tmp_path):
    cutter = cutter_of(tmp_path, rated_pgn(300), ShardSizes(3, 20, 4), filters=Filters(sample=0.5))
    tables = [shard.table for shard in cutter.shards()]
    assert pa.concat_tables(tables)["white"].equals(kept(GAMES, sample=0.5)["white"])
    assert len(tables[0]) == 20 > len(tables[-2])
    assert sum(len(s.table) + s.label.counts.filtered for s in cutter.shards()) == 300
    resumed = cutter._replace(finished=FinishedShards(1, frozenset({2})))
    assert [shard.table for shard in resumed.shards()] == [tables[1], *tables[3:]]


def test_slow_work_starts_with_small_shards(tmp_path):
    cutter = cutter_of(tmp_path, rated_pgn(300), ShardSizes(3, 40, 1, starts_small=True))
    assert [len(shard.table) for shard in cutter.shards()][:6] == [3, 6, 12, 24, 40, 40]


def test_reading_past_finished_shards_gives_signs_of_life(tmp_path):
    cutter = cutter_of(tmp_path, rated_pgn(300), ShardSizes(20, 20, 1), finished=FinishedShards(14))
    *signs, last = cutter._replace(longest_silence=0).shards()
    assert len(signs) >= 14 and set(signs) == {None} and last.label.is_last
    assert [shard.label for shard in cutter.shards()] == [last.label]


def test_games_with_huge_texts_make_small_shards(tmp_path, monkeypatch):
    monkeypatch.setattr("plyscore.jobs.commands.score.shards._MOST_SHARD_BYTES", 1 << 20)
    huge = "1. e4 e5 2. Ke3 {" + "words " * 50_000 + "} *\n\n"
    tables = [s.table for s in cutter_of(tmp_path, huge * 20, ShardSizes(99, 99, 1)).shards()]
    assert sum(map(len, tables)) == 20 and max(table.nbytes for table in tables) <= 1 << 20
