"""Scoring every position of a game, with Stockfish or from the game's %eval comments.

Short searches are noisy, so the scores of neighbouring positions are also reconciled here.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from plyscore.games.board.replay import CHECKMATE, FORCED, STALEMATE, Replay, has_flag
from plyscore.games.board.rules import TURN
from plyscore.games.columns import any_known, lists, mask_of, numbers, per_ply, with_columns
from plyscore.games.faults import Fault
from plyscore.games.jit import Array
from plyscore.games.rejections import reject
from plyscore.strength.engine.budgets import DECIDED_LEAD, LEAST_NODES, Budget
from plyscore.strength.engine.openings import TABLE_NODES, known_opening
from plyscore.strength.engine.process import Engine, EngineError, Line
from plyscore.strength.schema import EVALUATION_COLUMNS

# The shares of a false loss and of a false gain that are taken out of each of the two scores.
_TO_THE_LATER, _TO_THE_EARLIER = (0.25, 0.25), (0.6, 0.85)
_LARGEST, _UNIT = 1500, 300  # centipawns


def _compressed(line: Line) -> float:
    """Return the score on an asinh scale, since the engine's errors grow with the score."""
    return math.asinh(min(max(line.centipawns, -_LARGEST), _LARGEST) / _UNIT)


def reconciled(best: Sequence[Line], played: Sequence[str], settled: int = 0) -> list[Line]:
    """Return the best lines, with the scores of neighbouring positions made more consistent.

    The engine's own move should lose nothing, and no move can gain. Scores are the mover's. The
    first `settled` scores stay as they are, and so do mates and final positions.
    """
    first = [_compressed(line) for line in best]
    scores, plies = first.copy(), range(len(played))
    is_open = [
        at >= settled and bool(line.move) and not line.is_mate for at, line in enumerate(best)
    ]
    for step, shares, order in ((1, _TO_THE_LATER, plies), (0, _TO_THE_EARLIER, plies[::-1])):
        for ply in order:
            loss = scores[ply] + scores[ply + 1]
            if is_open[ply + step] and (loss < 0 or played[ply] == best[ply].move):
                scores[ply + step] -= shares[loss < 0] * loss
    return [
        line._replace(score=line.score + round(_UNIT * (math.sinh(new) - math.sinh(old))))
        for line, old, new in zip(best, first, scores, strict=True)
    ]


START_EVAL = 15  # for the usual start position, as pawnbook and Lichess take it
_ENDINGS = {CHECKMATE: Line("", 0, True), STALEMATE: Line("", 0, False)}


def _scores(lines: list[Line], mates: bool) -> list[int | None]:
    return [line.score if line.is_mate == mates else None for line in lines]


def uci_position(start_fen: str | None, moves: Sequence[str]) -> str:
    """The engine gets the moves and not only the position, so that it sees repetitions."""
    return " ".join([f"fen {start_fen} moves" if start_fen else "startpos moves", *moves])


def search_position(
    engine: Engine, budget: Budget, position: str, lead: float, is_forced: bool
) -> list[Line]:
    """Search one position. `lead` is the absolute score of the position before it."""
    lines = engine.search(position, budget.nodes_for(lead, is_forced))
    found = abs(lines[0].centipawns)
    if found < DECIDED_LEAD <= lead and not is_forced:
        return engine.search(position, budget.nodes_for(found))  # it is no longer decided
    return lines


def _search_game(
    engine: Engine, budget: Budget, moves: list[str], start_fen: str | None, states: Array
) -> tuple[list[Line], list[list[Line]]]:
    """Return each position's reconciled best line and its raw lines, with the mover's scores.

    The search goes forwards through the game, which keeps the hash table useful.
    """
    uses_table = not start_fen and budget.lines == 1 and budget.nodes <= TABLE_NODES
    known = known_opening(moves) if uses_table else []
    positions = [[line] for line in known]
    for ply, state in enumerate(states[len(known) :].tolist(), len(known)):
        lead = abs(positions[-1][0].centipawns) if positions else 0
        positions.append(
            [_ENDINGS[state]]
            if state in _ENDINGS
            else search_position(
                engine, budget, uci_position(start_fen, moves[:ply]), lead, state == FORCED
            )
        )
    return reconciled([lines[0] for lines in positions], moves, len(known)), positions


