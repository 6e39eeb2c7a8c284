"""Scoring every position of a game, with Stockfish or from the game's %eval comments."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games.board.replay import CHECKMATE, FORCED, STALEMATE, Replay, has_flag
from plyscore.games.board.rules import TURN, WHITE
from plyscore.games.columns import any_known, lists, mask_of, numbers, per_ply, with_columns
from plyscore.games.faults import Fault
from plyscore.games.rejections import reject
from plyscore.strength.engine.budgets import DECIDED_LEAD, LEAST_NODES, Budget
from plyscore.strength.engine.openings import TABLE_NODES, known_opening
from plyscore.strength.engine.process import Engine, EngineError, Line
from plyscore.strength.engine.reconciling import reconciled
from plyscore.strength.schema import EVALUATION_COLUMNS

START_EVAL = 15  # centipawns for the usual start position, as pawnbook and Lichess take it
_LINE_WITHOUT_MOVES = {
    CHECKMATE: Line(move="", score=0, is_mate=True),
    STALEMATE: Line(move="", score=0, is_mate=False),
}


class _Game(NamedTuple):
    """What a search needs to know about one game."""

    moves: list[str]
    start_fen: str | None
    is_chess960: bool
    first_mover: int  # WHITE or BLACK
    states: list[int]  # CHECKMATE, STALEMATE, FORCED or FREE, for each position

    def from_whites_side(self, line: Line, ply: int) -> Line:
        """Convert a line of the position before `ply` from the mover's score to White's."""
        mover = (self.first_mover + ply) % 2
        return line if mover == WHITE else line._replace(score=-line.score)


def _games_of(games: pa.Table) -> list[_Game]:
    replay = Replay.of(games)
    is_chess960 = has_flag(games, "chess960").tolist()
    first_movers = replay.starts[:, TURN].tolist()
    states = np.split(replay.position_states, replay.last_positions[:-1] + 1)
    return [
        _Game(
            row["moves"], row["start_fen"], is_chess960[at], first_movers[at], states[at].tolist()
        )
        for at, row in enumerate(games.select(["moves", "start_fen"]).to_pylist())
    ]


def uci_position(start_fen: str | None, moves: Sequence[str]) -> str:
    """Return the argument of UCI's `position` command.

    It has the moves and not only the position, so that the engine sees repetitions.
    """
    start = f"fen {start_fen}" if start_fen else "startpos"
    return " ".join([start, "moves", *moves])


def search_position(
    engine: Engine, budget: Budget, position: str, lead: float, is_forced: bool
) -> list[Line]:
    """Search one position. `lead` is the absolute score of the position before it.

    A game that seemed decided gets few nodes, and a second search if it proves not to be.
    """
    lines = engine.search(position, budget.nodes_for(lead, is_forced))
    new_lead = abs(lines[0].centipawns)
    is_open_again = lead >= DECIDED_LEAD and new_lead < DECIDED_LEAD
    if is_open_again and not is_forced:
        return engine.search(position, budget.nodes_for(new_lead))
    return lines


def _search_game(
    engine: Engine, budget: Budget, game: _Game, opening: list[Line]
) -> list[list[Line]]:
    """Return the lines of each position, best first, with the mover's scores.

    `opening` has the best lines of the first positions, which are not searched. The search goes
    forwards through the game, which keeps the hash table useful.
    """
    engine.new_game(game.is_chess960)
    lines_by_ply = [[line] for line in opening]
    for ply in range(len(opening), len(game.states)):
        state = game.states[ply]
        if state in _LINE_WITHOUT_MOVES:
            lines_by_ply.append([_LINE_WITHOUT_MOVES[state]])
            continue
        lead = abs(lines_by_ply[ply - 1][0].centipawns) if ply else 0
        position = uci_position(game.start_fen, game.moves[:ply])
        lines_by_ply.append(search_position(engine, budget, position, lead, state == FORCED))
    return lines_by_ply


def _evals(lines: list[Line]) -> list[int | None]:
    return [None if line.is_mate else line.score for line in lines]


def _mates(lines: list[Line]) -> list[int | None]:
    return [line.score if line.is_mate else None for line in lines]


def _columns_of_lines(game: _Game, lines_by_ply: list[list[Line]]) -> dict[str, Any]:
    """Return the columns that hold all the engine's choices before each move."""
    choices = [
        [game.from_whites_side(line, ply) for line in lines_by_ply[ply]]
        for ply in range(len(game.moves))
    ]
    return {
        "line_moves": [[line.move for line in lines] for lines in choices],
        "line_evals": [_evals(lines) for lines in choices],
        "line_mates": [_mates(lines) for lines in choices],
    }


