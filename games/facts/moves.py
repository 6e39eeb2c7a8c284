"""Describe each move, from the mover's point of view, in a row of numbers and a row of labels.

A number is a quantity. A label names a category, which a network looks up in an embedding table.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plyscore.games.board.bitboards import contains, count
from plyscore.games.board.codes import origin_of, promotion_of, target_of
from plyscore.games.board.replay import Replay
from plyscore.games.board.rules import (
    BOARD_SIZE,
    KING,
    NO_PIECE,
    PAWN,
    PIECE_TYPES,
    TURN,
    copy_board,
    occupied_by,
    occupied_squares,
    opponent,
    piece_at,
    pieces,
    play,
    relative_rank,
)
from plyscore.games.board.squares import SQUARES, distance, file_of, rank_of, square_at
from plyscore.games.facts.attacks import ANY, ATTACK_FIELDS, attacks_from
from plyscore.games.facts.exchanges import VALUES, exchange
from plyscore.games.facts.position import (
    BEST_GAIN,
    BEST_TARGET,
    MATE_THREAT,
    SIDE_FACTS,
    describe,
)
from plyscore.games.jit import Array, inline_kernel, kernel

# A row of numbers starts with the mover's and the opponent's facts about the position after the
# move. From CHANGES on, it has how much the move changed each of those facts.
CHANGES = 2 * SIDE_FACTS
# The numbers about the move itself come last. Material is counted in pawns.
_MOVE = 4 * SIDE_FACTS
_CAPTURED = _MOVE + 0  # The move captures this much.
_EXCHANGE = _MOVE + 1  # It wins this much, or loses it, once the recaptures are over.
_MISSED = _MOVE + 2  # The best capture would have won this much more.
_HUNG = _MOVE + 3  # The opponent can now win this much more than the move captured.
_TOOK_BEST = _MOVE + 4  # The move lands on the square of the best capture.
_RECAPTURE = _MOVE + 5  # It lands on the square where the opponent's last move did.
_FLED = _MOVE + 6  # It moves the piece that was most threatened.
_IGNORED = _MOVE + 7  # This is the material hung, if the same square was threatened before.
_MISSED_MATE = _MOVE + 8  # There was a mate in one, and the move is not even a check.
_CHECK = _MOVE + 9
_IN_CHECK = _MOVE + 10  # The mover was in check before it.
_PROMOTION = _MOVE + 11
_ADVANCE = _MOVE + 12  # The piece goes this many ranks forward.
_DISTANCE = _MOVE + 13
_FROM_OWN_LAST = _MOVE + 14  # It starts this far from where the mover's last move landed.
_FROM_THEIR_LAST = _MOVE + 15  # It lands this far from where the opponent's last move did.
_UNDOES = _MOVE + 16  # It takes back the mover's last move.
_PROTECTED = _MOVE + 17  # The piece is protected where it lands.
_ATTACKED = _MOVE + 18  # It is attacked there.
_TARGETS = _MOVE + 19  # It attacks this many enemies from there. For a pawn this is 0.
_REACH = _MOVE + 20  # It can go to this many squares from there. For a pawn this is 0.
_COLOUR = _MOVE + 21
NUMBERS = _MOVE + 22
_DISTANCE_WITHOUT_LAST_MOVE = 4

# An exchange is labelled by what it wins, from a loss of this many pawns to a gain of as many.
_LARGEST_OUTCOME = 3
_OUTCOMES = 2 * _LARGEST_OUTCOME + 1
# An amount of material is labelled by its class: 0, 1, 2, 3 to 4, 5 to 7, or more pawns.
_SIZE_CLASS = np.array([0, 1, 2, 3, 3, 4, 4, 4] + [5] * 24)
_SIZE_CLASSES = 6
_VICTIMS = 6  # A move captures nothing, or any type of piece but a king.
_CHECK_STATES = 4  # It may answer a check, and it may give one.
# A move has four labels. Each has a range of its own in one embedding table.
_LABEL_SIZES = (
    PIECE_TYPES * SQUARES,  # the piece and its origin
    PIECE_TYPES * SQUARES,  # the piece and its target
    PIECE_TYPES * _VICTIMS * _CHECK_STATES,  # the piece, its victim and the checks
    _OUTCOMES * _SIZE_CLASSES * _SIZE_CLASSES,  # the material won, missed and hung
)
_LABEL_STARTS = np.cumsum((0, *_LABEL_SIZES))
LABELS = len(_LABEL_SIZES)
LABEL_VALUES = sum(_LABEL_SIZES)

# The positions after this many plies get a key, by which an opening book knows them.
BOOK_PLIES = 24
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D  # This is the multiplier of the xorshift* generator.


class MoveFacts(NamedTuple):
    """The facts about the moves of a batch of games."""

    numbers: Array  # plies x NUMBERS
    labels: Array  # plies x LABELS
    opening_keys: Array  # games x BOOK_PLIES: a hash of each position, or 0 past the end


class Scratch(NamedTuple):
    """The buffers that the kernels work in, since they cannot allocate."""

    board: Array
    attacks: Array  # This is the attack table of `board`.
    facts: Array  # This holds both sides' facts before an even ply, then before an odd ply.


def new_scratch() -> Scratch:
    return Scratch(
        board=np.empty(BOARD_SIZE, np.int64),
        attacks=np.empty((2, ATTACK_FIELDS), np.int64),
        facts=np.empty((2, 2, BEST_TARGET + 1), np.int8),
    )


@inline_kernel
def _position_key(board: Array) -> int:
    """Return a hash of the pieces and the turn. Trained weights store these, so it must not change.

    It mixes in each field by the usual steps of shifting, multiplying and shifting again.
    """
    key = 0
    for field in range(TURN + 1):
        key ^= (key >> 29) ^ board[field]
        key *= _HASH_MULTIPLIER
        upper_half = (key >> 32) & 0xFFFF_FFFF
        key ^= upper_half
    return key | 1  # A key is never 0, which stands for no position.


@inline_kernel
def _victim(board: Array, piece: int, move: int) -> int:
    """Return the type of the piece that a move is about to capture, or NO_PIECE."""
    target = target_of(move)
    if contains(occupied_by(board, opponent(board[TURN])), target):
        return piece_at(board, target)
    is_en_passant = piece == PAWN and file_of(target) != file_of(origin_of(move))
    return PAWN if is_en_passant else NO_PIECE


@inline_kernel
def _is_in_check(board: Array, attacks: Array, side: int) -> bool:
    return (attacks[opponent(side), ANY] & pieces(board, side, KING)) != 0


@inline_kernel
def _write_side(before: Array, after: Array, start: int, row: Array) -> None:
    """Write one side's facts from `start` on, and how the move changed them."""
    facts = row[start : start + SIDE_FACTS]
    changes = row[CHANGES + start :]
    for fact in range(len(facts)):
        facts[fact] = after[fact]
        changes[fact] = after[fact] - before[fact]


