"""Read the main lines of a batch of games, and describe the faults of those that fail."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.fen import Start, read_start
from plyscore.games.board.rules import BLACK, TURN
from plyscore.games.columns import distinct, string_bytes
from plyscore.games.faults import MAX_PLIES, Fault
from plyscore.games.jit import Array, kernel
from plyscore.games.pgn.evals import NOTE_FIELDS
from plyscore.games.pgn.mainline import (
    ENDED_BY_MOVE,
    PLY,
    REPORT_FIELDS,
    STATUS,
    WORD_START,
    WORD_STOP,
    Scratch,
    new_scratch,
    read_mainline,
)
from plyscore.games.pgn.statuses import LEGAL, fault_of
from plyscore.games.pgn.tags import Tags

_MOST_QUOTED_BYTES = 40


@dataclass(frozen=True)
class Moves:
    """The moves of a batch of games. A game with a fault has no plies.

    `codes` and `notes` hold the plies of all the games, and `offsets` says where each game starts.
    `starts`, `start_fens` and `reports` have a row for each game, and `faults` is keyed by row.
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
        return self.reports[:, ENDED_BY_MOVE].astype(bool)


@kernel
def _read_games(
    source: Array,
    spans: Array,
    boards: Array,
    is_set_up: Array,
    penalties: Array,
    codes: Array,
    notes: Array,
    offsets: Array,
    reports: Array,
    scratch: Scratch,
) -> None:
    """Read the movetext in each of `spans`, and fill `codes`, `notes`, `offsets` and `reports`."""
    for game in range(len(spans)):
        movetext = source[spans[game, 0] : spans[game, 1]]
        first_ply = offsets[game]
        plies = read_mainline(
            movetext,
            boards[game],
            is_set_up[game],
            penalties[game],
            codes[first_ply:],
            notes[first_ply:],
            reports[game],
            scratch,
        )
        offsets[game + 1] = first_ply + plies


def _reported_fault(report: Array, movetext: Array, start: Start) -> Fault:
    """Return the fault in a game's report, naming the move and its number."""
    first_number = int(start.fen.split()[-1]) if start.fen else 1  # A FEN ends with that number.
    earlier_moves, side = divmod(int(start.board[TURN] + report[PLY]), 2)
    word = movetext[report[WORD_START] : report[WORD_STOP]]
    quoted = word[:_MOST_QUOTED_BYTES].tobytes().decode(errors="ignore")
    return fault_of(report[STATUS], first_number + earlier_moves, side == BLACK, quoted)


def _distinct_starts(tags: Tags) -> tuple[list[Start], Array]:
    """Return the distinct starting positions, and each game's index among them."""
    # No tag holds a line break, so one can join the two tags into a single key.
    keys = pc.binary_join_element_wise(tags["Variant"], tags["FEN"], "\n", null_handling="replace")
    distinct_keys, places = distinct(keys)
    starts = []
    for key in distinct_keys:
        variant, fen = key.split("\n")
        starts.append(read_start(variant or None, fen or None))
    return starts, places


def _start_faults(starts: list[Start], places: Array) -> dict[int, Fault]:
    """Return the fault of each game that cannot be played from its start."""
    faults = {place: start.fault for place, start in enumerate(starts) if start.fault}
    unplayable_games = np.flatnonzero(np.isin(places, list(faults)))
    return {game: faults[places[game]] for game in unplayable_games.tolist()}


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
    starts, places = _distinct_starts(tags)
    boards = np.stack([start.board for start in starts])[places]
    fens = pa.array([start.fen for start in starts], pa.string()).take(places)
    is_set_up = fens.is_valid().to_numpy(zero_copy_only=False)
    faults = _start_faults(starts, places) | known_faults

    source, bounds = string_bytes(texts)
    spans = np.stack([bounds[:-1] + movetext_starts, bounds[1:]], axis=1)
    spans[list(faults)] = 0  # A game that already has a fault is read as an empty text.
    # A ply takes at least a byte. One spare row gives a game with no plies a row to point at.
    most_plies = np.minimum(spans[:, 1] - spans[:, 0], MAX_PLIES)
    room = int(most_plies.sum()) + 1
    codes = np.empty(room, np.int16)
    notes = np.empty((room, NOTE_FIELDS))
    offsets = np.zeros(len(texts) + 1, np.int64)
    reports = np.zeros((len(texts), REPORT_FIELDS), np.int64)
    scratch = new_scratch()
    _read_games(
        source, spans, boards, is_set_up, penalties, codes, notes, offsets, reports, scratch
    )

    for game in np.flatnonzero(reports[:, STATUS] != LEGAL).tolist():
        if game not in faults:
            movetext = source[spans[game, 0] : spans[game, 1]]
            faults[game] = _reported_fault(reports[game], movetext, starts[places[game]])
    plies = offsets[-1]
    return Moves(
        codes=codes[:plies],
        notes=notes[:plies],
        offsets=offsets,
        starts=boards,
        start_fens=fens,
        reports=reports,
        faults=faults,
    )
