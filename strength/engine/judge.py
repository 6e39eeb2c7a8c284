"""The judge: Stockfish's search of the positions in which one player had a real choice.

Each position is searched from an empty hash table and with a budget of nodes. So its result is the
same on any machine, and owes nothing to the move that was played there.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from plyscore.games.schema import COLOURS
from plyscore.strength.engine.analysis import uci_position
from plyscore.strength.engine.process import Engine, EngineError, Line

JUDGE_NODES = (5_000, 25_000, 100_000)  # for one position, at each depth that the sweep uses
PREPARED_PLIES = 20  # honest players know so much of an opening by heart
# The scores at which a move is judged, in centipawns. They reach further up than down, because an
# engine is soon far ahead of a weak opponent, and would otherwise leave few moves to judge.
_LOWEST_SCORE = -400
_HIGHEST_SCORE = 1_000
SHORT_LINES = 3
_SHORT_NODES = 2_000
_SHORT_SEARCH_MARGIN = 120  # centipawns by which a short search may be wrong
_SHARE_FOR_THE_MOVE_PLAYED = 0.3
LARGEST_SCORE = 3_000  # centipawns. A mate is stored as this too.


class Search(NamedTuple):
    """What the judge found in one position. Scores are the mover's, in centipawns."""

    ply: int  # from 0
    best_move: str
    best_score: int
    played_score: int
    agreement: float  # the share of the depths that chose the best move
    last_change: float  # the last depth that chose another, as a share of the deepest
    short_moves: list[str]  # the first choices of a short search
    short_scores: list[int]


SEARCHES = pa.field(
    "searches",
    pa.list_(
        pa.struct(
            [
                ("ply", pa.int16()),
                ("best_move", pa.string()),
                ("best_score", pa.int16()),
                ("played_score", pa.int16()),
                ("agreement", pa.float32()),
                ("last_change", pa.float32()),
                ("short_moves", pa.list_(pa.string())),
                ("short_scores", pa.list_(pa.int16())),
            ]
        )
    ),
)


def _centipawns(line: Line) -> int:
    return int(min(max(line.centipawns, -LARGEST_SCORE), LARGEST_SCORE))


def _target(move: str) -> str:
    return move[2:4]


def _is_decided(line: Line, margin: int = 0) -> bool:
    return not _LOWEST_SCORE - margin <= line.centipawns <= _HIGHEST_SCORE + margin


def _is_real_choice(short_lines: Sequence[Line], last_move: str) -> bool:
    """A position is no choice if it is forced, decided, or only asks for a plain recapture."""
    is_forced = len(short_lines) == 1
    is_decided = _is_decided(short_lines[0], _SHORT_SEARCH_MARGIN)
    takes_last_mover = _target(short_lines[0].move) == _target(last_move)
    return not (is_forced or is_decided or takes_last_mover)


def search_move(engine: Engine, earlier: Sequence[str], played: str, nodes: int) -> Search | None:
    """Judge the move that followed the `earlier` ones. Return None if it was no real choice."""
    position = uci_position(None, earlier)
    engine.new_game(chess960=False)
    engine.show_lines(SHORT_LINES)
    short_lines = engine.search(position, _SHORT_NODES)
    if not _is_real_choice(short_lines, earlier[-1]):
        return None

    engine.show_lines(1)
    by_depth = engine.best_by_depth(position, nodes)
    best = by_depth[-1]
    if _is_decided(best):
        return None
    played_line = best
    if played != best.move:
        played_line = engine.search(position, int(_SHARE_FOR_THE_MOVE_PLAYED * nodes), played)[0]

    other_choices = [depth for depth, line in enumerate(by_depth, 1) if line.move != best.move]
    return Search(
        ply=len(earlier),
        best_move=best.move,
        best_score=_centipawns(best),
        played_score=_centipawns(played_line),
        agreement=1 - len(other_choices) / len(by_depth),
        last_change=max(other_choices, default=0) / len(by_depth),
        short_moves=[line.move for line in short_lines],
        short_scores=[_centipawns(line) for line in short_lines],
    )


def search_side(engine: Engine, moves: Sequence[str], colour: str, nodes: int) -> list[Search]:
    """Judge one player's moves after the opening, in a game from the usual start position."""
    plies = range(PREPARED_PLIES + COLOURS.index(colour), len(moves), 2)
    searches = (search_move(engine, moves[:ply], moves[ply], nodes) for ply in plies)
    return [search for search in searches if search]


class Judge:
    """A stage that adds SEARCHES to rows with a game's `moves` and a `colour`.

    A side on which the engine fails twice gets null.
    """

    def __init__(self, path: str, nodes: int) -> None:
        self._path = path
        self._nodes = nodes
        self._engine = Engine(path, 1)

    def __call__(self, sides: pa.Table) -> pa.Table:
        found = [self._searches(**side) for side in sides.select(["moves", "colour"]).to_pylist()]
        return sides.append_column(SEARCHES, pa.array(found, SEARCHES.type))

    def _searches(self, moves: list[str], colour: str) -> list[dict[str, Any]] | None:
        for _ in range(2):
            try:
                searches = search_side(self._engine, moves, colour, self._nodes)
            except EngineError:
                self._engine.stop()
                self._engine = Engine(self._path, 1)
            else:
                return [search._asdict() for search in searches]
        self._engine.search("startpos", _SHORT_NODES)  # this raises if the engine itself is broken
        return None
