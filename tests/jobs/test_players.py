import gc

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from plyscore.jobs.errors import CallError
from plyscore.jobs.inputs.exclusions import read_exclusions
from plyscore.strength.history.results import after_period
from tests.cluster.commands import IN_MANY_GROUPS, on_cluster
from tests.leagues import in_many_groups, league, pgn, scored, scored_folder
from tests.support import in_process, needs_shared, shared_pgn


def followed(folder, text, *options, **scoring):
    in_process(
        "players", scored_folder(folder / "in", text, **scoring), "--out", folder / "out", *options
    )
    return pd.read_parquet(folder / "out/players.parquet"), pd.read_parquet(folder / "out/history")


def ann(number, **tags):
    return pgn(number, **{"White": "Ann", "Black": "?", "WhiteElo": 1500, "BlackElo": 1500} | tags)


def test_order_repeats_and_names(tmp_path):
    text = (
        ann(1, Date="2025.03.01")
        + ann(2)
        + ann(3, Date="2025.01.01", White="ANN")
        + ann(1, Date="2025.03.01")
    )
    text += (
        ann(5, Date="2025.03.01", Black="NN")
        + ann(4, Date="2025.03.01")
        + ann(6, TimeControl="60+0")
    )
    players, history = followed(tmp_path, text)
    assert players[["player", "time_class", "games"]].to_numpy().tolist() == [
        ["Ann", "bullet", 1],
        ["Ann", "rapid", 5],
    ]
    assert [game[-1] for game in history.game_id[1:]] == list("31254")


def test_games_that_change_nothing(tmp_path, capsys):
    (listed := tmp_path / "list.csv").write_text(
        "sep=;\r\nLink;x\r\nhttps://lichess.org/00000002/black#3;coach\r\n#\r\nlichess:00000099\r\n",
        "utf-16",
    )
    text = (
        ann(1)
        + ann(2)
        + ann(3, Event="Casual Rapid game")
        + ann(4, Result="*")
        + ann(5, BlackElo="?")
        + ann(6, Result="0-1")
    )
    players, history = followed(tmp_path, text, "--exclude", listed, "--player", " ann")
    assert history.game_elo.tolist() == [1520] * 5 + [1499]
    assert (
        history.games.tolist() == [1, 1, 2, 3, 4, 5]
        and history.rating_se[0] == history.rating_se[1]
    )
    won = after_period(1500.0, 350.0, 0.06, *np.array([[1500.0], [60], [1]]))
    lost = after_period(*won, *np.array([[1500.0], [60], [0]]))
    assert (players.glicko[0], players.glicko_rd[0]) == lost[:2]
    shown = capsys.readouterr()
    assert "1499" in shown.out and "excluded" in shown.out and "lichess:00000099" in shown.err


def test_pawnbooks_rolling_value(tmp_path):
    games = scored(league(10, 14), calibration="pawnbook").to_pandas()
    players, _ = followed(tmp_path, league(10, 14), "--calibration", "pawnbook")
    for player in players.itertuples():
        own = [
            games[games[c] == player.player][[f"{c}_strength", f"{c}_strength_se"]].set_axis(
                ["value", "se"], axis=1
            )
            for c in ("white", "black")
        ]
        last = pd.concat(own).sort_index().dropna()[-10:]
        weights = last.se.clip(1).astype(float) ** -2
        assert (player.strength, player.strength_se) == (
            round(np.average(last.value, weights=weights)),
            round(weights.sum() ** -0.5),
        )


def test_rolling_strength_is_unbiased_and_its_errors_hold(tmp_path):
    in_process("calibrate", scored_folder(tmp_path / "fit", league()), "--out", tmp_path / "scale")
    _, history = followed(tmp_path, league(seed=1), "--calibration", tmp_path / "scale")
    first, last = (history[history.games == count] for count in (1, 10))
    assert last.strength_se.quantile(0.95) < 0.8 * first.strength_se.min()
    assert abs((last.strength - last.elo).mean()) < 30
    assert 0.6 < ((last.strength - last.elo).abs() <= last.strength_se).mean() < 0.82
    games = scored(league(seed=1)).to_pandas().set_index("game_id")
    alone = [games.at[game.game_id, f"{game.colour}_rating"] for game in first.itertuples()]
    assert first.rating.tolist() == alone


def rows_in(out, name, copy):
    fsspec.get_fs_token_paths(out)[0].get(f"{out}/{name}", str(copy), recursive=True)
    return pd.read_parquet(copy).sort_values(["player", "games"], ignore_index=True)


