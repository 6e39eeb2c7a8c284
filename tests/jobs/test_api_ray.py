"""The Python functions, in a program that has started a Ray of its own."""

import pyarrow as pa
import pytest

import plyscore
from plyscore import score_games
from plyscore.jobs.execution.ray_session import ray_session
from tests.jobs.shuffled import BAD_GAME
from tests.leagues import league, scored_folder
from tests.support import SAMPLE, assert_same_scores, rated_pgn

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def ray():
    with ray_session(None):
        import ray.data

        yield ray


def test_the_users_own_dataset(ray):
    def scored(table, *column, **options):
        rows = plyscore.score_dataset(ray.data.from_arrow(table), *column, **options)
        batches = rows.iter_batches(batch_size=None, batch_format="pyarrow")
        return pa.concat_tables(batches)

    texts = [rated_pgn(3), BAD_GAME, None, SAMPLE.read_text()]
    mine = {"pgn": texts, "source": list("abcd"), "embedded_evals": [1, 2, 3, 4]}
    games = scored(pa.table(mine), engine="quick").sort_by("source")
    assert games["embedded_evals"].to_pylist() == [1, 1, 1, 2, 3, *[4] * 6]
    assert games["reason"].to_pylist()[2:5] == [None, "illegal_move", "no_moves"]
    assert games["text"].drop_null().to_pylist() == [BAD_GAME.strip(), ""]
    expected = score_games(texts[0] + texts[3], engine="quick").sort_by("game_id")
    assert_same_scores(games.filter(games["reason"].is_null()).sort_by("game_id"), expected)

    lichess = pa.table({"White": ["Ann"], "TimeControl": ["60+0"], "movetext": ["1. e4 e5"]})
    (game,) = scored(lichess, "movetext", engine="off").to_pylist()
    assert (game["White"], game["white"], game["time_class"]) == ("Ann", "Ann", "bullet")
    with pytest.raises(Exception, match="rename them"):
        scored(pa.table({"pgn": ["1. e4 *"], "result": ["mine"]}), engine="off")


def test_the_users_own_ray_is_joined_or_left_alone(ray, tmp_path):
    games = scored_folder(tmp_path / "scored", league(20, 6))
    kept = ray.put("mine")
    address = ray.get_runtime_context().gcs_address
    joined = plyscore.players(games, tmp_path / "joined", address=address)
    beside = plyscore.players(games, address="local")
    assert len(joined.players) == 20 and joined.players.equals(beside.players)
    assert ray.get(kept) == "mine"
