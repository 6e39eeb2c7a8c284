"""`export`, and the same tables from `open_scored`."""

import json
import shutil

import chess
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fsspec.implementations.local import LocalFileOpener

from plyscore import CallError, open_scored
from plyscore.games.columns import with_columns
from plyscore.jobs.commands.export import job
from plyscore.jobs.execution.in_process import InProcessExecutor
from plyscore.jobs.storage.ownership import ReservedFile
from tests.cluster.commands import on_cluster
from tests.jobs.shuffled import Stopped, every_stop
from tests.jobs.test_other_programs import provenance_of
from tests.leagues import in_many_groups, league, pgn, scored, scored_folder
from tests.support import RELEASED, ROOT, SAMPLE, games_in, in_process, random_game

INPUTS = ROOT / "tests/games/inputs/files"
OTHER = {"white": "black", "black": "white"}
BLACK_TO_MOVE = "4k3/8/8/8/8/8/4P3/R3K3 b - - 3 40"


def exported(scored_out, table, out, *options):
    in_process("export", scored_out, "--table", table, "--out", out, *options)
    return pq.read_table(out / table)


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    """Games with and without clocks, scores, ratings and names, and from other starts."""
    texts = [SAMPLE.read_text(), league(4, 3, first_game=100), pgn(200, "1. f3 e5 2. g4 Qh4#")]
    texts += [(INPUTS / f"{name}.pgn").read_text() for name in ("chess960", "embedded-evals")]
    texts.append(str(random_game(300, 20, chess.Board(BLACK_TO_MOVE), White="Ann", Black="Bo")))
    return scored_folder(tmp_path_factory.mktemp("varied"), "\n\n".join(texts), files=2)


@pytest.fixture(params=["in memory", "from the files"])
def either_way(request, monkeypatch):
    """A large export takes the second way, on Ray. Here it does so in this process."""
    if request.param == "from the files":
        monkeypatch.setattr(job, "_MOST_GAMES_IN_MEMORY", 0)
        monkeypatch.setattr(job.Executors, "for_scored_bytes", lambda *_: InProcessExecutor())
        in_many_groups(monkeypatch)


def plain_sides(game):
    for colour, other in OTHER.items():
        points = {"1-0": 1.0, "1/2-1/2": 0.5, "0-1": 0.0}.get(game["result"])
        own = {
            name.removeprefix(f"{colour}_"): value
            for name, value in game.items()
            if name.startswith(f"{colour}_") and "trajectory" not in name
        }
        yield own | {
            "colour": colour,
            "player": game[colour],
            "opponent": game[other],
            "points": points if colour == "white" or points is None else 1 - points,
            **{
                f"opponent_{name}": game[f"{other}_{name}"] for name in ("fide_id", "elo", "rating")
            },
        }


def test_each_side_has_its_own_columns_and_those_of_its_game(varied, tmp_path):
    sides = exported(varied, "sides", tmp_path).to_pylist()
    games = pq.read_table(varied / "games").to_pylist()
    expected = [game | side for game in games for side in plain_sides(game)]
    for side, wanted in zip(sides, expected, strict=True):
        names = side.keys() - {"opening", "eco"}
        assert {name: side[name] for name in names} == {name: wanted[name] for name in names}
    assert {"event", "opponent", "strength", "rating"} <= sides[0].keys()
    openings = {side["game_id"]: side["opening"] for side in sides}
    assert openings["lichess:00000200"] == "Barnes Opening: Fool's Mate"
    assert openings["lichess:00000300"] is None


def plain_moves(game):
    def at(name, ply):
        return game[name][ply] if game[name] else None

    board = chess.Board(
        game["start_fen"] or chess.STARTING_FEN, chess960="chess960" in game["flags"]
    )
    for ply, uci in enumerate(game["moves"]):
        colour = chess.COLOR_NAMES[board.turn]
        yield {
            "game_id": game["game_id"],
            "colour": colour,
            "player": game[colour],
            "fide_id": game[f"{colour}_fide_id"],
            "elo": game[f"{colour}_elo"],
            "opponent_elo": game[f"{OTHER[colour]}_elo"],
            "ply": ply + 1,
            "move_number": board.fullmove_number,
            "san": board.san(board.parse_uci(uci)),
            "fen": board.fen(),
            "uci": uci,
            "clock": at("clocks", ply),
            "move_time": at("move_times", ply),
            "eval": at("evals", ply),
            "mate": at("mates", ply),
            "eval_before": at("evals", ply - 1) if ply else game["start_eval"],
            "mate_before": at("mates", ply - 1) if ply else game["start_mate"],
            "best_move": at("best_moves", ply),
            "cp_loss": at("cp_loss", ply),
            "eligible": at("eligible", ply),
            "rating": at(f"{colour}_trajectory", ply),
            "own_rating": at(f"{colour}_own_trajectory", ply),
            "opponent_rating": at(f"{OTHER[colour]}_trajectory", ply),
        } | {
            name: game[name]
            for name in ("played_at", "time_class", "rating_scale", "centipawn_scale")
        }
        board.push_uci(uci)