@pytest.mark.parametrize("on_ray", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_many_groups_give_the_same_rows(tmp_path, bucket, monkeypatch, request, on_ray):
    players, history = followed(tmp_path, league(), files=5)
    s3, out = fsspec.filesystem("s3"), f"{bucket}/out"
    s3.put(str(tmp_path / "in"), f"{bucket}/in", recursive=True)
    if on_ray:
        nodes = request.getfixturevalue("nodes")
        on_cluster(nodes, "players", f"{bucket}/in/", "--out", out, first=IN_MANY_GROUPS)
    else:
        in_many_groups(monkeypatch)
        in_process("players", f"{bucket}/in/", "--out", out)
    assert len(s3.find(f"{out}/history", refresh=True)) > 4 and not s3.find(f"{out}/_work")
    for expected, name in ((players, "players.parquet"), (history, "history")):
        pd.testing.assert_frame_equal(rows_in(out, name, tmp_path / name), expected)

    monkeypatch.undo()
    in_process("players", f"{bucket}/in/", "--out", out)
    assert len(s3.find(f"{out}/history", refresh=True)) == 1


@pytest.mark.parametrize(
    "lines",
    [
        ["https://example.org/game/7", "lichess:00000001"],
        ["Games", "https://lichess.org/broadcast/open/round-1/abcdefgh/ijklmnop"],
        ["https://lichess.org/00000001 https://example.org/7"],
        ["1,Magnus99,https://example.org/game?id=1"],
    ],
)
def test_an_unknown_link_is_never_dropped(tmp_path, lines):
    (listed := tmp_path / "list").write_text("\n".join(lines))
    with pytest.raises(CallError, match=r"line \d has a link that is not known"):
        followed(tmp_path, ann(1), "--exclude", listed)


@pytest.mark.parametrize(
    "lines",
    [
        ["abcd1234, efgh5678"],
        ["Game 3: abcd1234", "Game 4: efgh5678"],
        ["Annabell,abcd1234,won", "Bo,efgh5678,20250409"],
        ["Excluded games", "game_id", "abcd1234", "efgh5678"],
        ["Opponent,Link", "Hikaru12,https://lichess.org/abcd1234", "efgh5678 was coached"],
    ],
)
def test_bare_ids_are_told_from_words_of_eight_letters(tmp_path, lines):
    (listed := tmp_path / "list").write_text("\n".join(lines))
    assert read_exclusions(str(listed)) == ["lichess:abcd1234", "lichess:efgh5678"]


def test_the_ratings_from_results_start_at_the_first_tag(tmp_path):
    text = ann(1, WhiteElo="?", BlackElo=2400) + ann(2, WhiteElo=2400, BlackElo=2400)
    _, history = followed(tmp_path, text)
    assert history.game_elo.isna().tolist() == [True, False] and history.game_elo[1] == 2420


def test_the_sites_rating_is_beside_ours(tmp_path, capsys):
    players, history = followed(
        tmp_path,
        ann(1, WhiteElo=1400, WhiteRatingDiff="+11")
        + ann(2, WhiteElo="?")
        + ann(3, WhiteElo=1411, WhiteRatingDiff="\N{MINUS SIGN}4"),
    )
    assert history.site_rating.tolist() == [1411, 1411, 1407]
    assert f"1407 {players.rating[0]} ± " in " ".join(capsys.readouterr().out.split())


def test_a_name_cannot_steer_the_terminal(tmp_path, capsys):
    name = "Ann\x1b]0;title\x07\x1b[2J"
    followed(tmp_path, ann(1, White=name), "--player", name)
    shown = capsys.readouterr().out
    assert "Ann" in shown and not {"\x1b", "\x07"} & set(shown)


def test_refusals(tmp_path):
    good, out = scored_folder(tmp_path / "in", ann(1)), ["--out", tmp_path / "out"]
    unfinished = scored_folder(tmp_path / "half", ann(1), complete=False)
    (tmp_path / "players.parquet").write_text("mine")
    (tmp_path / "list").write_text("lichess:00000001\nround three")
    for arguments, said in [
        ([unfinished, *out], "--allow-unfinished"),
        ([good / "games", *out], "folder above"),
        ([tmp_path / "missing", *out], "not found"),
        ([good, "--out", tmp_path], "not from plyscore players"),
        ([good, *out, "--exclude", tmp_path / "list"], "line 2"),
        ([good, *out, "--player", "Bob"], "no standard game is by Bob"),
    ]:
        with pytest.raises(CallError, match=said):
            in_process("players", *arguments)
    assert (tmp_path / "players.parquet").read_text() == "mine"
    in_process("players", unfinished, "--allow-unfinished", *out)


@pytest.mark.parametrize("text", ["", ann(1, White="?")])
def test_nobody_to_follow(tmp_path, text):
    players, history = followed(tmp_path, text, engine="off")
    assert len(players) == len(history) == 0 and "glicko_rd" in players


@needs_shared
def test_ten_real_games(tmp_path):
    players, history = followed(tmp_path, shared_pgn("test/players"))
    last = history[history.games >= 10].groupby("player").last()
    assert len(last) == (players.games >= 10).sum() == 206
    assert (last.rating - last.elo).abs().mean() < 95  # see docs/measurements.md
    for name in ("rating", "strength"):
        assert 0.6 < ((last[name] - last.elo).abs() <= last[f"{name}_se"]).mean() < 0.8


@needs_shared
def test_the_band_holds_on_chesscom_accounts_that_the_model_has_not_seen(tmp_path):
    games = scored(shared_pgn("chesscom/test/accounts"), engine="off", pool="chesscom")
    _, history = followed(tmp_path, games, engine="off")
    is_owner = history.groupby("player").games.transform("size") > 100
    rows = history[is_owner & (history.games >= 10)]
    holds = (rows.rating - rows.site_rating).abs() <= rows.rating_se
    assert 0.55 < holds.groupby([rows.player, rows.time_class]).mean().mean() < 0.8


def test_grouping_keeps_no_memory(tmp_path):
    games = scored_folder(tmp_path / "in", league())
    in_process("players", games, "--out", tmp_path / "first")
    gc.collect()
    before = pa.total_allocated_bytes()
    in_process("players", games, "--out", tmp_path / "second")
    gc.collect()
    assert pa.total_allocated_bytes() - before < 10_000
