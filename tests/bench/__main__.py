"""make bench [ONLY="reader default"]: ratios measured side by side. Run it on a quiet machine."""

import sys
import tempfile
from pathlib import Path

from tests.bench.commands import default, engine, files, paper, scale
from tests.bench.engine import agreement
from tests.bench.fair_play import cheats
from tests.bench.library import library
from tests.bench.network import network
from tests.bench.reading import formats, reader
from tests.support import SHARED

_ALL = reader, formats, files, paper, default, network, library, engine, agreement, scale, cheats
BENCHMARKS = {run.__name__: run for run in _ALL}

if not (SHARED / "games").is_dir():
    sys.exit(f"The benchmarks need the games and the plain loop in {SHARED}")
if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
    sys.exit(f"{unknown.pop()} is not one of {', '.join(BENCHMARKS)}")
for name in sys.argv[1:] or BENCHMARKS:
    with tempfile.TemporaryDirectory() as folder:
        for line in BENCHMARKS[name](Path(folder)):
            print(line, flush=True)
