"""Time and memory as the input grows."""

from tests.bench.data import clocked_games, pgn_file
from tests.bench.timing import seconds_and_memory

_READERS = [["players"], ["calibrate", "--method", "reference"], ["sweep", "--deep", "0"]]


def scale(folder):
    for count in (300_000, 3_000_000):
        path, out = pgn_file(folder, clocked_games(count)), folder / f"scored-{count}"
        took, peak = seconds_and_memory("score", path, "--out", out, "--engine", "off")
        sizes = sorted(file.stat().st_size >> 20 for file in out.glob("games/*"))
        yield f"score, {count:,} games: {took:.0f} s, {peak >> 20} MiB"
        yield f"  {len(sizes)} files of {sizes[0]} to {sizes[-1]} MiB"
        path.unlink()
        for command in _READERS:
            took, peak = seconds_and_memory(*command, out, "--out", f"{out}-{command[0]}")
            yield f"  {command[0]}: {took:.0f} s, {peak >> 20} MiB"
