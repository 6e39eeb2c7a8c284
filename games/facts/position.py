"""Describe each side of a position in a row of small whole numbers, its facts."""

import numpy as np

from plyscore.games.board.bitboards import (
    RANK_1,
    all_above,
    all_below,
    count,
    highest,
    leftwards,
    lowest,
    rightwards,
)
from plyscore.games.board.reach import KING_ATTACKS
from plyscore.games.board.rules import (
    BISHOP,
    CASTLING,
    KING,
    KNIGHT,
    PAWN,
    QUEEN,
    ROOK,
    WHITE,
    back_rank,
    king_square,
    occupied_by,
    opponent,
    pieces,
    relative_rank,
)
from plyscore.games.board.squares import file_of, rank_of
from plyscore.games.facts.attacks import ANY, PINNED, TWICE, write_attacks
from plyscore.games.facts.exchanges import VALUES
from plyscore.games.facts.threats import best_captures, forks, pressed_pins, safe_checks
from plyscore.games.jit import Array, inline_kernel, kernel

# A side's first five facts count its pawns, knights, bishops, rooks and queens. The rest follow.
# Here "pieces" are the knights, bishops, rooks and queens, and ranks count from the side's own.
_MOBILITY = 5  # Four facts count the squares that each type of piece can go to, clear of pawns.
MATERIAL = 9  # This is the value of its pawns and pieces.
_SPACE = 10  # It attacks this many squares in the opponent's half.
_CENTRE = 11  # It occupies, or attacks twice, this many of the four central squares.
_CENTRAL_PIECES = 12  # This many of its pieces are on the sixteen central squares.
_UNDEVELOPED = 13  # This many of its knights and bishops are on its back rank.
_OPEN_ROOKS = 14  # This many of its rooks are on a file with none of its pawns.
_LOOSE = 15  # This many of its pieces are undefended.
_PINNED = 16  # This many of its pawns and pieces are pinned.
_KING_RANK = 17
_KING_FILE = 18  # This runs from 0 for the two central files to 3 for those at the edge.
_SHELTER = 19  # This many of its pawns are next to its king.
_CASTLING_RIGHTS = 20
_KING_ATTACK = 21  # This counts its attacks on the squares around the enemy king, up to two each.
_DOUBLED = 22  # This counts its pawns beyond the first on each file.
_ISOLATED = 23
_PASSED = 24
_FURTHEST_PASSED = 25  # This is the rank of its most advanced passed pawn, or 0.
BEST_GAIN = 26  # Its best capture would win this much material.
_SECOND_GAIN = 27  # Its best capture on another square would win this much.
_TENSION = 28  # It attacks this many of the squares that the opponent occupies.
_CHECKS = 29  # It could give this many safe checks.
MATE_THREAT = 30  # This is 1 if one of those checks would mate.
_SHORT_FORKS = 31  # It could make this many safe forks with pawns and knights.
_LONG_FORKS = 32  # It could make this many with its other pieces.
_PRESSED_PINS = 33  # It attacks this many pinned enemies a second time.
SIDE_FACTS = 34
# The square of the best capture is no input of a network. It is kept after the facts.
BEST_TARGET = SIDE_FACTS

_WHITE_HALF = 0xFFFF_FFFF
_ENEMY_HALF = np.array([~_WHITE_HALF, _WHITE_HALF])  # This is indexed by side.
_FOUR_CENTRAL_SQUARES = 0x0000_0018_1800_0000
_SIXTEEN_CENTRAL_SQUARES = 0x0000_3C3C_3C3C_0000


@inline_kernel
def _write_material(board: Array, side: int, facts: Array) -> None:
    material = 0
    for piece in range(PAWN, QUEEN + 1):
        number = count(pieces(board, side, piece))
        facts[piece] = number
        material += VALUES[piece] * number
    facts[MATERIAL] = material


