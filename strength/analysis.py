"""Every position of every game gets a score, from Stockfish or from the game's own comments."""

from typing import Any

import numpy as np
import pyarrow as pa

from games.board import TURN
from games.columns import any_known, lists, mask_of, numbers, per_ply, with_columns
from games.faults import Fault
from games.rejections import reject
from games.replay import CHECKMATE, STALEMATE, Replay, has_flag
from strength.budgets import Budget
from strength.engine import Engine, EngineError, Line
from strength.schema import EVALUATION_COLUMNS

START_EVAL = 15  # for the usual start position, as pawnbook and Lichess take it
_ENDINGS = {CHECKMATE: Line("", 0, True), STALEMATE: Line("", 0, False)}


def _scores(lines: list[Line], mates: bool) -> list[int | None]:
    return [line.score if line.is_mate == mates else None for line in lines]


def _row(positions: list[list[Line]], usual_start: bool, budget: Budget) -> dict[str, Any]:
    best = [lines[0] for lines in positions]
    evals, mates = _scores(best, False), _scores(best, True)
    row: dict[str, Any] = {
        "engine_nodes": budget.nodes,
        "start_eval": START_EVAL if usual_start else evals[0],
        "start_mate": mates[0],
        "evals": evals[1:],
        "mates": mates[1:],
        "best_moves": [line.move for line in best[:-1]],
    }
    if budget.lines > 1:
        row["line_moves"] = [[line.move for line in lines] for lines in positions[:-1]]
        row["line_evals"] = [_scores(lines, False) for lines in positions[:-1]]
        row["line_mates"] = [_scores(lines, True) for lines in positions[:-1]]
    return row


class Analyser:
    """Adds EVALUATION_COLUMNS with one long-lived Stockfish. A game that kills it is rejected."""

    def __init__(self, path: str, budget: Budget) -> None:
        self._path, self._budget = path, budget
        self._engine = Engine(path, budget)

    def __call__(self, games: pa.Table) -> pa.Table:
        replay = Replay.of(games)
        freedom = np.split(replay.freedom(), np.cumsum(replay.plies + 1)[:-1])
        records = games.select(["moves", "start_fen"]).to_pylist()
        chess960 = has_flag(games, "chess960").tolist()
        rows: list[dict[str, Any]] = [{} for _ in records]
        faults = {}
        for game in np.flatnonzero(replay.plies).tolist():
            ending, turn = _ENDINGS.get(freedom[game][-1]), int(replay.starts[game, TURN])
            for _ in range(2):
                try:
                    self._engine.new_game(chess960[game])
                    rows[game] = self._analyse(turn, ending, **records[game])
                    break
                except EngineError as error:
                    fault = Fault("engine_failed", f"{error}, twice")
                    self._engine = Engine(self._path, self._budget)
            else:
                faults[game] = fault
        return reject(with_columns(games, pa.Table.from_pylist(rows, EVALUATION_COLUMNS)), faults)

    def _analyse(
        self, turn: int, ending: Line | None, moves: list[str], start_fen: str | None
    ) -> dict[str, Any]:
        # The engine gets the moves and not only the position, so that it sees repetitions.
        start = f"fen {start_fen}" if start_fen else "startpos"
        positions = []
        for ply in range(len(moves) + (ending is None)):
            lines = self._engine.search(" ".join([start, "moves", *moves[:ply]]))
            sign = -1 if (turn + ply) % 2 else 1
            positions.append([line._replace(score=sign * line.score) for line in lines])
        positions += [[ending]] if ending else []
        return _row(positions, start_fen is None, self._budget)


def use_embedded(games: pa.Table) -> pa.Table:
    """Adds EVALUATION_COLUMNS from %eval comments. They are null for a game with none."""
    replay = Replay.of(games)
    evals, mates = (per_ply(games[f"embedded_{name}"], replay.plies) for name in ("evals", "mates"))
    known = any_known(np.fmax(evals, mates), replay.offsets)
    # Sites write no score after the move that ends a game.
    last_plies = replay.offsets[1:][known] - 1
    endings = replay.freedom()[np.cumsum(replay.plies + 1) - 1][known]
    mated, stalemated = last_plies[endings == CHECKMATE], last_plies[endings == STALEMATE]
    evals[mated], mates[mated], evals[stalemated], mates[stalemated] = np.nan, 0, 0, np.nan
    start = np.where(known & mask_of(games["start_fen"].is_null()), START_EVAL, np.nan)
    columns = {
        "start_eval": numbers(start, pa.int16()),
        "evals": lists(numbers(evals, pa.int16()), replay.offsets, known),
        "mates": lists(numbers(mates, pa.int16()), replay.offsets, known),
    }
    return with_columns(games, columns, EVALUATION_COLUMNS)
