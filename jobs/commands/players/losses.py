"""The part of a player's page that says where they lose most, against others of their rating."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from plyscore.games import POOL_NAMES
from plyscore.games.columns import floats, mask_of, whole, with_columns
from plyscore.games.jit import Array
from plyscore.jobs.views.phrases import counted
from plyscore.strength.history.move_losses import FIRST_COUNTED_MOVE, move_losses
from plyscore.strength.history.table import changes_nothing
from plyscore.strength.history.weak_spots import (
    LEAST_GAMES,
    LEAST_MOVES,
    MOST_OPENINGS,
    OPENING,
    Losses,
    Part,
    parts_of,
)
from plyscore.strength.quality.moves import LARGEST_COUNTED_LOSS

FetchGames = Callable[[pa.Table], pa.Table]  # returns the scored row of each side's game

_MOST_GAMES = 1_000  # the latest of a history
_TOO_FEW_GAMES = "There are too few games to tell a weak spot from chance."


class _Row(NamedTuple):
    name: str
    losses: Losses
    against_others: str
    finding: str = ""


class LossesView(NamedTuple):
    headlines: Sequence[str]
    groups: Mapping[str, Sequence[_Row]] = {}  # by their headings
    notes: Sequence[str] = ()


def _against_others(losses: Losses) -> str:
    percent = round(100 * (losses.ratio - 1))
    if not percent:
        return "the same"
    return f"{percent}% more" if percent > 0 else f"{-percent}% less"


def _finding(part: Part) -> str:
    if not part.stands_out:
        return ""
    return "weak spot" if part.excess > 0 else "strong point"


def _headlines(parts: list[Part]) -> list[str]:
    """Name the weak spots, the largest first, or say why there is none."""
    if not any(part.can_be_tested for part in parts):
        return [_TOO_FEW_GAMES]
    weak_spots = [part for part in parts if part.stands_out and part.excess > 0]
    weak_spots.sort(key=lambda part: part.excess, reverse=True)
    if not weak_spots:
        return ["No weak spot is larger than chance could make it. More games may show one."]
    return [
        f"Weak spot by {part.kind.lower()}: {part.name}. Against others of this rating, the "
        f"player loses {_against_others(part.losses)} here, and {_against_others(part.rest)} in "
        "their other moves."
        for part in weak_spots
    ]


def _ratings_to_compare_at(history: pa.Table) -> tuple[Array, str]:
    """Return the player's rating in each game, and say where it comes from.

    A game with no tag takes the mean of the others. Failing any, plyscore's own rating is used.
    """
    tags = floats(history["elo"])
    if not np.isnan(tags).all():
        ratings = np.nan_to_num(tags, nan=float(np.nanmean(tags)))
        return ratings, "the player's real rating in each game"
    estimate = np.nanmean(floats(history["rating"]))
    return np.full(len(history), estimate), "the estimated rating, as the games record none"


def _others(sides: pa.Table, source: str) -> str:
    (last,) = sides[-1:].to_pylist()
    pool = POOL_NAMES[last["pool"] or last["rating_scale"]]
    rating = round(floats(sides["compared_at"]).mean(), -1)
    return (
        f"Others is what {pool} players would lose in the same positions and with the same time, "
        f"by a model of real games. It takes {source}, which is about {rating:.0f}."
    )


def _groups(all_moves: Losses, parts: list[Part]) -> dict[str, list[_Row]]:
    groups = {"": [_Row("All moves", all_moves, _against_others(all_moves))]}
    for part in parts:
        if part.kind == OPENING and not part.losses.are_enough:
            continue  # most openings are met only once or twice
        row = _Row(part.name, part.losses, _against_others(part.losses), _finding(part))
        groups.setdefault(f"By {part.kind.lower()}", []).append(row)
    return groups


def _about_openings(parts: list[Part]) -> str:
    if any(part.kind == OPENING and part.losses.are_enough for part in parts):
        return f"At most {MOST_OPENINGS} openings are listed, each with all the moves of its games."
    return "No opening has been played often enough with one colour to be compared."


def _about_clocks(moves: pa.Table) -> str:
    is_unknown = mask_of(moves["time_left"].is_null())
    if is_unknown.all():
        return "These games have no clock times, so nothing can be said about time left."
    text = "Time left is the share of the player's starting time that was on their clock."
    games_without = moves["game"].filter(is_unknown).unique()
    if len(games_without):
        text += f" Clock times are missing in {counted(len(games_without), 'game')}."
    return text


def _left_out(counted_games: int, analysed: int, compared: int) -> Iterator[str]:
    if analysed < counted_games:
        yield f"This leaves out {counted(counted_games - analysed, 'game')} with no engine scores."
    if compared < analysed:
        yield f"Only the latest {compared:,} games with engine scores are compared."


def losses_view(history: pa.Table, fetch_games: FetchGames) -> LossesView:
    """Compare the latest games of one history that count and have engine scores."""
    history = history.filter(~changes_nothing(history))
    if not len(history):
        return LossesView(["There is nothing to compare, as none of these games counts."])
    if not mask_of(history["is_analysed"]).any():
        advice = "Score them with Stockfish, as plyscore score does by default."
        return LossesView([f"This needs engine scores, and these games have none. {advice}"])

    ratings, source = _ratings_to_compare_at(history)
    analysed = with_columns(history, {"compared_at": ratings}).filter(history["is_analysed"])
    sides = analysed[-_MOST_GAMES:]
    left_out = list(_left_out(len(history), len(analysed), len(sides)))
    games = fetch_games(sides)
    if history["elo"].null_count == len(history):
        # An estimate is on today's scale, and must not be raised as an old FIDE tag would be.
        games = with_columns(games, {"played_at": pa.nulls(len(games), games["played_at"].type)})
    moves = move_losses(games, whole(sides["colour"]), floats(sides["compared_at"]))
    all_moves = Losses.of(moves, np.ones(len(moves), bool))
    needed = f"A comparison needs {LEAST_GAMES} games and {LEAST_MOVES} moves."
    if not all_moves.are_enough:
        return LossesView([" ".join([_TOO_FEW_GAMES, needed, *left_out])])

    parts = parts_of(moves)
    notes = [
        "Loss is what a move gives away on average, in hundredths of a pawn, counting at most "
        f"{LARGEST_COUNTED_LOSS} for one move. It covers real choices in undecided positions, from "
        f"move {FIRST_COUNTED_MOVE}.",
        _others(sides, source),
        "A row is marked only if it differs from the player's other moves by more than chance. "
        f"Any other gap between rows may be luck. {needed}",
        _about_openings(parts),
        _about_clocks(moves),
        *left_out,
    ]
    return LossesView(_headlines(parts), _groups(all_moves, parts), notes)
