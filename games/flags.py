"""Define the flags of a game, and work out those that its tags decide."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import lists, mask_of, offsets_of
from plyscore.games.jit import Array
from plyscore.games.pgn.tags import Tags

FLAGS = (
    "berserk",
    "no_clocks",
    "bot",
    "unrated",
    "chess960",
    "from_position",
    "result_conflict",
    "ambiguous_time_control",
    "provisional",
)

_BOT_EVENT = r"^(play )?vs\.? (the )?(bot|coach|computer)s?\b|^computer (chess )?game$"
_UNRATED_EVENT = (
    r"^(casual|unrated|friendly|offhand)\b(.*\b(game|tournament)\b|$)"
    r"|\bunrated .*\b(game|match)\b"
    r"|\bsimul(s|tan\w*)?\b|simultá|simultané|сеанс"
)
_UNPLAYED = (
    r"^(unplayed|not played|no.?show|walk.?over|bye)$"
    r"|^((won|lost|win|loss) )?(by )?(forfeit|default)(ed)?$"
)


def flag_lists(flags: dict[str, Array]) -> pa.Array:
    """Return, for each game, the list of the names of the FLAGS that are set."""
    is_set = np.column_stack([flags[name] for name in FLAGS])
    _, flag_numbers = is_set.nonzero()  # These run through the games in order.
    names = pa.array(FLAGS).take(flag_numbers)
    return lists(names, offsets_of(is_set.sum(axis=1)))


def has_bot(tags: Tags, linked_ids: pa.Array) -> Array:
    """Return whether either player is a computer."""
    return (
        tags.matches("^bot$", "WhiteTitle", "BlackTitle")
        | tags.matches("^yes$", "WhiteIsComp", "BlackIsComp")
        | tags.matches("^(program|computer)$", "WhiteType", "BlackType")
        | tags.matches(r"^lichess AI level \d", "White", "Black")
        | tags.matches(_BOT_EVENT, "Event")
        | mask_of(pc.starts_with(linked_ids, "chesscom:computer:"))
    )


def is_unrated(tags: Tags, plies: Array, result: pa.Array, start_fens: pa.Array) -> Array:
    """Return whether each game changes no rating, as it was casual, a simul or a forfeit."""
    # Anyone can call a rated arena "Friendly tournament". A change of rating shows what it was.
    changed_a_rating = tags.has("WhiteRatingDiff")
    by_event = tags.matches(_UNRATED_EVENT, "Event", "EventType") & ~changed_a_rating
    only_white_moved = (plies == 1) & mask_of(start_fens.is_null())
    has_result = mask_of(result.is_valid())
    is_forfeit = (only_white_moved & has_result) | tags.matches(_UNPLAYED, "Termination")
    by_tag = tags.matches("^(false|no|0)$", "Rated")
    return by_event | is_forfeit | by_tag
