"""The facts about each move, from the mover's point of view."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plyscore.games.board.bitboards import count
from plyscore.games.board.replay import Replay
from plyscore.games.board.rules import (
    BOARD_SIZE,
    COLOURS,
    KING,
    NO_PIECE,
    PAWN,
    TURN,
    copy_board,
    piece_at,
    play,
)
from plyscore.games.facts.attacks import (
    ANY,
    ATTACK_FIELDS,
    VALUES,
    attacks_from,
    exchange,
    pieces,
)
from plyscore.games.facts.position import (
    BEST_GAIN,
    BEST_TARGET,
    MATE_THREAT,
    SIDE_FACTS,
    describe,
)
from plyscore.games.jit import Array, inline_kernel, kernel

# A row starts with both sides' facts after the move, then how the move changed them.
(
    _CAPTURED,
    _EXCHANGE,
    _MISSED,
    _HUNG,
    _TOOK_BEST,
    _RECAPTURE,
    _FLED,
    _IGNORED,
    _MISSED_MATE,
    _CHECK,
    _IN_CHECK,
    _PROMOTION,
    _ADVANCE,
    _DISTANCE,
    _FROM_OWN_LAST,
    _FROM_THEIR_LAST,
    _UNDOES,
    _PROTECTED,
    _ATTACKED,
    _TARGETS,
    _REACH,
    _COLOUR,
    NUMBERS,
) = range(4 * SIDE_FACTS, 4 * SIDE_FACTS + 23)
CHANGES = 2 * SIDE_FACTS  # where the numbers about the move itself start
# Each kind of label has its own range of one embedding table.
_LABEL_SIZES = (6 * 64, 6 * 64, 6 * 6 * 4, 7 * 6 * 6)
LABELS, LABEL_VALUES = len(_LABEL_SIZES), sum(_LABEL_SIZES)
_LABEL_STARTS = np.cumsum((0, *_LABEL_SIZES))
_SIZE_CLASS = np.array([0, 1, 2, 3, 3, 4, 4, 4] + [5] * 24)
BOOK_PLIES = 24


class MoveFacts(NamedTuple):
    numbers: Array  # plies x NUMBERS
    labels: Array  # plies x LABELS
    opening_keys: Array  # games x BOOK_PLIES: a hash of each position, or 0 past the end


class Scratch(NamedTuple):
    """The buffers that the kernels work in, since they cannot allocate."""

    board: Array
    attacks: Array
    facts: Array  # before and after the move, in turn


def new_scratch() -> Scratch:
    return Scratch(
        np.empty(BOARD_SIZE, np.int64),
        np.empty((2, ATTACK_FIELDS), np.int64),
        np.empty((2, 2, SIDE_FACTS + 1), np.int8),
    )


@inline_kernel
def _distance(first: int, second: int) -> int:
    return max(abs(first % 8 - second % 8), abs(first // 8 - second // 8))


@inline_kernel
def _position_key(board: Array) -> int:
    key = 0
    for field in range(TURN + 1):
        key = (key ^ key >> 29 ^ board[field]) * 0x2545F4914F6CDD1D
        key ^= key >> 32 & 0xFFFFFFFF
    return key | 1


@inline_kernel
def _write_sides(before: Array, after: Array, side: int, row: Array) -> None:
    for whose in range(2):
        for fact in range(SIDE_FACTS):
            value = after[side ^ whose, fact]
            row[whose * SIDE_FACTS + fact] = value
            row[(2 + whose) * SIDE_FACTS + fact] = value - before[side ^ whose, fact]


@inline_kernel
def _write_path(codes: Array, ply: int, side: int, row: Array) -> None:
    origin, target = codes[ply] & 63, codes[ply] >> 6 & 63
    row[_ADVANCE] = (target // 8 - origin // 8) * (1 - 2 * side)
    row[_DISTANCE], row[_PROMOTION] = _distance(origin, target), codes[ply] >> 12
    row[_FROM_THEIR_LAST] = _distance(codes[ply - 1] >> 6 & 63, target) if ply > 0 else 4
    row[_FROM_OWN_LAST] = _distance(codes[ply - 2] >> 6 & 63, origin) if ply > 1 else 4
    row[_UNDOES] = row[_FROM_OWN_LAST] == 0 and codes[ply - 2] & 63 == target
    row[_RECAPTURE], row[_COLOUR] = row[_FROM_THEIR_LAST] == 0, side


@inline_kernel
def _write_arrival(board: Array, attacks: Array, side: int, target: int, row: Array) -> None:
    piece, enemies = piece_at(board, target), board[COLOURS + 1 - side]
    reach = attacks_from(piece, target, board[COLOURS + side] | enemies) if piece > PAWN else 0
    row[_TARGETS], row[_REACH] = count(reach & enemies), count(reach & ~board[COLOURS + side])
    row[_PROTECTED] = attacks[side, ANY] >> target & 1
    row[_ATTACKED] = attacks[1 - side, ANY] >> target & 1
    row[_CHECK] = attacks[side, ANY] & pieces(board, 1 - side, KING) != 0
    at_risk = row[_ATTACKED] and PAWN <= piece < KING
    row[_EXCHANGE] = row[_CAPTURED] - (exchange(board, attacks, 1 - side, target) if at_risk else 0)


@inline_kernel
def _write_tactics(before: Array, after: Array, side: int, move: int, row: Array) -> None:
    threatened = before[1 - side, BEST_TARGET]
    row[_MISSED] = max(before[side, BEST_GAIN] - max(row[_EXCHANGE], 0), 0)
    row[_HUNG] = max(after[1 - side, BEST_GAIN] - row[_CAPTURED], 0)
    row[_TOOK_BEST], row[_FLED] = (
        before[side, BEST_TARGET] == move >> 6 & 63,
        threatened == move & 63,
    )
    row[_IGNORED] = row[_HUNG] if after[1 - side, BEST_TARGET] == threatened else 0
    row[_MISSED_MATE] = before[side, MATE_THREAT] and not row[_CHECK]


@inline_kernel
def _write_labels(move: int, side: int, piece: int, victim: int, row: Array, labels: Array) -> None:
    checks = 2 * row[_CHECK] + row[_IN_CHECK]
    outcome = min(max(row[_EXCHANGE], -3), 3) + 3
    labels[0] = 64 * piece + (move & 63 ^ 56 * side)
    labels[1] = 64 * piece + (move >> 6 & 63 ^ 56 * side)
    labels[2] = (6 * piece + victim + 1) * 4 + checks
    labels[3] = (6 * outcome + _SIZE_CLASS[row[_MISSED]]) * 6 + _SIZE_CLASS[row[_HUNG]]
    for kind in range(LABELS):
        labels[kind] += _LABEL_STARTS[kind]


@kernel
def write_move(codes: Array, ply: int, row: Array, labels: Array, scratch: Scratch) -> None:
    """Play one move on the scratch board, and write its numbers and labels."""
    board, attacks, facts = scratch
    move, side, before, after = codes[ply], board[TURN], facts[ply % 2], facts[1 - ply % 2]
    piece, target = piece_at(board, move & 63), move >> 6 & 63
    victim = piece_at(board, target) if board[COLOURS + 1 - side] >> target & 1 else NO_PIECE
    victim = PAWN if piece == PAWN and victim == NO_PIECE and (target - move) % 8 else victim
    row[_CAPTURED] = 0 if victim == NO_PIECE else VALUES[victim]
    row[_IN_CHECK] = attacks[1 - side, ANY] & pieces(board, side, KING) != 0
    play(board, move)
    describe(board, attacks, after)
    _write_sides(before, after, side, row)
    _write_path(codes, ply, side, row)
    _write_arrival(board, attacks, side, target, row)
    _write_tactics(before, after, side, move, row)
    _write_labels(move, side, piece, victim, row, labels)


@kernel
def go_to(board: Array, ply: int, scratch: Scratch) -> None:
    """Put the position before a ply on the scratch board."""
    copy_board(board, scratch.board)
    describe(scratch.board, scratch.attacks, scratch.facts[ply % 2])


@kernel
def _write_games(
    starts: Array, codes: Array, offsets: Array, out: MoveFacts, scratch: Scratch
) -> None:
    for game in range(len(starts)):
        first, moves = offsets[game], codes[offsets[game] : offsets[game + 1]]
        go_to(starts[game], 0, scratch)
        for ply in range(len(moves)):
            write_move(moves, ply, out.numbers[first + ply], out.labels[first + ply], scratch)
            if ply < BOOK_PLIES:
                out.opening_keys[game, ply] = _position_key(scratch.board)


def _blank_facts(replay: Replay, allocate: Callable[..., Array]) -> MoveFacts:
    return MoveFacts(
        allocate((len(replay.codes), NUMBERS), np.int8),
        allocate((len(replay.codes), LABELS), np.int16),
        np.zeros((len(replay.starts), BOOK_PLIES), np.int64),
    )


def move_facts(replay: Replay) -> MoveFacts:
    """Return the facts about every move of some games."""
    out = _blank_facts(replay, np.empty)
    _write_games(replay.starts, replay.codes, replay.offsets, out, new_scratch())
    return out


@kernel
def _write_others(
    starts: Array,
    codes: Array,
    offsets: Array,
    others: Array,
    out: MoveFacts,
    board: Array,
    scratch: Scratch,
) -> None:
    for game in range(len(starts)):
        first, moves = offsets[game], codes[offsets[game] : offsets[game + 1]]
        copy_board(starts[game], board)
        for ply in range(len(moves)):
            played, at = moves[ply], first + ply
            if others[at] >= 0:
                moves[ply] = others[at]
                go_to(board, ply, scratch)
                write_move(moves, ply, out.numbers[at], out.labels[at], scratch)
                moves[ply] = played
            play(board, played)


def other_move_facts(replay: Replay, others: Array) -> MoveFacts:
    """Return the facts about another legal move at each ply. They are 0 where its code is -1."""
    out, board = _blank_facts(replay, np.zeros), np.empty(BOARD_SIZE, np.int64)
    _write_others(
        replay.starts, replay.codes.copy(), replay.offsets, others, out, board, new_scratch()
    )
    return out
