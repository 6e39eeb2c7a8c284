"""Rows of a puzzle file become a table of games, by way of the one move reader."""

import re

import pyarrow as pa

from games.columns import with_columns
from games.entries import Entry
from games.faults import Fault
from games.parse import parse_games

MOST_PUZZLE_PLIES = 64
_FEN = re.compile(r"[\w/ -]{15,100}", re.ASCII)
_UCI = re.compile(r"([a-h][1-8]){2}[qrbn]?")


def _fault(fen: str, moves: list[str]) -> Fault | None:
    if not _FEN.fullmatch(fen):
        return Fault("bad_position", f"{fen[:100]!r} is not a FEN")
    if unknown := [move for move in moves if not _UCI.fullmatch(move)]:
        return Fault("unknown_move", f"{unknown[0][:20]!r} is not a UCI move")
    if not 2 <= len(moves) <= MOST_PUZZLE_PLIES or len(moves) % 2:
        wanted = f"a move that sets it up, then a solution, in at most {MOST_PUZZLE_PLIES} plies"
        return Fault("bad_record", f"{len(moves)} plies: a puzzle has an even number, {wanted}")
    return None


def _entry(fen: str | None, line: str | None) -> Entry:
    fen, moves = " ".join((fen or "").split()), (line or "").lower().split()
    fault = _fault(fen, moves)
    return Entry(b"*" if fault else f'[FEN "{fen}"]\n\n{" ".join(moves)} *'.encode(), fault)


def parse_puzzles(rows: pa.Table) -> pa.Table:
    """`rows` has `fen` and `line`. It gains the moves, or a `reason` and `detail`."""
    games = parse_games(list(map(_entry, rows["fen"].to_pylist(), rows["line"].to_pylist())))
    return with_columns(
        rows, games.select(["start_fen", "moves", "plies", "flags", "reason", "detail"])
    )
