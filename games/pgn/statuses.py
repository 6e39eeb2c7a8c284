"""List the ways in which reading a game's moves can end, and what the user is told of each."""

from plyscore.games.faults import MAX_PLIES, Fault

LEGAL = 0
NO_MOVES = 1
ILLEGAL_MOVE = 2
AMBIGUOUS_MOVE = 3
UNKNOWN_MOVE = 4
PASSED_MOVE = 5
MISSING_MOVES = 6
AFTER_RESULT = 7
OPEN_COMMENT = 8
OPEN_VARIATION = 9
TOO_LONG = 10

# Each detail is a template, which is given the move and its number.
_FAULTS = {
    NO_MOVES: Fault("no_moves", "the game has no moves"),
    ILLEGAL_MOVE: Fault("illegal_move", "{move} is not legal"),
    AMBIGUOUS_MOVE: Fault("ambiguous_move", "{move} has more than one legal reading"),
    UNKNOWN_MOVE: Fault("unknown_move", "{move} is not English algebraic notation"),
    PASSED_MOVE: Fault("null_move", "{move} is a pass, not a move"),
    MISSING_MOVES: Fault("move_numbers", "the move numbers are out of step from {move} on"),
    AFTER_RESULT: Fault("after_result", "{move} comes after the result"),
    OPEN_COMMENT: Fault("unclosed_comment", "a {{ before move {number} is never closed"),
    OPEN_VARIATION: Fault("unclosed_variation", "a ( before move {number} is never closed"),
    TOO_LONG: Fault("too_long", f"the game has over {MAX_PLIES} plies"),
}


def fault_of(status: int, number: int, is_blacks: bool, word: str) -> Fault:
    """Return the fault for any status but LEGAL, naming the written move at which it was found."""
    dots = "..." if is_blacks else "."
    reason, template = _FAULTS[status]
    return Fault(reason, template.format(move=f"{number}{dots} {word}", number=number))
