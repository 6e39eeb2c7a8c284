"""Finding Stockfish, and asking it about one position at a time."""

import contextlib
import math
import os
import re
import selectors
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil
from stockfish import Stockfish, StockfishException

# During a search, the engine reports each of its best lines in this form. The best has rank 1.
_REPORT = re.compile(
    r"info depth (?P<depth>\d+) .*?multipv (?P<rank>\d+) "
    r"score (?P<unit>cp|mate) (?P<score>-?\d+).* pv (?P<move>\S+)"
)
# A development build's name has no version number.
_NAME = re.compile(
    r"^id name (?P<name>Stockfish (?:(?P<major>\d+)(?:\.(?P<minor>\d+))?)?.*)", re.MULTILINE
)
_OLDEST_VERSION = (15, 1)  # Stockfish's centipawn changed its scale in this version.

_SECONDS_TO_START = 300  # on a very busy machine
_SECONDS_TO_QUIT = 2
# An engine may be silent for this long, plus the time of a very slow search.
TIMEOUT_SECONDS = 30
_SLOWEST_NODES_A_SECOND = 5_000

_LEAST_DEPTH = 2  # A search that runs out of nodes at depth 1 reports a score of 0.
_BYTES_PER_READ = 1 << 16
_LONGEST_LAST_LINE = 64  # bytes, for a line such as "bestmove e2e4 ponder e7e5"


class EngineError(Exception):
    """Stockfish is missing, is unsuitable or has stopped working."""


class Line(NamedTuple):
    """A first move and its score for the mover: centipawns, or moves to mate."""

    move: str
    score: int
    is_mate: bool

    @property
    def centipawns(self) -> float:
        """The score in centipawns, or infinity for a mate. Mate in 0 means the mover has lost."""
        if not self.is_mate:
            return self.score
        return math.inf if self.score > 0 else -math.inf


def find_stockfish(path: str | None = None) -> str:
    """Return the path of Stockfish: `path`, STOCKFISH_PATH, or the one that is installed."""
    named = path or os.environ.get("STOCKFISH_PATH")
    if named and not shutil.which(named):
        raise EngineError(f"{named} is not a program: correct --stockfish or STOCKFISH_PATH")
    found = shutil.which(named or "stockfish") or shutil.which("stockfish", path="/usr/games")
    if not found:
        raise EngineError(
            "Stockfish was not found: install it (apt or brew install stockfish), "
            "give --stockfish PATH, or use --engine off"
        )
    # A link is not resolved, since its own name may matter to its target.
    return os.path.abspath(found)  # noqa: PTH100


def engine_name(path: str) -> str:
    """Return the engine's name, such as "Stockfish 15.1", or raise EngineError.

    The `stockfish` library is not used here, as it waits for ever on a program that is not an
    engine.
    """
    return _name_of(path, Path(path).stat().st_mtime_ns)


@cache
def _name_of(path: str, _changed_at: int) -> str:
    """Ask a program for its name. The time is in the cache's key, so that a new file is asked."""
    reply = b""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        reply = subprocess.run(
            [path], input=b"uci\nquit\n", capture_output=True, timeout=_SECONDS_TO_START
        ).stdout
    match = _NAME.search(reply.decode("latin-1"))
    if not match:
        raise EngineError(f"{path} does not answer as Stockfish: give --stockfish another path")
    name = match["name"].strip()
    if match["major"]:
        version = int(match["major"]), int(match["minor"] or 0)
        if version < _OLDEST_VERSION:
            raise EngineError(f"{name} scores on an old scale: install Stockfish 15.1 or later")
    return name


def _reports(output: Iterable[str]) -> Iterator[re.Match[str]]:
    """Yield the reports among some lines of the engine's output."""
    for text in output:
        report = _REPORT.match(text)
        if report:
            yield report


def _line_of(report: re.Match[str]) -> Line:
    return Line(report["move"], int(report["score"]), is_mate=report["unit"] == "mate")


def last_report(output: Sequence[str]) -> tuple[int, list[Line]]:
    """Return the depth and lines that a search ended on, even if a score is only a bound.

    A bound is newer than the last finished depth, which flatters the mover and so inflates ASE.
    """
    lines: list[Line] = []
    for report in _reports(reversed(output)):
        lines.insert(0, _line_of(report))
        if report["rank"] == "1":
            return int(report["depth"]), lines
    return 0, []


def _cpu_seconds(pid: int) -> float:
    """Return the CPU time of a process and its children, since an engine's path may be a script."""
    seconds = 0.0
    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            times = process.cpu_times()
            seconds += times.user + times.system
    return seconds


def _kill_with_children(process: subprocess.Popen[str]) -> None:
    """Kill a process and its children, since an engine's path may be a script."""
    with contextlib.suppress(psutil.Error):
        for child in psutil.Process(process.pid).children(recursive=True):
            child.kill()
    process.kill()