def test_each_move_has_what_a_plain_loop_gives_it(varied, tmp_path):
    moves = exported(varied, "moves", tmp_path)
    games = pq.read_table(varied / "games")
    expected = [move for game in games.to_pylist() for move in plain_moves(game)]
    assert moves.drop_columns("phase").to_pylist() == expected
    assert set(moves["phase"].to_pylist()) == {"opening", "middlegame", "endgame"}
    for name in ("clocks", "evals", "white_trajectory"):
        assert 0 < games[name].null_count < len(games)


def test_python_gives_the_rows_of_the_command_and_still_unpacks(varied, tmp_path):
    opened = open_scored(varied)
    assert opened.sides().equals(exported(varied, "sides", tmp_path))
    options = ["--player", "p0-1", "--since", "2025-01-02", "--time-class", "rapid"]
    moves = opened.moves(player="p0-1", since="2025-01-02", time_class="rapid")
    assert moves.equals(exported(varied, "moves", tmp_path, *options))
    assert len(moves["game_id"].unique()) == 2
    games, _, run = opened
    assert games.count_rows() == run["counts"]["scored"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"since": "last week"}, "is not a day"),
        ({"since": "2025-02-01", "until": "2025-01-01"}, "Swap them"),
        ({"time_class": "quick"}, "is not one of"),
        ({"sample": 2}, "at most 1"),
        ({"player": []}, "is empty"),
    ],
)
def test_a_wrong_filter_is_refused(varied, options, message):
    with pytest.raises(CallError, match=message):
        open_scored(varied).sides(**options)


@pytest.mark.usefixtures("committed")
@pytest.mark.parametrize(
    "options",
    [
        ["--sample", 0.4, "--seed", 3],
        ["--player", "PEBBLEPAWN", "--player", "Kai Sorrel"],
        ["--time-class", "classical", "--time-class", "blitz"],
        ["--since", "2025-01-11", "--until", "2025-02-10"],
    ],
    ids=lambda options: options[0],
)
def test_the_filters_choose_the_games_that_score_would(options, tmp_path):
    dumps = RELEASED.parent / "version-3/dumps"
    in_process("score", dumps, "--out", tmp_path / "scored", "--engine", "off", *options)
    expected = set(games_in(tmp_path / "scored")["game_id"].to_pylist())
    assert 0 < len(expected) < 63
    for version in ("version-3", "version-4"):
        sides = exported(RELEASED.parent / version / "scored", "sides", tmp_path, *options)
        assert set(sides["game_id"].to_pylist()) == expected


def test_a_player_gets_only_their_own_rows(tmp_path, either_way):
    folder = scored_folder(tmp_path / "scored", league(6, 4), files=3)
    for table in ("sides", "moves"):
        everyone = exported(folder, table, tmp_path / "all").to_pandas()
        own = exported(folder, table, tmp_path / "own", "--player", "P0-2").to_pandas()
        pd.testing.assert_frame_equal(
            own, everyone[everyone.player == "p0-2"].reset_index(drop=True)
        )
        assert own.game_id.nunique() == 4


def test_a_repeated_game_comes_out_once(tmp_path, either_way):
    text = league(20, 6)
    without_links = text.replace("https://lichess.org/", "Oslo ")
    scored_folder(tmp_path / "runs/a", without_links, files=2)
    scored_folder(tmp_path / "runs/b", text + text, files=3)
    sides = exported(tmp_path / "runs/*", "sides", tmp_path / "out")
    linked = scored(text)["game_id"].to_pylist()
    assert sides["game_id"].to_pylist() == [game for game in linked for _ in range(2)]
    record = json.loads((tmp_path / "out/export.json").read_text())["tables"]["sides"]
    assert (record["rows"], record["games"], record["repeated_games"]) == (120, 60, 120)


def test_no_game_gives_a_warning_and_a_table_with_no_rows(varied, tmp_path, capsys, either_way):
    moves = exported(varied, "moves", tmp_path, "--player", "nobody")
    assert len(moves) == 0 and "fen" in moves.column_names
    assert "No game passed the filters" in capsys.readouterr().err
    assert open_scored(varied).moves(player="nobody").equals(moves)