@inline_kernel
def _write_path(codes: Array, ply: int, side: int, row: Array) -> None:
    """Write where the move goes, and how that relates to the two moves before it."""
    origin = origin_of(codes[ply])
    target = target_of(codes[ply])
    row[_COLOUR] = side
    row[_PROMOTION] = promotion_of(codes[ply])
    row[_ADVANCE] = relative_rank(rank_of(target), side) - relative_rank(rank_of(origin), side)
    row[_DISTANCE] = distance(origin, target)
    if ply >= 1:
        their_last = codes[ply - 1]
        row[_FROM_THEIR_LAST] = distance(target_of(their_last), target)
        row[_RECAPTURE] = target == target_of(their_last)
    else:
        row[_FROM_THEIR_LAST] = _DISTANCE_WITHOUT_LAST_MOVE
        row[_RECAPTURE] = False
    if ply >= 2:
        own_last = codes[ply - 2]
        row[_FROM_OWN_LAST] = distance(target_of(own_last), origin)
        row[_UNDOES] = origin == target_of(own_last) and target == origin_of(own_last)
    else:
        row[_FROM_OWN_LAST] = _DISTANCE_WITHOUT_LAST_MOVE
        row[_UNDOES] = False


@inline_kernel
def _write_arrival(board: Array, attacks: Array, side: int, target: int, row: Array) -> None:
    """Write how the piece stands on its target. `row` must already have _CAPTURED."""
    enemy = opponent(side)
    piece = piece_at(board, target)  # After castling in Chess960 this may be NO_PIECE.
    reach = 0
    if piece not in (NO_PIECE, PAWN):
        reach = attacks_from(piece, target, occupied_squares(board))
    is_attacked = contains(attacks[enemy, ANY], target)
    lost = 0
    if is_attacked and piece not in (NO_PIECE, KING):
        lost = exchange(board, attacks, enemy, target)
    row[_TARGETS] = count(reach & occupied_by(board, enemy))
    row[_REACH] = count(reach & ~occupied_by(board, side))
    row[_PROTECTED] = contains(attacks[side, ANY], target)
    row[_ATTACKED] = is_attacked
    row[_EXCHANGE] = row[_CAPTURED] - lost


@inline_kernel
def _write_tactics(before: Array, after: Array, side: int, move: int, row: Array) -> None:
    """Write what the move missed and hung. `row` must already have _EXCHANGE and _CHECK."""
    enemy = opponent(side)
    won = max(row[_EXCHANGE], 0)
    threatened_before = before[enemy, BEST_TARGET]
    threatened_after = after[enemy, BEST_TARGET]
    row[_MISSED] = max(before[side, BEST_GAIN] - won, 0)
    row[_HUNG] = max(after[enemy, BEST_GAIN] - row[_CAPTURED], 0)
    row[_TOOK_BEST] = target_of(move) == before[side, BEST_TARGET]
    row[_FLED] = origin_of(move) == threatened_before
    row[_IGNORED] = row[_HUNG] if threatened_after == threatened_before else 0
    row[_MISSED_MATE] = before[side, MATE_THREAT] and not row[_CHECK]


