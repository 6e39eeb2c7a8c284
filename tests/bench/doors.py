"""Every command and function, on small and large inputs, here and on S3."""

import itertools

import fsspec

from tests import servers
from tests.bench.data import analysed_games
from tests.bench.timing import plyscore_seconds, python_seconds
from tests.support import SHARED

_SIZES = 1, 1_000, 100_000
_SCORE_FILES = "import sys, plyscore; plyscore.score_files(sys.argv[1], engine='embedded')"
_OPEN_SCORED = "import sys, plyscore; plyscore.open_scored(sys.argv[1]).games.to_table()"
_FUNCTION = "import sys, plyscore; plyscore.{}(sys.argv[1], sys.argv[2], {})"
_SCORE_DATASET = """
import sys, fsspec, plyscore
from plyscore.jobs.execution.ray_session import ray_session
with ray_session(None), fsspec.open(sys.argv[1], "r") as file:
    import pyarrow, ray.data
    texts = pyarrow.table({"pgn": file.read().replace("\\n[Event ", "\\0[Event ").split("\\0")})
    blocks = list(map(pyarrow.table, texts.to_batches(10_000)))
    plyscore.score_dataset(ray.data.from_arrow(blocks), engine="embedded").materialize()
"""


def _times(place, count):
    games, scored = f"{place}/games.pgn", f"{place}/scored"

    def command(name, *arguments, **options):
        return plyscore_seconds(name, *arguments, "--out", f"{place}/{name}", **options)

    def function(name, source, options="", **timing):
        program = _FUNCTION.format(name, options)
        return python_seconds(program, source, f"{place}/{name}-from-python", **timing)

    yield "score", plyscore_seconds("score", games, "--out", scored, "--engine", "embedded")
    if count <= 1_000:
        yield "score --engine quick", command("score", games, "--engine", "quick")
    yield "show", plyscore_seconds("show", games, "--game", count, "--engine", "embedded")
    yield "players", command("players", scored)
    yield "sweep", command("sweep", scored, "--deep", 0)
    if count > 1:
        yield "calibrate", command("calibrate", scored, statuses=(0, 1))  # it may refuse its fit
        yield "train", command("train", games, "--epochs", 0.05, "--start", "default")
    yield "evaluate", command("evaluate", games)
    yield "puzzles", command("puzzles", f"{place}/puzzles.csv")
    yield "score_files", python_seconds(_SCORE_FILES, games)
    yield "score_dataset", python_seconds(_SCORE_DATASET, games)
    yield "open_scored", python_seconds(_OPEN_SCORED, scored)
    yield "players()", function("players", scored)
    yield "sweep()", function("sweep", scored, "deep=0")
    if count > 1:
        yield "calibrate()", function("calibrate", scored, statuses=(0, 1))
    yield "evaluate()", function("evaluate", games)


def _puzzles(count):
    heading, *rows = (SHARED / "puzzles" / "train.csv").read_text().splitlines(keepends=True)
    return [heading, *itertools.islice(itertools.cycle(rows), count)]


def doors(folder):
    with servers.s3():
        for count, root in itertools.product(_SIZES, [folder, servers.new_bucket()]):
            inputs = {"games.pgn": analysed_games(count), "puzzles.csv": _puzzles(count)}
            for name, lines in inputs.items():
                with fsspec.open(f"{root}/{count}/{name}", "w") as file:
                    file.writelines(lines)
            times = (f"{name} {took:.1f}" for name, took in _times(f"{root}/{count}", count))
            yield f"{count:,}, {'local' if root is folder else 'S3'}: {', '.join(times)}"
