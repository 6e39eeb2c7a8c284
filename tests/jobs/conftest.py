import pytest

from tests.jobs.shuffled import BAD_GAME, shuffle_shards
from tests.leagues import league
from tests.support import rated_pgn


@pytest.fixture
def committed(monkeypatch):
    """The places of the shards that have been scored."""
    return shuffle_shards(monkeypatch)


@pytest.fixture
def archive(tmp_path):
    """A folder with 13 games in a.pgn, one of them bad, and 8 in b.pgn."""
    (folder := tmp_path / "in").mkdir()
    (folder / "a.pgn").write_text(rated_pgn(12) + BAD_GAME)
    (folder / "b.pgn").write_text(league(4, 4, first_game=100))
    return folder