def test_both_tables_share_a_folder_and_each_replaces_only_itself(varied, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "_GAMES_IN_A_PART", 5)
    sides = exported(varied, "sides", tmp_path)
    exported(varied, "moves", tmp_path)
    assert len(list(tmp_path.glob("moves/*"))) > 1
    assert set(exported(varied, "moves", tmp_path, "--player", "Ann")["player"].to_pylist()) == {
        "Ann"
    }
    assert pq.read_table(tmp_path / "sides").equals(sides)
    assert not (tmp_path / "_work").exists()
    for file in tmp_path.glob("*/*.parquet"):
        assert provenance_of(file)["models"] == [open_scored(varied).run["model"]]

    shutil.copy(tmp_path / "sides/part-000000.parquet", tmp_path / "sides/mine.parquet")
    with pytest.raises(CallError, match="is not from plyscore export"):
        exported(varied, "sides", tmp_path)


def test_a_stopped_export_goes_on_and_never_mixes_with_an_earlier_one(tmp_path, monkeypatch):
    monkeypatch.setattr(job, "_GAMES_IN_A_PART", 4)
    monkeypatch.setattr("os.fsync", lambda _: None)
    folder = scored_folder(tmp_path / "scored", league(4, 4))
    command = ("export", folder, "--table", "sides")
    expected = exported(folder, "sides", tmp_path / "calm")
    own = exported(folder, "sides", tmp_path / "earlier", "--player", "p0-1")
    stops = 0
    for stops, out in every_stop(monkeypatch, tmp_path, *command, start_from=tmp_path / "earlier"):
        if stops % 2:
            assert exported(folder, "sides", out, "--player", "p0-1").equals(own)
        assert exported(folder, "sides", out).equals(expected)
    assert stops > 8


def test_parts_that_a_stopped_export_wrote_are_kept(tmp_path, monkeypatch):
    def stop_at_the_second_part(file, tables, write=ReservedFile.write_parquet):
        if file.location.name == "part-000001.parquet":
            raise Stopped
        write(file, tables)

    monkeypatch.setattr(job, "_GAMES_IN_A_PART", 4)
    folder = scored_folder(tmp_path / "scored", league(4, 4))
    with monkeypatch.context() as patches, pytest.raises(Stopped):
        patches.setattr(ReservedFile, "write_parquet", stop_at_the_second_part)
        exported(folder, "sides", tmp_path)
    assert not json.loads((tmp_path / "export.json").read_text())["complete"]
    first_part = tmp_path / "sides/part-000000.parquet"
    written_at = first_part.stat().st_mtime_ns
    assert len(exported(folder, "sides", tmp_path)) == 16
    assert first_part.stat().st_mtime_ns == written_at
    assert json.loads((tmp_path / "export.json").read_text())["tables"]["sides"]["rows"] == 16


def test_one_players_rows_read_a_small_part_of_the_bytes(tmp_path, monkeypatch):
    games = scored(league(20, 6)).take(np.arange(12_000) % 60)
    names = pa.array(f"player{number}" for number in range(len(games)))
    folder = scored_folder(tmp_path, with_columns(games, {"white": names}))
    file = folder / "games/part-000000.parquet"
    pq.write_table(pq.read_table(file), file, row_group_size=400, compression="none")
    sizes = []

    def counted_read(opened, *size):
        data = opened.f.read(*size)
        sizes.append(len(data))
        return data

    monkeypatch.setattr(LocalFileOpener, "read", counted_read)
    moves = open_scored(folder).moves(player="player7001")
    assert moves["uci"].to_pylist() == games["moves"][7001].as_py()[::2]
    assert 0 < sum(sizes) < file.stat().st_size / 4


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_the_output_of_every_release_is_exported(version):
    folder = RELEASED.parent / f"version-{version}/scored"
    stored = pq.read_table(folder / "games")
    opened = open_scored(folder)
    assert opened.sides()["rating"].to_pylist()[::2] == stored["white_rating"].to_pylist()
    assert opened.moves()["uci"].to_pylist() == pa.compute.list_flatten(stored["moves"]).to_pylist()


@pytest.mark.slow
def test_on_ray_and_on_s3(tmp_path, bucket, nodes):
    import fsspec

    folder = scored_folder(tmp_path / "scored", league(6, 4) + league(6, 4), files=3)
    fsspec.filesystem("s3").put(str(folder), f"{bucket}/scored", recursive=True)
    options = ["--table", "moves", "--until", "2025-01-03"]
    on_cluster(nodes, "export", f"{bucket}/scored", "--out", f"{bucket}/flat", *options)
    moves = pq.read_table(
        f"{bucket}/flat/moves".removeprefix("s3://"), filesystem=fsspec.filesystem("s3")
    )
    assert len(moves["game_id"].unique()) == 9
    assert moves.equals(open_scored(f"{bucket}/scored").moves(until="2025-01-03"))
