"""Read the main lines of a batch of games, and describe the faults of those that fail."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.fen import Start, read_start
from plyscore.games.board.rules import TURN
from plyscore.games.columns import distinct, string_bytes
from plyscore.games.faults import MAX_PLIES, Fault
from plyscore.games.jit import Array, kernel
from plyscore.games.pgn import mainline
from plyscore.games.pgn.evals import NOTE_FIELDS
from plyscore.games.pgn.mainline import PLY, REPORT_FIELDS, STATUS, WORD_START, WORD_STOP, Scratch
from plyscore.games.pgn.tags import Tags

_FAULTS = {
    mainline.NO_MOVES: Fault("no_moves", "the game has no moves"),
    mainline.ILLEGAL_MOVE: Fault("illegal_move", "{move} is not legal"),
    mainline.AMBIGUOUS_MOVE: Fault("ambiguous_move", "{move} has more than one legal reading"),
    mainline.UNKNOWN_MOVE: Fault("unknown_move", "{move} is not English algebraic notation"),
    mainline.PASSED_MOVE: Fault("null_move", "{move} is a pass, not a move"),
    mainline.MISSING_MOVES: Fault(
        "move_numbers", "the move numbers are out of step from {move} on"
    ),
    mainline.AFTER_RESULT: Fault("after_result", "{move} comes after the result"),
    mainline.OPEN_COMMENT: Fault("unclosed_comment", "a {{ before move {number} is never closed"),
    mainline.OPEN_VARIATION: Fault(
        "unclosed_variation", "a ( before move {number} is never closed"
    ),
    mainline.TOO_LONG: Fault("too_long", f"the game has over {MAX_PLIES} plies"),
}


@dataclass(frozen=True)
class Moves:
    """The moves of a batch of games. A game with a fault has no plies.

    `codes` and `notes` hold the plies of all the games, and `offsets` says where each game starts.
    """

    codes: Array
    notes: Array
    offsets: Array
    starts: Array
    start_fens: pa.Array
    reports: Array
    faults: dict[int, Fault]

    @property
    def plies(self) -> Array:
        """The number of plies in each game."""
        return np.diff(self.offsets)

    @property
    def ended_by_move(self) -> Array:
        """Whether each game's last move gave checkmate or stalemate."""
        return self.reports[:, mainline.ENDED_BY_MOVE].astype(bool)


@kernel
def _read_games(
    texts: Array,
    spans: Array,
    starts: Array,
    set_up: Array,
    penalties: Array,
    codes: Array,
    notes: Array,
    offsets: Array,
    reports: Array,
    scratch: Scratch,
) -> None:
    for game in range(len(starts)):
        text, first = texts[spans[game, 0] : spans[game, 1]], offsets[game]
        offsets[game + 1] = first + mainline.read_mainline(
            text,
            starts[game],
            set_up[game],
            penalties[game],
            codes[first:],
            notes[first:],
            reports[game],
            scratch,
        )


def _describe(report: Array, movetext: Array, start: Start, turn: int) -> Fault:
    """Return the fault in a game's report, naming the move and its number."""
    number, side = divmod(int(report[PLY]) + turn, 2)
    number += int(start.fen.split()[-1]) if start.fen else 1
    word = movetext[report[WORD_START] : report[WORD_STOP]][:40].tobytes().decode(errors="ignore")
    reason, detail = _FAULTS[report[STATUS]]
    return Fault(
        reason, detail.format(move=f"{number}{'...' if side else '.'} {word}", number=number)
    )


def _starts(tags: Tags) -> tuple[list[Start], Array]:
    """Return the distinct starting positions, and each game's index among them."""
    pairs = pc.binary_join_element_wise(tags["Variant"], tags["FEN"], "\n", null_handling="replace")
    values, places = distinct(pairs)
    return [read_start(*(part or None for part in pair.split("\n"))) for pair in values], places


def read_moves(
    texts: pa.Array,
    tags: Tags,
    movetext_starts: Array,
    penalties: Array,
    known_faults: dict[int, Fault],
) -> Moves:
    """Read the moves of every game, except those in `known_faults`.

    `penalties` is true for the games whose Result tag is a penalty result. `movetext_starts` is
    where each game's tags end.
    """
    starts, places = _starts(tags)
    boards = np.stack([start.board for start in starts])[places]
    fens = pa.array([start.fen for start in starts], pa.string()).take(places)
    unplayable = np.flatnonzero(np.array([bool(start.fault) for start in starts])[places])
    faults = {int(game): fault for game in unplayable if (fault := starts[places[game]].fault)}
    faults |= known_faults

    source, bounds = string_bytes(texts)
    spans = np.stack([bounds[:-1] + movetext_starts, bounds[1:]], axis=1)
    spans[list(faults)] = 0
    room = int(np.minimum(np.diff(spans), MAX_PLIES).sum()) + 1
    codes, notes = np.empty(room, np.int16), np.empty((room, NOTE_FIELDS))
    offsets = np.zeros(len(texts) + 1, np.int64)
    reports = np.zeros((len(texts), REPORT_FIELDS), np.int64)
    set_up = fens.is_valid().to_numpy(zero_copy_only=False)
    _read_games(
        source,
        spans,
        boards,
        set_up,
        penalties,
        codes,
        notes,
        offsets,
        reports,
        mainline.new_scratch(),
    )

    for game in set(np.flatnonzero(reports[:, STATUS]).tolist()) - faults.keys():
        movetext, turn = source[spans[game, 0] :], int(boards[game, TURN])
        faults[game] = _describe(reports[game], movetext, starts[places[game]], turn)
    total = offsets[-1]
    return Moves(codes[:total], notes[:total], offsets, boards, fens, reports, faults)
