"""Decide whether two records that have the same moves and different ids are of one game."""

from typing import NamedTuple

from plyscore.games.names import fit, index_keys
from plyscore.games.schema import COLOURS, MILLISECONDS_IN_A_DAY

_LONG_GAME_PLIES = 40  # A well-known draw or trap is seldom as long.

PlayerKey = tuple[str, int | str]  # A colour, with a FIDE id or a key of a name.


class Player(NamedTuple):
    name: str | None  # The simplified name, or None for a placeholder such as NN.
    fide_id: int | None


class Record(NamedTuple):
    """What one record says about its game."""

    has_link: bool
    players: tuple[Player, Player]
    result: str | None
    moment: int | None  # Milliseconds since 1970. A date with no time is midnight.
    round: tuple[int, ...]  # The numbers in the Round tag, such as the round and the board.
    time_class: str | None
    plies: int
    start_fen: str | None


def _differ(first: object, second: object) -> bool:
    """Return whether two values are both stated, and are not the same."""
    return first is not None and second is not None and first != second


def _is_same_player(first: Player, second: Player) -> bool:
    if first.fide_id and second.fide_id:
        return first.fide_id == second.fide_id
    if first.name is None or second.name is None:
        return False
    return fit(first.name, second.name)


def _has_time_of_day(moment: int) -> bool:
    return moment % MILLISECONDS_IN_A_DAY > 0


def _may_be_same_day(first: int, second: int) -> bool:
    days_apart = abs(first // MILLISECONDS_IN_A_DAY - second // MILLISECONDS_IN_A_DAY)
    if _has_time_of_day(first) or _has_time_of_day(second):
        # A time is in UTC, but a bare date is local, and so may be a day before or after it.
        return days_apart <= 1
    return days_apart == 0


def _times_differ(first: int, second: int) -> bool:
    return first != second and _has_time_of_day(first) and _has_time_of_day(second)


def _contradict(first: Record, second: Record) -> bool:
    """Return whether two records differ in a way that copies of one game never do."""
    if first.has_link and second.has_link:
        return True
    if first.plies != second.plies or first.start_fen != second.start_fen:
        return True
    if _differ(first.result, second.result):
        return True
    if first.round and second.round and first.round[0] != second.round[0]:
        return True
    players = zip(first.players, second.players, strict=True)
    return any(_differ(one.fide_id, other.fide_id) for one, other in players)


def _details_agree(first: Record, second: Record) -> bool:
    """Return whether the players, the whole round and the class agree, where both state them."""
    for one, other in zip(first.players, second.players, strict=True):
        are_named = one.name is not None and other.name is not None
        if are_named and not _is_same_player(one, other):
            return False
    for one_number, other_number in zip(first.round, second.round, strict=False):
        if one_number != other_number:
            return False
    return not _differ(first.time_class, second.time_class)


def is_same_game(first: Record, second: Record) -> bool:
    """Return whether two records with the same moves and different ids are of one game.

    Nobody plays a long game twice in a day, so one player in common is enough, however the other
    is spelt. A short game may well be played again, so all that both records say must agree.
    """
    if _contradict(first, second):
        return False
    players = zip(first.players, second.players, strict=True)
    if not any(_is_same_player(one, other) for one, other in players):
        return False
    is_long = first.plies >= _LONG_GAME_PLIES
    if first.moment is None or second.moment is None:
        return is_long
    if not _may_be_same_day(first.moment, second.moment):
        return False
    if is_long:
        return True
    return _details_agree(first, second) and not _times_differ(first.moment, second.moment)


def player_keys(record: Record) -> set[PlayerKey]:
    """Return keys for a record's players. Two records with a player in common share a key."""
    keys: set[PlayerKey] = set()
    for colour, player in zip(COLOURS, record.players, strict=True):
        if player.fide_id:
            keys.add((colour, player.fide_id))
        if player.name is not None:
            keys.update((colour, key) for key in index_keys(player.name))
    return keys