def _analyse_game(engine: Engine, budget: Budget, game: _Game) -> dict[str, Any]:
    """Return one game's row of EVALUATION_COLUMNS, in which scores are White's."""
    uses_table = not game.start_fen and budget.lines == 1 and budget.nodes <= TABLE_NODES
    opening = known_opening(game.moves) if uses_table else []
    lines_by_ply = _search_game(engine, budget, game, opening)

    raw = [lines[0] for lines in lines_by_ply]
    best = reconciled(raw, game.moves, settled=len(opening))
    raw = [game.from_whites_side(line, ply) for ply, line in enumerate(raw)]
    best = [game.from_whites_side(line, ply) for ply, line in enumerate(best)]

    start_eval, *evals = _evals(best)
    start_mate, *mates = _mates(best)
    row: dict[str, Any] = {
        "engine_nodes": budget.nodes,
        "start_eval": start_eval if game.start_fen else START_EVAL,
        "start_mate": start_mate,
        "evals": evals,
        "mates": mates,
        "raw_evals": _evals(raw[1:]),
        "best_moves": [line.move for line in best[:-1]],
    }
    if budget.lines > 1:
        row |= _columns_of_lines(game, lines_by_ply)
    return row


class Analyser:
    """A stage that adds EVALUATION_COLUMNS, using one long-lived Stockfish.

    A game on which the engine fails twice is rejected.
    """

    def __init__(self, path: str, budget: Budget) -> None:
        self._path = path
        self._budget = budget
        self._engine = Engine(path, budget.lines)

    def __call__(self, games: pa.Table) -> pa.Table:
        rows: list[dict[str, Any]] = []
        faults = {}
        for index, game in enumerate(_games_of(games)):
            try:
                rows.append(self._analyse_with_a_retry(game) if game.moves else {})
            except EngineError as error:
                self._restart()
                # This raises if it is the engine that is broken, whatever the game.
                self._engine.search("startpos", LEAST_NODES)
                rows.append({})
                faults[index] = Fault("engine_failed", f"{error}, twice")
        evaluations = pa.Table.from_pylist(rows, EVALUATION_COLUMNS)
        return reject(with_columns(games, evaluations), faults)

    def _analyse_with_a_retry(self, game: _Game) -> dict[str, Any]:
        try:
            return _analyse_game(self._engine, self._budget, game)
        except EngineError:
            self._restart()
            return _analyse_game(self._engine, self._budget, game)

    def _restart(self) -> None:
        self._engine.stop()
        self._engine = Engine(self._path, self._budget.lines)


def use_embedded(games: pa.Table, replay: Replay | None = None) -> pa.Table:
    """Return the games with EVALUATION_COLUMNS from their %eval comments, or null if none."""
    replay = replay or Replay.of(games)
    evals = per_ply(games["embedded_evals"], replay.plies)
    mates = per_ply(games["embedded_mates"], replay.plies)
    evals_or_mates = np.fmax(evals, mates)  # This is NaN only where both are.
    has_scores = any_known(evals_or_mates, replay.offsets)

    # Sites write no score after the move that ends a game, so it is filled in.
    last_plies = replay.offsets[1:][has_scores] - 1
    last_states = replay.position_states[replay.last_positions][has_scores]
    checkmates = last_plies[last_states == CHECKMATE]
    evals[checkmates] = np.nan
    mates[checkmates] = 0
    stalemates = last_plies[last_states == STALEMATE]
    evals[stalemates] = 0
    mates[stalemates] = np.nan

    has_usual_start = mask_of(games["start_fen"].is_null())
    start_evals = np.where(has_scores & has_usual_start, START_EVAL, np.nan)
    columns = {
        "start_eval": numbers(start_evals, pa.int16()),
        "evals": lists(numbers(evals, pa.int16()), replay.offsets, has_scores),
        "mates": lists(numbers(mates, pa.int16()), replay.offsets, has_scores),
    }
    return with_columns(games, columns, EVALUATION_COLUMNS)
