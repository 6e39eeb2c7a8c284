"""`--model large` and the rest that needs Maia's real files, through the commands."""

import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from plyscore import score_games
from plyscore.ratingnet.maia.files import RATINGS, file_name
from plyscore.ratingnet.maia.network import Maia
from plyscore.ratingnet.maia.stored import VIEW_COLUMN, VIEW_VERSION, view_keys
from plyscore.ratingnet.maia.view import view_column
from plyscore.ratingnet.schema import RATING_COLUMNS
from tests.cluster.commands import running
from tests.jobs.web import WebServer
from tests.support import (
    MAIA,
    SAMPLE,
    assert_same_scores,
    games_in,
    in_process,
    needs_maia,
    plyscore,
    rated_pgn,
)

pytestmark = needs_maia
ODD_GAMES = """
[Event "?"]\n\n1. e4 *

[FEN "4k3/8/8/8/8/8/8/R3K3 w Q - 0 1"]\n\n1. O-O-O Ke7 2. Kb1 Ke6 3. Ka1 Ke5 *

[Event "?"]\n\n1. e4 e5 2. Ke3 *
"""


def large(text, **options):
    return score_games(text, model="large", maia=MAIA, **{"engine": "off"} | options)


@pytest.mark.parametrize("pool", ["lichess", "chesscom", "fide"])
def test_it_has_every_column_of_default_in_every_pool(pool):
    games = large(rated_pgn(2), scale=pool)
    assert not any(games[name].null_count for name in RATING_COLUMNS.names)
    for game in games.to_pylist():
        assert game["rating_scale"] == pool
        assert game["white_rating_low"] < game["white_rating"] < game["white_rating_high"]


@pytest.mark.parametrize("engine", ["off", "quick"])
def test_its_trajectories_do_not_see_the_future(engine):
    opening = "1. e4 e5 2. Nf3 Nc6 3. Bc4 Nd4 4. Nxe5 Qg5 5. Nxf7 Qxg2"
    (cut,) = large(f"{opening} *", engine=engine).to_pylist()
    (whole,) = large(f"{opening} 6. Rf1 Qxe4+ 7. Be2 Nf3# 0-1", engine=engine).to_pylist()
    for name in ("white_trajectory", "black_own_trajectory"):
        assert cut[name] == pytest.approx(whole[name][:10], abs=3)


@pytest.mark.slow
def test_maia_reaches_workers_that_cannot_fetch_it(nodes, tmp_path):
    text = SAMPLE.read_text() + ODD_GAMES
    (tmp_path / "games.pgn").write_text(text)
    command = "score", tmp_path / "games.pgn", "--out", tmp_path / "out", "--model", "large"
    with WebServer() as server:
        names = map(file_name, RATINGS)
        server.files = {f"/{name}": (MAIA / name).read_bytes() for name in names}
        environment = nodes.environment | {"MAIA_PATH": server.url}
        plyscore(*command, "--engine", "off", "--address", nodes.address, env=environment)
        server.shutdown()
    with pytest.warns(match="illegal_move"):
        expected = large(text)
    assert_same_scores(games_in(tmp_path / "out"), expected)
    assert expected["white_rating"].is_valid().to_pylist() == [True] * 7 + [False]


@pytest.mark.usefixtures("hasty_review")
def test_show_says_how_many_would_have_found_the_move(tmp_path, capsys):
    def share_of_finders(rating):
        tags = f'[Site "https://lichess.org/00000001"]\n[WhiteElo "{rating}"]\n[BlackElo "1"]\n\n'
        game = "1. e4 e5 2. Nf3 Nc6 3. Bc4 Nd4 4. Nxe5 Qg5 5. Nxf7 Qxg2 *"
        (tmp_path / "game.pgn").write_text(tags + game)
        page = tmp_path / f"{rating}.html"
        in_process("show", tmp_path / "game.pgn", "--maia", MAIA, "--out", page, "--json")
        events = map(json.loads, capsys.readouterr().out.splitlines())
        (table,) = (event for event in events if event.get("title") == "Turning points")
        assert table["headings"][-1] == "Found by"
        found_by = next(row[-1] for row in table["rows"] if row[0].startswith("5. Nxf7"))
        assert f"which {found_by} would find" in page.read_text()
        share, level = re.fullmatch(r"(\d+)% of players rated (\d+)", found_by).groups()
        return int(share), int(level)

    beginners, lowest_level = share_of_finders(800)
    experts, highest_level = share_of_finders(2300)
    assert (lowest_level, highest_level) == (1100, 1900)
    assert beginners < experts


@pytest.mark.slow
def test_training_reads_only_the_games_that_the_cache_lacks(nodes, tmp_path):
    text = rated_pgn(200, most_plies=12)
    (tmp_path / "games.pgn").write_text(text)
    known = score_games(text, engine="off")[:150]
    files = [(MAIA / file_name(rating)).read_bytes() for rating in RATINGS]
    views = view_column(known, Maia(files, torch.device("cpu")))
    cache = tmp_path / "cache" / f"views-{VIEW_VERSION}"
    cache.mkdir(parents=True)
    pq.write_table(pa.table({"key": view_keys(known), VIEW_COLUMN: views}), cache / "old.parquet")

    command = "train", tmp_path / "games.pgn", "--out", tmp_path / "out", "--epochs", 1
    models = "--model", "large", "--teacher", "large", "--maia", MAIA, "--maia-cache", cache.parent
    plyscore(*command, *models, "--address", nodes.address, env=nodes.environment)
    keys = pq.read_table(cache)["key"]
    assert len(keys) == len(keys.unique()) == 200
    trained = tmp_path / "out" / "model.safetensors"
    games = score_games(rated_pgn(1), engine="off", model=trained, maia=MAIA)
    assert games["white_rating"].null_count == 0


@pytest.mark.slow
def test_training_does_not_wait_for_ever_to_start(nodes, tmp_path):
    source = tmp_path / "games.pgn"
    source.write_text(rated_pgn(200, most_plies=12))
    impatient = "import plyscore.jobs.execution.ray_session as ray; ray.STALL_MINUTES = 0.03"
    options = "--out", tmp_path / "out", "--model", "large", "--maia", MAIA, "--device", "cuda"
    with running(nodes, "train", source, *options, first=impatient) as train:
        assert "nothing was finished in 0.03 minutes" in train.finish(status=1)
