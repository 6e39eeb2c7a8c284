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
from plyscore.strength.engine.winning_chances import CLAMP, win_percent

DEEP_ENOUGH = 150_000  # nodes; a search with fewer never marks or quotes a move
_WORTH_CONFIRMING = 4.5  # points of winning chances
_CONFIRMING_ROUNDS = 2  # a deeper score can cast doubt on the move beside it


class _Pass(NamedTuple):
    """How one pass through a game spends its nodes."""

    game_nodes: int
    least_nodes: int  # for one position
    most_nodes: int
    longest_run: int  # the neighbouring positions that one engine searches on one hash table

    def nodes_for_each(self, positions: int) -> int:
        even_share = self.game_nodes // max(positions, 1)
        return round(min(max(even_share, self.least_nodes), self.most_nodes), -3)


_FIRST_PASS = _Pass(3_000_000, least_nodes=15_000, most_nodes=100_000, longest_run=8)
_SECOND_PASS = _Pass(5_000_000, least_nodes=DEEP_ENOUGH, most_nodes=500_000, longest_run=4)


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


def scores_of_moves(lines: Sequence[Line | None]) -> tuple[Array, Array]:
    """Return the mover's score before and after each move, given each position's best line.

    A mate is infinite, and a missing score is NaN.
    """
    scores = np.array([line.centipawns if line else np.nan for line in lines], float)
    return scores[:-1], -scores[1:]


def chances_lost(lines: Sequence[Line | None], clamp: float = CLAMP) -> Array:
    """Return the points of winning chances that each move lost, or NaN without a score."""
    before, after = scores_of_moves(lines)
    return win_percent(before, clamp) - win_percent(after, clamp)


def _runs(positions: Iterable[int], longest: int) -> list[list[int]]:
    """Divide positions into runs of neighbours, the longest first so that cores finish together."""
    runs = list[list[int]]()
    for position in sorted(positions):
        continues_run = bool(runs) and runs[-1][-1] == position - 1
        if continues_run and len(runs[-1]) < longest:
            runs[-1].append(position)
        else:
            runs.append([position])
    return sorted(runs, key=len, reverse=True)


def _line_starting_with(move: str, after: Line) -> Line:
    """Return the line that starts with `move`, given the opponent's best line after it."""
    mover_mates = after.is_mate and after.score <= 0
    if mover_mates:
        return Line(move, -after.score + 1, is_mate=True)  # this move is one more to the mate
    return Line(move, -after.score, after.is_mate)


def _correct_with_hindsight(
    lines: list[Line], moves: Sequence[str], confirmed: Sequence[bool]
) -> None:
    """Correct each position whose played move proved to be at least as good as the engine's."""
    for ply in reversed(np.flatnonzero(confirmed).tolist()):
        played = _line_starting_with(moves[ply], lines[ply + 1])
        if played.move == lines[ply].move or played.centipawns > lines[ply].centipawns:
            lines[ply] = played


def _doubtful_positions(lines: Sequence[Line]) -> set[int]:
    """Return the positions before and after each move that changes the score."""
    plies = np.flatnonzero(np.abs(chances_lost(lines)) >= _WORTH_CONFIRMING).tolist()
    return {*plies, *(ply + 1 for ply in plies)}


class Reviewer(contextlib.ExitStack):
    """Runs a Stockfish on each of some cores, until the `with` block ends."""

    def __init__(self, path: str, cores: int) -> None:
        super().__init__()
        self._path = path
        self._of_this_thread = threading.local()
        self._threads = self.enter_context(ThreadPool(cores))

    def _new_game(self, game: Played) -> Engine:
        if not hasattr(self._of_this_thread, "engine"):
            self._of_this_thread.engine = Engine(self._path, 1)
            self.callback(self._of_this_thread.engine.stop)
        self._of_this_thread.engine.new_game(game.is_chess960)
        return self._of_this_thread.engine

    def _search(self, game: Played, run: list[int], nodes: int, is_thrifty: bool) -> list[Line]:
        """Search a run of positions backwards, so that the engine knows what came of each move.

        A thrifty search gives fewer nodes to decided positions and to forced moves.
        """
        engine = self._new_game(game)
        lines = list[Line]()
        for ply in reversed(run):
            board = game.board(ply)
            position = uci_position(game.start_fen, game.moves[:ply])
            legal_moves = board.legal_moves.count()
            if not legal_moves:
                lines.append(Line("", 0, is_mate=board.is_check()))
            elif is_thrifty:
                lead = abs(lines[-1].centipawns) if lines else 0
                lines += search_position(engine, Budget(nodes), position, lead, legal_moves == 1)
            else:
                lines += engine.search(position, nodes)
        return lines[::-1]

    def _best_lines(
        self, game: Played, runs: list[list[int]], nodes: int, is_thrifty: bool = False
    ) -> dict[int, Line]:
        """Return the best line in each position of the runs."""
        tasks = [(game, run, nodes, is_thrifty) for run in runs]
        found = self._threads.starmap(self._search, tasks, chunksize=1)
        return dict(zip(itertools.chain(*runs), itertools.chain(*found), strict=True))

    def review(self, game: Played, least_nodes: int = 0) -> Review:
        """Search every position, and then more deeply around each move that changes the score."""
        positions = range(len(game.moves) + 1)
        nodes = max(_FIRST_PASS.nodes_for_each(len(positions)), least_nodes)
        runs = _runs(positions, _FIRST_PASS.longest_run)
        shallow = self._best_lines(game, runs, nodes, is_thrifty=True)
        lines = [shallow[position] for position in positions]

        deep_nodes = _SECOND_PASS.nodes_for_each(len(_doubtful_positions(lines)))
        deep_nodes = max(deep_nodes, 2 * nodes)
        deep = dict[int, Line]()
        for _ in range(_CONFIRMING_ROUNDS):
            runs = _runs(_doubtful_positions(lines) - deep.keys(), _SECOND_PASS.longest_run)
            deep |= self._best_lines(game, runs, deep_nodes)
            lines = [deep.get(position, shallow[position]) for position in positions]

        confirmed = [ply in deep and ply + 1 in deep for ply in range(len(game.moves))]
        _correct_with_hindsight(lines, game.moves, confirmed)
        return Review(lines, confirmed, nodes, deep_nodes)

    def are_first_choices(self, moves: Sequence[tuple[Played, int]]) -> list[bool]:
        """Return whether a deep search chooses each move, which is given as a game and a ply."""
        tasks = [(game, [ply], DEEP_ENOUGH, False) for game, ply in moves]
        found = self._threads.starmap(self._search, tasks, chunksize=1)
        played = [game.moves[ply] for game, ply in moves]
        return [line.move == move for (line,), move in zip(found, played, strict=True)]
