"""make bench [ONLY="reader default"]: ratios measured side by side. Run it on a quiet machine."""

import sys
import tempfile
from pathlib import Path

from tests.bench.doors import doors
from tests.bench.drift import drift
from tests.bench.engine import agreement
from tests.bench.export import export
from tests.bench.fair_play import boards, fields, league, played_out, rounds, sanctioned, site
from tests.bench.headlines import default, engine, large, paper
from tests.bench.library import library
from tests.bench.marks import marks
from tests.bench.network import network
from tests.bench.players import bands, weak_spots
from tests.bench.ratings import ratings
from tests.bench.reading import formats, reader
from tests.bench.scale import scale
from tests.bench.shapes import shapes
from tests.bench.small import small
from tests.servers import keep_to_loopback
from tests.support import SHARED

_ALL = [default, large, paper, engine, small, doors, shapes, reader, formats, network, library]
_ALL += [
    ratings,
    agreement,
    marks,
    scale,
    fields,
    rounds,
    league,
    sanctioned,
    played_out,
    boards,
    site,
]
_ALL += [drift, export]
_ALL += [bands, weak_spots]
BENCHMARKS = {run.__name__: run for run in _ALL}

if not (SHARED / "games").is_dir():
    sys.exit(f"The benchmarks need the games and the plain loop in {SHARED}")
if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"{unknown.pop()} is not one of {', '.join(BENCHMARKS)}")
keep_to_loopback()
for name in sys.argv[1:] or BENCHMARKS:
    with tempfile.TemporaryDirectory() as folder:
        for line in BENCHMARKS[name](Path(folder)):
            print(line, flush=True)
