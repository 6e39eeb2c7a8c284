"""The whole `score` command, start-up included, against the plain loop."""

import contextlib
import json
import subprocess
import sys
import time

import psutil

from tests.bench.data import clocked_games, pgn_file
from tests.support import PLYSCORE, SHARED


def _plain_loop(job, path, games):
    command = [sys.executable, SHARED / "bench" / "plain_loop.py", job, path, "--games", str(games)]
    return json.loads(subprocess.check_output(command))["games_per_s"]


def _score_command(path, *options):
    return [PLYSCORE, "score", path, "--out", path.parent / "out", "--overwrite", *options]


def _score(path, *options):
    start = time.perf_counter()
    subprocess.run(_score_command(path, *options), check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def _compared(name, ours, theirs):
    return f"{name}: {ours:,.2f} games/s, plain loop {theirs:,.2f}: {ours / theirs:.1f} times"


def _stage_rates(folder):
    record = json.loads((folder / "out" / "run.json").read_text())
    rates = {
        stage: record["counts"]["read"] / s for stage, s in record["stage_seconds"].items() if s
    }
    if record["engine"]["setting"] == "off":
        rates.pop("engine", None)
    return "  games/s of one worker: " + ", ".join(f"{s} {rate:,.1f}" for s, rate in rates.items())


def _network(folder, model, games):
    path = pgn_file(folder, games)
    theirs = _plain_loop("rating", pgn_file(folder, 2000), 2000)
    ours = games / _score(path, "--engine", "off", "--model", model)
    yield _compared(f"{model}, {games:,} games", ours, theirs)
    yield _stage_rates(folder)


def paper(folder):
    return _network(folder, "paper", 30_000)


def default(folder):
    return _network(folder, "default", 200_000)


def files(folder):
    (many := folder / "many").mkdir()
    for number, game in enumerate(clocked_games(10_000)):
        (many / f"{number}.pgn").write_text(game)
    one, all_of_them = (
        _score(path, "--engine", "off") for path in (pgn_file(folder, 10_000), many)
    )
    yield f"10,000 files: {all_of_them:.1f} s, one file {one:.1f} s: {all_of_them / one:.1f} times"


def _cpu_seconds(command):
    """Of Stockfish, and of all the command's processes."""
    used = {}
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as job:
        while job.poll() is None:
            try:
                for process in [job, *job.children(recursive=True)]:
                    used[process.pid] = "stockfish" in process.name(), sum(process.cpu_times()[:2])
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.5)
    assert job.returncode == 0
    return sum(s for is_engine, s in used.values() if is_engine), sum(s for _, s in used.values())


def engine(folder):
    path = pgn_file(folder, 400)
    theirs, start = _plain_loop("engine", path, 60), time.perf_counter()
    in_engine, in_all = _cpu_seconds(_score_command(path))
    ours = 400 / (time.perf_counter() - start)
    yield _compared("standard, 400 games", ours, theirs)
    yield f"  Stockfish has {in_engine / in_all:.0%} of {in_all:.0f} CPU seconds"
    yield _stage_rates(folder)


def scale(folder):
    """Time and memory as the input grows, and the commands that read scored output."""
    for count in (300_000, 3_000_000):
        path = pgn_file(folder, count)
        seconds, peak = _watched(_score_command(path, "--engine", "off"))
        sizes = sorted(file.stat().st_size >> 20 for file in folder.glob("out/games/*"))
        yield f"score, {count:,} games: {seconds:.0f} s, {peak >> 20} MiB"
        yield f"  {len(sizes)} files of {sizes[0]} to {sizes[-1]} MiB"
        path.unlink()
        for command in (
            ["players"],
            ["calibrate", "--method", "reference"],
            ["sweep", "--deep", "0"],
        ):
            took, peak = _watched(
                [PLYSCORE, *command, folder / "out", "--out", folder / command[0]]
            )
            yield f"  {command[0]}: {took:.0f} s, {took / seconds:.2f} of that, {peak >> 20} MiB"


def _watched(command):
    """Seconds, and the peak memory of all its processes."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as job:
        while job.poll() is None:
            with contextlib.suppress(psutil.Error):
                processes = [job, *job.children(recursive=True)]
                peak = max(peak, sum(process.memory_full_info().pss for process in processes))
            time.sleep(2)
    assert job.returncode == 0
    return time.perf_counter() - start, peak
