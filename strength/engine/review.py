"""Searching single games deeply enough to mark or quote their moves.

Every search has a budget of nodes and starts from an empty hash table, so the result is the same
on any number of cores.
"""

import contextlib
import itertools
import threading
from collections.abc import Iterable, Sequence
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple, Self

import chess
import numpy as np

from plyscore.games.jit import Array
from plyscore.strength.engine.analysis import search_position, uci_position
from plyscore.strength.engine.budgets import Budget
from plyscore.strength.engine.process import Engine, Line
from plyscore.strength.quality.accuracy import win_percent

DEEP_ENOUGH = 150_000  # nodes; a search with fewer never marks or quotes a move
# For each pass: the nodes for a whole game, and the least and most for one position.
_FIRST_PASS, _SECOND_PASS = (3_000_000, 15_000, 100_000), (5_000_000, DEEP_ENOUGH, 500_000)
_WORTH_CONFIRMING = 4.5  # points of winning chances
_POSITIONS_AT_ONCE, _DEEP_POSITIONS_AT_ONCE, _ROUNDS = 8, 4, 2


class Played(NamedTuple):
    """A game's moves, in UCI."""

    moves: list[str]
    start_fen: str | None
    is_chess960: bool

    @classmethod
    def of(cls, game: dict[str, Any]) -> Self:
        return cls(game["moves"], game["start_fen"], "chess960" in game["flags"])

    def board(self, plies: int = 0) -> chess.Board:
        """Return the position after so many plies."""
        board = chess.Board(self.start_fen or chess.STARTING_FEN, chess960=self.is_chess960)
        for move in self.moves[:plies]:
            board.push_uci(move)
        return board


class Review(NamedTuple):
    """The best line in each position of a game, with the mover's score."""

    lines: list[Line]
    confirmed: list[bool]  # for each move, whether the positions on both sides had `deep_nodes`
    nodes: int
    deep_nodes: int


def _nodes_each(limits: tuple[int, int, int], positions: int) -> int:
    total, least, most = limits
    return round(min(max(total // max(positions, 1), least), most), -3)


def chances_lost(lines: Sequence[Line | None]) -> Array:
    """Return the points of winning chances that each move lost, or NaN without a score."""
    chances = win_percent(np.array([line.centipawns if line else np.nan for line in lines]))
    return chances[:-1] + chances[1:] - 100


def _runs(positions: Iterable[int], longest: int) -> list[list[int]]:
    """Divide positions into runs of neighbours, the longest first so that cores finish together."""
    runs = list[list[int]]()
    for position in sorted(positions):
        if not runs or runs[-1][-1] != position - 1 or len(runs[-1]) == longest:
            runs.append([])
        runs[-1].append(position)
    return sorted(runs, key=len, reverse=True)


def _before(after: Line, move: str) -> Line:
    """Return the line that starts with `move`, given the best line after it."""
    return Line(move, -after.score + (after.is_mate and after.score <= 0), after.is_mate)


def _with_hindsight(lines: list[Line], moves: Sequence[str], confirmed: Sequence[bool]) -> None:
    """Correct each position whose played move proved to be at least as good as the engine's."""
    for ply in reversed(np.flatnonzero(confirmed).tolist()):
        played = _before(lines[ply + 1], moves[ply])
        if played.move == lines[ply].move or played.centipawns > lines[ply].centipawns:
            lines[ply] = played


class Reviewer(contextlib.ExitStack):
    """Runs a Stockfish on each of some cores, until the `with` block ends."""

    def __init__(self, path: str, cores: int) -> None:
        super().__init__()
        self._path, self._of_this_thread = path, threading.local()
        self._threads = self.enter_context(ThreadPool(cores))

    def _new_game(self, game: Played) -> Engine:
        if not hasattr(self._of_this_thread, "engine"):
            self._of_this_thread.engine = Engine(self._path, 1)
            self.callback(self._of_this_thread.engine.stop)
        self._of_this_thread.engine.new_game(game.is_chess960)
        return self._of_this_thread.engine

    def _search(self, game: Played, run: list[int], nodes: int, is_thrifty: bool) -> list[Line]:
        """Search backwards, so that the engine knows what came of each move."""
        engine, lines = self._new_game(game), list[Line]()
        for ply in reversed(run):
            board = game.board(ply)
            position = uci_position(game.start_fen, game.moves[:ply])
            if not (choices := board.legal_moves.count()):
                lines.append(Line("", 0, board.is_check()))
            elif is_thrifty:
                lead = abs(lines[-1].centipawns) if lines else 0
                lines += search_position(engine, Budget(nodes), position, lead, choices == 1)
            else:
                lines += engine.search(position, nodes)
        return lines[::-1]

    def _searched(
        self, game: Played, runs: list[list[int]], nodes: int, is_thrifty: bool = False
    ) -> dict[int, Line]:
        tasks = [(game, run, nodes, is_thrifty) for run in runs]
        found = self._threads.starmap(self._search, tasks, 1)
        return dict(zip(itertools.chain(*runs), itertools.chain(*found), strict=True))

    def review(self, game: Played, least_nodes: int = 0) -> Review:
        """Search every position, and then more deeply around each move that changes the score."""
        positions = range(len(game.moves) + 1)
        nodes = max(_nodes_each(_FIRST_PASS, len(positions)), least_nodes)
        first = self._searched(game, _runs(positions, _POSITIONS_AT_ONCE), nodes, is_thrifty=True)
        deep, deep_nodes = dict[int, Line](), 0
        for _ in range(_ROUNDS):  # a deeper score can cast doubt on the move beside it
            drops = chances_lost([deep.get(at, first[at]) for at in positions])
            doubtful = np.flatnonzero(np.abs(drops) >= _WORTH_CONFIRMING)
            new = {*doubtful.tolist(), *(doubtful + 1).tolist()} - deep.keys()
            deep_nodes = deep_nodes or max(_nodes_each(_SECOND_PASS, len(new)), 2 * nodes)
            deep |= self._searched(game, _runs(new, _DEEP_POSITIONS_AT_ONCE), deep_nodes)
        lines = [deep.get(at, first[at]) for at in positions]
        confirmed = [ply in deep and ply + 1 in deep for ply in positions[:-1]]
        _with_hindsight(lines, game.moves, confirmed)
        return Review(lines, confirmed, nodes, deep_nodes)

    def are_first_choices(self, moves: Sequence[tuple[Played, int]]) -> list[bool]:
        """Return whether a deep search chooses each move, which is given as a game and a ply."""
        tasks = [(game, [ply], DEEP_ENOUGH, False) for game, ply in moves]
        found = self._threads.starmap(self._search, tasks, 1)
        return [
            line.move == game.moves[ply] for (game, ply), (line,) in zip(moves, found, strict=True)
        ]
