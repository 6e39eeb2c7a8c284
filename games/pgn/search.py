"""Turn a game's written moves into legal moves.

Where capitals are not used in the usual way, a word such as "bxc3" can mean two legal moves. That
is a fork. Later moves usually show which was played, so both are followed, and a game is accepted
only if just one way through it is legal.
"""

from typing import NamedTuple

import numpy as np

from plyscore.games.board.codes import NO_MOVE
from plyscore.games.board.rules import BOARD_SIZE, copy_board, play
from plyscore.games.faults import MAX_PLIES
from plyscore.games.jit import Array, inline_kernel, kernel
from plyscore.games.pgn.notation import (
    LOWER_CASTLING,
    LOWER_PIECE,
    NO_CLUES,
    UPPER_FILE,
    UPPER_PIECE,
)
from plyscore.games.pgn.patterns import AMBIGUOUS, NULL_MOVE, UNKNOWN, is_bishop_move, resolve
from plyscore.games.pgn.statuses import (
    AMBIGUOUS_MOVE,
    ILLEGAL_MOVE,
    LEGAL,
    PASSED_MOVE,
    UNKNOWN_MOVE,
)
from plyscore.games.pgn.words import AS_WRITTEN, CLUES, OTHER_CASE

# Each fork can double the work. A game that takes more moves than this to search is ambiguous.
_MOST_STEPS = 32 * MAX_PLIES


class Search(NamedTuple):
    """The working memory of the search, which is reused for every game."""

    board: Array
    trial: Array  # These are the moves that led to `board`.
    final_board: Array  # This is the position at the end of a legal game.
    # These three are a stack of the forks whose second move is still to be tried.
    fork_boards: Array
    fork_plies: Array
    fork_moves: Array


def new_search() -> Search:
    return Search(
        board=np.empty(BOARD_SIZE, np.int64),
        trial=np.empty(MAX_PLIES, np.int16),
        final_board=np.empty(BOARD_SIZE, np.int64),
        fork_boards=np.empty((MAX_PLIES, BOARD_SIZE), np.int64),
        fork_plies=np.empty(MAX_PLIES, np.int64),
        fork_moves=np.empty(MAX_PLIES, np.int64),
    )


@inline_kernel
def _meanings(board: Array, word: Array, clues: int) -> tuple[int, int]:
    """Return the legal move that a word means, and a second one if it is a fork or else NO_MOVE.

    The first is NO_MOVE or AMBIGUOUS if the word cannot be played. `clues` are the whole game's.
    """
    as_written = resolve(board, word[AS_WRITTEN])
    if word[OTHER_CASE] == UNKNOWN:
        return as_written, NO_MOVE
    # A "b" may be a bishop only if the game has pieces in lower case. A capital may be a file only
    # if the game has files in capitals.
    needed_clue = LOWER_PIECE if is_bishop_move(word[OTHER_CASE]) else UPPER_FILE
    if not clues & needed_clue:
        return as_written, NO_MOVE
    other_case = resolve(board, word[OTHER_CASE])
    if AMBIGUOUS in (as_written, other_case):
        return AMBIGUOUS, NO_MOVE
    if as_written in (NO_MOVE, other_case):
        return other_case, NO_MOVE
    return as_written, other_case


@inline_kernel
def _save_fork(search: Search, fork: int, ply: int, second_move: int) -> None:
    copy_board(search.board, search.fork_boards[fork])
    search.fork_plies[fork] = ply
    search.fork_moves[fork] = second_move


@inline_kernel
def _return_to_fork(search: Search, fork: int) -> tuple[int, int]:
    """Put a fork's position back on the board. Return its ply and its second move."""
    copy_board(search.fork_boards[fork], search.board)
    return search.fork_plies[fork], search.fork_moves[fork]


@inline_kernel
def _keep_trial(search: Search, moves: Array) -> None:
    for ply in range(len(moves)):
        moves[ply] = search.trial[ply]
    copy_board(search.board, search.final_board)


@kernel
def _first_difference(moves: Array, other_moves: Array) -> int:
    ply = 0
    while moves[ply] == other_moves[ply]:
        ply += 1
    return ply


@kernel
def _only_reading(
    start: Array, words: Array, clues: int, moves: Array, search: Search
) -> tuple[int, int]:
    """Fill `moves` with the only reading of the game in which every move is legal.

    This is a depth-first search. It plays the first move of each fork, and goes back to the latest
    fork when a word cannot be played. It also goes back from the end of the game, to make sure that
    there is no second reading.

    Return a status and its ply. With two legal readings, that is where they part. With none, it is
    where the reading that got furthest failed.
    """
    board = search.board
    copy_board(start, board)
    ply = 0
    forks = 0
    # These describe the reading that has got furthest so far.
    best_status = ILLEGAL_MOVE
    best_ply = -1
    for _ in range(_MOST_STEPS):
        if ply == len(words):  # This reading is legal to the end.
            if best_status == LEGAL:
                return AMBIGUOUS_MOVE, _first_difference(moves, search.trial)
            _keep_trial(search, moves)
            best_status = LEGAL
            best_ply = ply
            move = NO_MOVE
        else:
            move, second_move = _meanings(board, words[ply], clues)
            if second_move != NO_MOVE:
                _save_fork(search, forks, ply, second_move)
                forks += 1

        if move in (NO_MOVE, AMBIGUOUS):  # This reading goes no further.
            if ply > best_ply:
                best_status = AMBIGUOUS_MOVE if move == AMBIGUOUS else ILLEGAL_MOVE
                best_ply = ply
            if forks == 0:
                return best_status, best_ply
            forks -= 1
            ply, move = _return_to_fork(search, forks)

        search.trial[ply] = move
        play(board, move)
        ply += 1
    return AMBIGUOUS_MOVE, search.fork_plies[0]


@inline_kernel
def _game_clues(words: Array) -> int:
    """Return what all of a game's words show about its use of capitals."""
    clues = NO_CLUES
    for ply in range(len(words)):
        clues |= words[ply, CLUES]
    # Some people write "o-o" beside "Nf3". With no such capital, it suggests lower case throughout.
    if clues & LOWER_CASTLING and not clues & UPPER_PIECE:
        clues |= LOWER_PIECE
    return clues


@kernel
def resolve_words(start: Array, words: Array, moves: Array, search: Search) -> tuple[int, int]:
    """Fill `moves` with the move that each of `words` means, from the board `start` on.

    Return a status, and the ply that it refers to.
    """
    clues = _game_clues(words)
    status, ply = _only_reading(start, words, clues, moves, search)
    if status == ILLEGAL_MOVE and clues == NO_CLUES:
        # Nothing shows whether pieces have capitals, so a "b" may have been a bishop after all.
        clues |= LOWER_PIECE
        status, ply = _only_reading(start, words, clues, moves, search)
    if status == ILLEGAL_MOVE:
        if words[ply, AS_WRITTEN] == NULL_MOVE:
            return PASSED_MOVE, ply
        if words[ply, AS_WRITTEN] == UNKNOWN:
            return UNKNOWN_MOVE, ply
    return status, ply