@inline_kernel
def _write_activity(board: Array, attacks: Array, side: int, facts: Array) -> None:
    own = occupied_by(board, side)
    own_pieces = own & ~board[PAWN] & ~board[KING]
    minor_pieces = own & (board[KNIGHT] | board[BISHOP])
    free_squares = ~own & ~attacks[opponent(side), PAWN]
    for piece in range(KNIGHT, QUEEN + 1):
        facts[_MOBILITY + piece - KNIGHT] = count(attacks[side, piece] & free_squares)
    facts[_SPACE] = count(attacks[side, ANY] & _ENEMY_HALF[side])
    facts[_CENTRE] = count((own | attacks[side, TWICE]) & _FOUR_CENTRAL_SQUARES)
    facts[_CENTRAL_PIECES] = count(own_pieces & _SIXTEEN_CENTRAL_SQUARES)
    facts[_UNDEVELOPED] = count(minor_pieces & back_rank(side))
    facts[_LOOSE] = count(own_pieces & ~attacks[side, ANY])
    facts[_PINNED] = count(attacks[side, PINNED])


@inline_kernel
def _write_kings(board: Array, attacks: Array, side: int, facts: Array) -> None:
    king = king_square(board, side)
    files_from_edge = min(file_of(king), 7 - file_of(king))
    facts[_KING_RANK] = relative_rank(rank_of(king), side)
    facts[_KING_FILE] = 3 - files_from_edge
    facts[_SHELTER] = count(KING_ATTACKS[king] & pieces(board, side, PAWN))
    facts[_CASTLING_RIGHTS] = count(board[CASTLING] & occupied_by(board, side))

    around_enemy_king = attacks[opponent(side), KING]
    first_attacks = count(around_enemy_king & attacks[side, ANY])
    second_attacks = count(around_enemy_king & attacks[side, TWICE])
    facts[_KING_ATTACK] = first_attacks + second_attacks


@inline_kernel
def _write_pawns(board: Array, side: int, facts: Array) -> None:
    pawns = pieces(board, side, PAWN)
    enemy_pawns = pieces(board, opponent(side), PAWN)
    # A pawn is passed if none of these squares is ahead of it.
    barriers = enemy_pawns | leftwards(enemy_pawns) | rightwards(enemy_pawns)
    blocked = all_below(barriers) if side == WHITE else all_above(barriers)
    passed = pawns & ~blocked
    furthest_passed = 0
    if passed:
        square = highest(passed) if side == WHITE else lowest(passed)
        furthest_passed = relative_rank(rank_of(square), side)

    pawn_files = pawns | all_above(pawns) | all_below(pawns)
    number_of_files = count(pawn_files & RANK_1)
    neighbouring_files = leftwards(pawn_files) | rightwards(pawn_files)
    facts[_DOUBLED] = count(pawns) - number_of_files
    facts[_ISOLATED] = count(pawns & ~neighbouring_files)
    facts[_PASSED] = count(passed)
    facts[_FURTHEST_PASSED] = furthest_passed
    facts[_OPEN_ROOKS] = count(pieces(board, side, ROOK) & ~pawn_files)


@inline_kernel
def _write_threats(board: Array, attacks: Array, side: int, facts: Array) -> None:
    facts[BEST_GAIN], facts[_SECOND_GAIN], facts[BEST_TARGET] = best_captures(board, attacks, side)
    facts[_TENSION] = count(attacks[side, ANY] & occupied_by(board, opponent(side)))
    facts[_CHECKS], facts[MATE_THREAT] = safe_checks(board, attacks, side)
    facts[_SHORT_FORKS], facts[_LONG_FORKS] = forks(board, attacks, side)
    facts[_PRESSED_PINS] = pressed_pins(attacks, side)


@kernel
def describe(board: Array, attacks: Array, facts: Array) -> None:
    """Fill a row of `attacks` and a row of `facts` for each side."""
    for side in range(2):
        write_attacks(board, side, attacks[side])
    for side in range(2):
        _write_material(board, side, facts[side])
        _write_activity(board, attacks, side, facts[side])
        _write_kings(board, attacks, side, facts[side])
        _write_pawns(board, side, facts[side])
        _write_threats(board, attacks, side, facts[side])