@inline_kernel
def _relative_square(square: int, side: int) -> int:
    """Return a square with its rank counted from the side's own back rank."""
    return square_at(file_of(square), relative_rank(rank_of(square), side))


@inline_kernel
def _write_labels(move: int, side: int, piece: int, victim: int, row: Array, labels: Array) -> None:
    """Write the labels of a move whose numbers are in `row`.

    A label combines its parts as an index into a flattened array combines its coordinates.
    """
    origin = _relative_square(origin_of(move), side)
    target = _relative_square(target_of(move), side)
    victim_class = 0 if victim == NO_PIECE else 1 + victim
    check_state = 2 * row[_CHECK] + row[_IN_CHECK]
    clipped_exchange = min(max(row[_EXCHANGE], -_LARGEST_OUTCOME), _LARGEST_OUTCOME)
    outcome = clipped_exchange + _LARGEST_OUTCOME
    missed = _SIZE_CLASS[row[_MISSED]]
    hung = _SIZE_CLASS[row[_HUNG]]

    labels[0] = piece * SQUARES + origin
    labels[1] = piece * SQUARES + target
    labels[2] = (piece * _VICTIMS + victim_class) * _CHECK_STATES + check_state
    labels[3] = (outcome * _SIZE_CLASSES + missed) * _SIZE_CLASSES + hung
    for label in range(LABELS):
        labels[label] += _LABEL_STARTS[label]


@kernel
def go_to(board: Array, ply: int, scratch: Scratch) -> None:
    """Put the position before a ply on the scratch board, and describe it."""
    copy_board(board, scratch.board)
    describe(scratch.board, scratch.attacks, scratch.facts[ply % 2])


@kernel
def write_move(codes: Array, ply: int, row: Array, labels: Array, scratch: Scratch) -> None:
    """Play a game's move at `ply` on the scratch board, and write its numbers and labels.

    `scratch` must hold the position before it, from `go_to` or from writing the previous move.
    """
    board = scratch.board
    attacks = scratch.attacks
    before = scratch.facts[ply % 2]
    after = scratch.facts[(ply + 1) % 2]
    move = codes[ply]
    side = board[TURN]
    enemy = opponent(side)

    piece = piece_at(board, origin_of(move))
    victim = _victim(board, piece, move)
    row[_CAPTURED] = 0 if victim == NO_PIECE else VALUES[victim]
    row[_IN_CHECK] = _is_in_check(board, attacks, side)

    play(board, move)
    describe(board, attacks, after)
    row[_CHECK] = _is_in_check(board, attacks, enemy)
    _write_side(before[side], after[side], 0, row)
    _write_side(before[enemy], after[enemy], SIDE_FACTS, row)
    _write_path(codes, ply, side, row)
    _write_arrival(board, attacks, side, target_of(move), row)
    _write_tactics(before, after, side, move, row)
    _write_labels(move, side, piece, victim, row, labels)


@kernel
def _write_games(
    starts: Array, codes: Array, offsets: Array, out: MoveFacts, scratch: Scratch
) -> None:
    for game in range(len(starts)):
        moves = codes[offsets[game] : offsets[game + 1]]
        go_to(starts[game], 0, scratch)
        for ply in range(len(moves)):
            at = offsets[game] + ply
            write_move(moves, ply, out.numbers[at], out.labels[at], scratch)
            if ply < BOOK_PLIES:
                out.opening_keys[game, ply] = _position_key(scratch.board)


def _blank_facts(replay: Replay, allocate: Callable[..., Array]) -> MoveFacts:
    plies = len(replay.codes)
    games = len(replay.starts)
    return MoveFacts(
        numbers=allocate((plies, NUMBERS), np.int8),
        labels=allocate((plies, LABELS), np.int16),
        opening_keys=np.zeros((games, BOOK_PLIES), np.int64),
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
    """Follow the games on `board`, and try each of `others` on the scratch board."""
    for game in range(len(starts)):
        moves = codes[offsets[game] : offsets[game + 1]]
        copy_board(starts[game], board)
        for ply in range(len(moves)):
            at = offsets[game] + ply
            played = moves[ply]
            if others[at] >= 0:
                # `write_move` reads its move from the game, so the other one stands in for a while.
                moves[ply] = others[at]
                go_to(board, ply, scratch)
                write_move(moves, ply, out.numbers[at], out.labels[at], scratch)
                moves[ply] = played
            play(board, played)


def other_move_facts(replay: Replay, others: Array) -> MoveFacts:
    """Return the facts about another legal move at each ply. They are 0 where its code is -1."""
    out = _blank_facts(replay, np.zeros)
    board = np.empty(BOARD_SIZE, np.int64)
    codes = replay.codes.copy()  # The kernel writes to it.
    _write_others(replay.starts, codes, replay.offsets, others, out, board, new_scratch())
    return out
