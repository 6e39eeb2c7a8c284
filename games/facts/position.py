"""Small whole numbers that describe one side of a position."""

import numpy as np

from plyscore.games.board.bitboards import FILE_A, KING_ATTACKS, RANK_1, RAYS, count, lowest
from plyscore.games.board.rules import BISHOP, CASTLING, COLOURS, KING, KNIGHT, PAWN, ROOK
from plyscore.games.facts.attacks import (
    ANY,
    PINNED,
    TWICE,
    VALUES,
    leftwards,
    pieces,
    rightwards,
    write_attacks,
)
from plyscore.games.facts.threats import best_captures, forks, pressed_pins, safe_checks
from plyscore.games.jit import Array, inline_kernel, kernel

# The first five facts count pawns to queens, and the next four are the pieces' free squares.
_MOBILITY = KING - KNIGHT
(
    MATERIAL,
    _SPACE,
    _CENTRE,
    _CENTRAL_PIECES,
    _UNDEVELOPED,
    _OPEN_ROOKS,
    _LOOSE,
    _PINNED,
    _KING_RANK,
    _KING_FILE,
    _SHELTER,
    _CASTLING_RIGHTS,
    _KING_ATTACK,
    _DOUBLED,
    _ISOLATED,
    _PASSED,
    _FURTHEST_PASSED,
    BEST_GAIN,
    _SECOND_GAIN,
    _TENSION,
    _CHECKS,
    MATE_THREAT,
    _SHORT_FORKS,
    _LONG_FORKS,
    _PRESSED_PINS,
    SIDE_FACTS,
) = range(9, 35)
BEST_TARGET = SIDE_FACTS  # a square, kept after the facts

_FAR_HALVES = np.array([-1 << 32, (1 << 32) - 1])
_FOUR_CENTRE_SQUARES, _WIDE_CENTRE = 0x1818000000, 0x3C3C3C3C0000
_AHEAD = RAYS[[1, 3]]


@inline_kernel
def _write_pieces(board: Array, attacks: Array, side: int, facts: Array) -> None:
    own, material = board[COLOURS + side], 0
    for piece in range(KING):
        facts[piece] = count(board[piece] & own)
        material += VALUES[piece] * facts[piece]
    for piece in range(KNIGHT, KING):
        facts[_MOBILITY + piece] = count(attacks[side, piece] & ~own & ~attacks[1 - side, PAWN])
    men = own & ~board[PAWN] & ~board[KING]
    facts[MATERIAL] = material
    facts[_SPACE] = count(attacks[side, ANY] & _FAR_HALVES[side])
    facts[_CENTRE] = count((attacks[side, TWICE] | own) & _FOUR_CENTRE_SQUARES)
    facts[_CENTRAL_PIECES] = count(men & _WIDE_CENTRE)
    facts[_UNDEVELOPED] = count((board[KNIGHT] | board[BISHOP]) & own & RANK_1 << 56 * side)
    facts[_LOOSE] = count(men & ~attacks[side, ANY])
    facts[_PINNED] = count(attacks[side, PINNED])


@inline_kernel
def _write_kings(board: Array, attacks: Array, side: int, facts: Array) -> None:
    king, pawns = lowest(pieces(board, side, KING)), pieces(board, side, PAWN)
    zone = attacks[1 - side, KING]
    facts[_KING_RANK], facts[_KING_FILE] = (king ^ 56 * side) // 8, max(king % 8, 7 - king % 8) - 4
    facts[_SHELTER] = count(KING_ATTACKS[king] & pawns)
    facts[_CASTLING_RIGHTS] = count(board[CASTLING] & board[COLOURS + side])
    facts[_KING_ATTACK] = count(zone & attacks[side, ANY]) + count(zone & attacks[side, TWICE])


@inline_kernel
def _write_pawns(board: Array, side: int, facts: Array) -> None:
    pawns = rest = pieces(board, side, PAWN)
    enemies = pieces(board, 1 - side, PAWN)
    stoppers = enemies | leftwards(enemies) | rightwards(enemies)
    files = passed = furthest = 0
    while rest:
        square = lowest(rest)
        rest &= rest - 1
        files |= FILE_A << square % 8
        if not _AHEAD[side, square] & stoppers:
            passed, furthest = passed + 1, max(furthest, (square ^ 56 * side) // 8)
    facts[_DOUBLED] = count(pawns) - count(files & RANK_1)
    facts[_ISOLATED] = count(pawns & ~leftwards(files) & ~rightwards(files))
    facts[_PASSED], facts[_FURTHEST_PASSED] = passed, furthest
    facts[_OPEN_ROOKS] = count(pieces(board, side, ROOK) & ~files)


@inline_kernel
def _write_threats(board: Array, attacks: Array, side: int, facts: Array) -> None:
    facts[BEST_GAIN], facts[_SECOND_GAIN], facts[BEST_TARGET] = best_captures(board, attacks, side)
    facts[_TENSION] = count(attacks[side, ANY] & board[COLOURS + 1 - side])
    facts[_CHECKS], facts[MATE_THREAT] = safe_checks(board, attacks, side)
    facts[_SHORT_FORKS], facts[_LONG_FORKS] = forks(board, attacks, side)
    facts[_PRESSED_PINS] = pressed_pins(attacks, side)


@kernel
def describe(board: Array, attacks: Array, facts: Array) -> None:
    """Fill a row of `attacks` and of `facts` for each colour."""
    for side in range(2):
        write_attacks(board, side, attacks[side])
    for side in range(2):
        _write_pieces(board, attacks, side, facts[side])
        _write_kings(board, attacks, side, facts[side])
        _write_pawns(board, side, facts[side])
        _write_threats(board, attacks, side, facts[side])
