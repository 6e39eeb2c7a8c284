"""The whole `score` command, start-up included, against the plain loop."""

import json
import subprocess
import sys

import pyarrow.parquet as pq

from tests.bench.data import clocked_games, pgn_file
from tests.bench.timing import plyscore_seconds
from tests.support import MAIA, SHARED


def _plain_loop(job, path, games):
    command = [sys.executable, SHARED / "bench" / "plain_loop.py", job, path, "--games", str(games)]
    return json.loads(subprocess.check_output(command))["games_per_s"]


def _against_the_loop(folder, name, games, job, games_of_the_loop, *options):
    path, out = pgn_file(folder, clocked_games(games)), folder / "out"
    theirs = _plain_loop(job, path, games_of_the_loop)
    ours = games / plyscore_seconds("score", path, "--out", out, *options)
    ratio = f"plain loop {theirs:,.2f}: {ours / theirs:.1f} times"
    yield f"{name}, {games:,} games: {ours:,.2f} games/s, {ratio}"
    stages = json.loads((out / "run.json").read_text())["stage_seconds"]
    rates = (f"{stage} {games / spent:,.1f}" for stage, spent in stages.items() if spent > 0.1)
    yield f"  games/s of one worker: {', '.join(rates)}"


def default(folder):
    yield from _against_the_loop(folder, "default", 600_000, "rating", 2_000, "--engine", "off")
    whole = json.loads((folder / "out" / "run.json").read_text())["last_try"]["seconds"]
    name = pq.read_table(folder / "out" / "games", columns=["white"])["white"].drop_null()[0]
    for options in (["--sample", "0.001"], ["--player", name.as_py()]):
        command = "score", folder / "games.pgn", "--out", folder / options[0], "--engine", "off"
        took = plyscore_seconds(*command, *options)
        yield f"  {options[0]}: {took:.1f} s, {whole / took:.1f} times as quick"


def paper(folder):
    options = "--engine", "off", "--model", "paper"
    return _against_the_loop(folder, "paper", 30_000, "rating", 2_000, *options)


def large(folder):
    options = "--engine", "off", "--model", "large", "--maia", MAIA
    return _against_the_loop(folder, "large", 2_000, "rating", 2_000, *options)


def engine(folder):
    return _against_the_loop(folder, "standard", 400, "engine", 400)