def _for_white(lines: list[Line], mover: int) -> list[Line]:
    return [line._replace(score=-line.score) for line in lines] if mover % 2 else lines


def _row(
    best: list[Line], positions: list[list[Line]], start_fen: str | None, turn: int, budget: Budget
) -> dict[str, Any]:
    best = [_for_white([line], mover)[0] for mover, line in enumerate(best, turn)]
    raw = [_for_white(lines, mover)[0] for mover, lines in enumerate(positions, turn)]
    evals, mates = _scores(best, False), _scores(best, True)
    row: dict[str, Any] = {
        "engine_nodes": budget.nodes,
        "start_eval": evals[0] if start_fen else START_EVAL,
        "start_mate": mates[0],
        "evals": evals[1:],
        "mates": mates[1:],
        "raw_evals": _scores(raw[1:], False),
        "best_moves": [line.move for line in best[:-1]],
    }
    if budget.lines > 1:
        positions = [_for_white(lines, mover) for mover, lines in enumerate(positions[:-1], turn)]
        row["line_moves"] = [[line.move for line in lines] for lines in positions]
        row["line_evals"] = [_scores(lines, False) for lines in positions]
        row["line_mates"] = [_scores(lines, True) for lines in positions]
    return row


class Analyser:
    """A stage that adds EVALUATION_COLUMNS, using one long-lived Stockfish.

    A game on which the engine fails twice is rejected.
    """

    def __init__(self, path: str, budget: Budget) -> None:
        self._path, self._budget = path, budget
        self._engine = Engine(path, budget.lines)

    def __call__(self, games: pa.Table) -> pa.Table:
        replay = Replay.of(games)
        states = np.split(replay.position_states, replay.last_positions[:-1] + 1)
        records = games.select(["moves", "start_fen"]).to_pylist()
        chess960 = has_flag(games, "chess960").tolist()
        rows: list[dict[str, Any]] = [{} for _ in records]
        faults = {}
        for game in np.flatnonzero(replay.plies).tolist():
            record, turn = records[game], int(replay.starts[game, TURN])
            for _ in range(2):
                try:
                    self._engine.new_game(chess960[game])
                    found = _search_game(self._engine, self._budget, **record, states=states[game])
                    rows[game] = _row(*found, record["start_fen"], turn, self._budget)
                    break
                except EngineError as error:
                    fault = Fault("engine_failed", f"{error}, twice")
                    self._restart()
            else:
                self._engine.search("startpos", LEAST_NODES)  # raises if the engine is broken
                faults[game] = fault
        return reject(with_columns(games, pa.Table.from_pylist(rows, EVALUATION_COLUMNS)), faults)

    def _restart(self) -> None:
        self._engine.stop()
        self._engine = Engine(self._path, self._budget.lines)


def use_embedded(games: pa.Table, replay: Replay | None = None) -> pa.Table:
    """Return the games with EVALUATION_COLUMNS from their %eval comments, or null if none."""
    replay = replay or Replay.of(games)
    evals, mates = (per_ply(games[f"embedded_{name}"], replay.plies) for name in ("evals", "mates"))
    known = any_known(np.fmax(evals, mates), replay.offsets)
    # Sites write no score after the move that ends a game.
    last_plies = replay.offsets[1:][known] - 1
    endings = replay.position_states[replay.last_positions][known]
    mated, stalemated = last_plies[endings == CHECKMATE], last_plies[endings == STALEMATE]
    evals[mated], mates[mated], evals[stalemated], mates[stalemated] = np.nan, 0, 0, np.nan
    start = np.where(known & mask_of(games["start_fen"].is_null()), START_EVAL, np.nan)
    columns = {
        "start_eval": numbers(start, pa.int16()),
        "evals": lists(numbers(evals, pa.int16()), replay.offsets, known),
        "mates": lists(numbers(mates, pa.int16()), replay.offsets, known),
    }
    return with_columns(games, columns, EVALUATION_COLUMNS)