class Engine(Stockfish):  # type: ignore[misc]
    """One single-threaded Stockfish process, started and configured by the `stockfish` library.

    The library's own search call is not used: it adds round trips and hides the game's history.
    """

    def __init__(self, path: str, lines: int) -> None:
        try:
            super().__init__(path, parameters={"MultiPV": lines})
        except (StockfishException, OSError) as error:
            raise EngineError(f"Stockfish does not start: {error}") from None
        self._answers = selectors.DefaultSelector()
        self._answers.register(self._stockfish.stdout, selectors.EVENT_READ)

    def new_game(self, chess960: bool) -> None:
        """Clear the hash table, so that no game's scores depend on the game before it."""
        self._tell(
            f"setoption name UCI_Chess960 value {str(chess960).lower()}",
            "setoption name UCI_ShowWDL value false",  # The library turns it on.
            "ucinewgame",
        )

    def show_lines(self, lines: int) -> None:
        """Set how many of the best lines the following searches report."""
        self._tell(f"setoption name MultiPV value {lines}")

    def search(self, position: str, nodes: int, only_move: str | None = None) -> list[Line]:
        """Return the best lines in a position, which is written as for UCI's `position`."""
        _, lines = last_report(self._search(position, nodes, only_move))
        return lines

    def best_by_depth(self, position: str, nodes: int) -> list[Line]:
        """Return the best line at each depth that a search reaches, the deepest last."""
        by_depth = {}
        for report in _reports(self._search(position, nodes)):
            if report["rank"] == "1":
                by_depth[report["depth"]] = _line_of(report)
        return list(by_depth.values())

    def _search(self, position: str, nodes: int, only_move: str | None = None) -> list[str]:
        """Return the output of a search, which is sure to hold a score."""
        seconds = TIMEOUT_SECONDS + nodes / _SLOWEST_NODES_A_SECOND
        restriction = f" searchmoves {only_move}" if only_move else ""
        commands = [f"position {position}", f"go nodes {nodes}{restriction}"]
        output = self._ask(commands, b"bestmove", seconds)
        depth, lines = last_report(output)
        if depth < _LEAST_DEPTH:
            output = self._ask([f"go depth {_LEAST_DEPTH}{restriction}"], b"bestmove", seconds)
            depth, lines = last_report(output)
        if not lines:
            raise EngineError("Stockfish gave no score")
        return output

    def _tell(self, *commands: str) -> None:
        """Send commands that have no answer, and wait until the engine has carried them out."""
        self._ask([*commands, "isready"], b"readyok", TIMEOUT_SECONDS)

    def _ask(self, commands: list[str], last_word: bytes, seconds: float) -> list[str]:
        """Send commands, and return the lines of output up to the one that has `last_word`."""
        process = self._stockfish
        assert process.stdin and process.stdout
        text = "\n".join(commands) + "\n"
        with contextlib.suppress(BrokenPipeError):  # A dead engine is reported below.
            os.write(process.stdin.fileno(), text.encode())
        output = b""
        while not (output.endswith(b"\n") and last_word in output[-_LONGEST_LAST_LINE:]):
            self._wait_for_output(seconds)
            more = os.read(process.stdout.fileno(), _BYTES_PER_READ)
            if not more:
                raise EngineError(f"Stockfish stopped with status {process.wait()}")
            output += more
        return output.decode("latin-1").splitlines()

    def _wait_for_output(self, seconds: float) -> None:
        """Raise EngineError if the engine has hung, but not if a busy machine only slows it.

        A silent engine has hung if it uses no CPU time, or if it uses more than `seconds` of it.
        """
        interval = seconds / 2
        cpu_times: list[float] = []
        while not self._answers.select(interval):
            cpu_times.append(_cpu_seconds(self._stockfish.pid))
            is_idle = len(cpu_times) > 1 and cpu_times[-1] == cpu_times[-2]
            is_endless = cpu_times[-1] - cpu_times[0] > seconds
            if is_idle or is_endless:
                raise EngineError(f"Stockfish was silent for {len(cpu_times) * interval:.0f} s")

    def send_quit_command(self) -> None:
        """Replace the library's way to quit, which busy-waits, and fails on a dead process."""
        self.stop()

    def stop(self) -> None:
        """Ask the engine to quit, and kill it only if it stays.

        Stockfish 18 leaves its network in shared memory if it is killed.
        """
        process = getattr(self, "_stockfish", None)  # There is none if the engine never started.
        if process is None or process.stdin.closed:
            return
        # Leaving the `with` block closes the process's pipes, and waits for it.
        with contextlib.suppress(BrokenPipeError), process:
            with contextlib.suppress(BrokenPipeError, subprocess.TimeoutExpired):
                os.write(process.stdin.fileno(), b"quit\n")
                process.wait(_SECONDS_TO_QUIT)
            if process.poll() is None:
                _kill_with_children(process)
