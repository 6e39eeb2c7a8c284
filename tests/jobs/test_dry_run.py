import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from plyscore.jobs.errors import CallError
from plyscore.jobs.views.terminal import speak_json
from tests.leagues import league, scored_folder
from tests.support import as_lichess_frames, in_process

TEXT = league(400, 10)
GAMES = 2000


@pytest.fixture
def estimate(capsys, monkeypatch):
    """The estimate from as little of the input as is ever read."""
    monkeypatch.setattr("plyscore.jobs.commands.score.survey._SECONDS", 0)
    monkeypatch.setattr("plyscore.jobs.commands.score.trial._SECONDS_OF_STOCKFISH", 0.2)
    monkeypatch.setattr("plyscore.jobs.commands.score.dry_run.is_small", lambda _: True)

    def run(*arguments):
        capsys.readouterr()
        in_process("score", *arguments, "--dry-run", "--json")
        return json.loads(capsys.readouterr().out.splitlines()[-1])

    yield run
    speak_json(False)


def as_parquet(copies):
    games = [f"[Site {game}" for game in TEXT.split("[Site ")[1:]] * copies
    pq.write_table(pa.table({"pgn": games}), sink := pa.BufferOutputStream(), use_dictionary=False)
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize(
    "write",
    [
        lambda copies: TEXT.encode() * copies,
        lambda copies: gzip.compress(TEXT.encode(), 1) * copies,
        lambda copies: as_lichess_frames(TEXT.encode(), 1 << 20) * copies,
        as_parquet,
    ],
)
def test_the_games_of_a_large_file_are_counted_from_a_part(tmp_path, estimate, write):
    (file := tmp_path / "games").write_bytes(write(20))
    found = estimate(file, "--engine", "off", "--sample", 0.01, "--out", tmp_path / "out")
    assert found["input_games"] == pytest.approx(20 * GAMES, rel=0.15)
    assert found["games"] == pytest.approx(400, rel=0.25)
    assert not (tmp_path / "out").exists()


def test_the_size_is_the_runs_and_more_nodes_cost_more(tmp_path, estimate):
    (file := tmp_path / "games.pgn").write_text(TEXT)
    found = estimate(file, "--engine", "embedded")
    in_process("score", file, "--engine", "embedded", "--out", tmp_path / "out")
    size = sum(part.stat().st_size for part in tmp_path.glob("out/games/*"))
    assert (found["games"], found["output_bytes"]) == (GAMES, pytest.approx(size, rel=0.25))
    assert estimate(file, "--nodes", 10**7)["core_hours"] > 1000 * found["core_hours"] > 0
    assert estimate(file, "--player", "nobody")["games"] == 0
    assert estimate(scored_folder(tmp_path / "scored", league(20, 2)))["games"] == 20


def test_the_estimate_in_words_and_a_run_needs_out(tmp_path, capsys):
    (file := tmp_path / "games.pgn").write_text(league(20, 2))
    in_process("score", file, "--engine", "off", "--dry-run")
    said = capsys.readouterr().out
    assert all(word in said for word in ("Games: 20", "Core-hours", "seconds", " kB"))
    assert "GPUs: 0. --device auto takes the fewest free GPUs" in said
    with pytest.raises(CallError, match="--out"):
        in_process("score", file)
