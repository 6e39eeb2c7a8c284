"""Finding Stockfish, and asking it about one position at a time."""

import contextlib
import math
import os
import re
import selectors
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil
from stockfish import Stockfish, StockfishException

_INFO = re.compile(r"info depth (\d+) .*?multipv (\d+) score (cp|mate) (-?\d+).* pv (\S+)")
_SECONDS_TO_START = 300  # on a very busy machine
_SECONDS_TO_QUIT = 2
# An engine may be silent for this long, plus the time of a very slow search.
TIMEOUT_SECONDS = 30
_SLOWEST_NODES_A_SECOND = 5_000
_SCALE_VERSION = (15, 1)  # Stockfish's centipawn changed its scale in this version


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
        return (math.inf if self.score > 0 else -math.inf) if self.is_mate else self.score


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
    return os.path.abspath(found)  # noqa: PTH100 (a link's own name may matter to its target)


def engine_name(path: str) -> str:
    """Return the engine's name, such as "Stockfish 15.1", or raise EngineError.

    The `stockfish` library is not used here, as it waits for ever on a program that is not an
    engine.
    """
    return _name_of(path, Path(path).stat().st_mtime_ns)


@cache
def _name_of(path: str, _changed_at: int) -> str:
    reply = b""
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        reply = subprocess.run(
            [path], input=b"uci\nquit\n", capture_output=True, timeout=_SECONDS_TO_START
        ).stdout
    match = re.search(
        r"^id name (Stockfish (?:(\d+)(?:\.(\d+))?)?.*)", reply.decode("latin-1"), re.M
    )
    if not match:
        raise EngineError(f"{path} does not answer as Stockfish: give --stockfish another path")
    if match[2] and (int(match[2]), int(match[3] or 0)) < _SCALE_VERSION:
        raise EngineError(f"{match[1]} scores on an old scale: install Stockfish 15.1 or later")
    return match[1].strip()


def _line_of(report: re.Match[str]) -> Line:
    return Line(report[5], int(report[4]), report[3] == "mate")


def last_report(output: Sequence[str]) -> tuple[int, list[Line]]:
    """Return the depth and lines that a search ended on, even if a score is only a bound.

    A bound is newer than the last finished depth, which flatters the mover and so inflates ASE.
    """
    report: list[re.Match[str]] = []
    for match in filter(None, map(_INFO.match, reversed(output))):
        report.insert(0, match)
        if match[2] == "1":
            return int(match[1]), [_line_of(each) for each in report]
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
        variant = f"setoption name UCI_Chess960 value {str(chess960).lower()}"
        terse = "setoption name UCI_ShowWDL value false"  # the library turns it on
        self._ask(f"{variant}\n{terse}\nucinewgame\nisready\n", b"readyok", TIMEOUT_SECONDS)

    def show_lines(self, lines: int) -> None:
        """Set how many of the best lines the following searches report."""
        self._ask(f"setoption name MultiPV value {lines}\nisready\n", b"readyok", TIMEOUT_SECONDS)

    def search(self, position: str, nodes: int, only_move: str | None = None) -> list[Line]:
        """Return the best lines in a position, which is written as for UCI's `position`."""
        return last_report(self._search(position, nodes, only_move))[1]

    def best_by_depth(self, position: str, nodes: int) -> list[Line]:
        """Return the best line at each depth that a search reaches, the deepest last."""
        reports = filter(None, map(_INFO.match, self._search(position, nodes)))
        by_depth = {report[1]: _line_of(report) for report in reports if report[2] == "1"}
        return list(by_depth.values())

    def _search(self, position: str, nodes: int, only_move: str | None = None) -> list[str]:
        seconds = TIMEOUT_SECONDS + nodes / _SLOWEST_NODES_A_SECOND
        among = f" searchmoves {only_move}" if only_move else ""
        output = self._ask(f"position {position}\ngo nodes {nodes}{among}\n", b"bestmove", seconds)
        depth, lines = last_report(output)
        if depth < 2:  # a first pass that runs out of nodes reports a score of 0
            output = self._ask(f"go depth 2{among}\n", b"bestmove", seconds)
            depth, lines = last_report(output)
        if not lines:
            raise EngineError("Stockfish gave no score")
        return output

    def _ask(self, commands: str, last_word: bytes, seconds: float) -> list[str]:
        process, output = self._stockfish, b""
        assert process.stdin and process.stdout
        with contextlib.suppress(BrokenPipeError):
            os.write(process.stdin.fileno(), commands.encode())
        while not (output.endswith(b"\n") and last_word in output[-64:]):
            self._wait_for_output(seconds)
            if not (more := os.read(process.stdout.fileno(), 1 << 16)):
                raise EngineError(f"Stockfish stopped with status {process.wait()}")
            output += more
        return output.decode("latin-1").splitlines()

    def _wait_for_output(self, seconds: float) -> None:
        """Raise EngineError if the engine has hung, but not if a busy machine only slows it.

        A silent engine has hung if it uses no CPU time, or if it uses more than `seconds` of it.
        """
        readings: list[float] = []
        while not self._answers.select(seconds / 2):
            readings.append(_cpu_seconds(self._stockfish.pid))
            is_idle = len(readings) > 1 and readings[-1] == readings[-2]
            is_endless = readings[-1] - readings[0] > seconds
            if is_idle or is_endless:
                raise EngineError(f"Stockfish was silent for {len(readings) * seconds / 2:.0f} s")

    def send_quit_command(self) -> None:
        """The library calls this at the end. Its own busy-waits, and fails on a dead process."""
        self.stop()

    def stop(self) -> None:
        """Ask the engine to quit, since Stockfish 18 leaves its network in shared memory if killed.

        One that stays is killed with its children, since the engine's path may be a script.
        """
        if not (process := getattr(self, "_stockfish", None)) or process.stdin.closed:
            return
        with contextlib.suppress(BrokenPipeError), process:  # closes its pipes, and waits
            with contextlib.suppress(BrokenPipeError, subprocess.TimeoutExpired):
                os.write(process.stdin.fileno(), b"quit\n")
                process.wait(_SECONDS_TO_QUIT)
            if process.poll() is None:
                with contextlib.suppress(psutil.Error):
                    for child in psutil.Process(process.pid).children(recursive=True):
                        child.kill()
                process.kill()
