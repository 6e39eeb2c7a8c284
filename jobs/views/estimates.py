"""The estimates for one side of a game, under the same names in the terminal and on a page."""

from typing import Any

from plyscore.jobs.views.terminal import show_table

ACCURACY = "Accuracy"
MEANINGS = {
    "Elo": "The player's rating, as the game's record gives it.",
    "Rating (80%)": "The rating that both sides' moves suggest, and the range that holds the "
    "true rating four times in five.",
    "Own rating": "The rating that this side's moves alone suggest.",
    "Strength": "The size of this side's errors, expressed as a rating.",
    ACCURACY: "How well the moves kept their winning chances, by Lichess's formula.",
}


def _whole(value: float | None) -> str | None:
    return None if value is None else f"{value:.0f}"


def accuracy_text(accuracy: float | None) -> str | None:
    return None if accuracy is None else f"{accuracy:.0f}%"


def _rating_with_range(game: dict[str, Any], colour: str) -> str | None:
    rating = _whole(game[f"{colour}_rating"])
    low = _whole(game[f"{colour}_rating_low"])
    high = _whole(game[f"{colour}_rating_high"])
    return f"{rating} ({low}-{high})" if low else rating


def estimates_of(game: dict[str, Any], colour: str) -> dict[str, Any]:
    """Return a value for each of the MEANINGS, or None where the game has none."""
    return {
        "Elo": game[f"{colour}_elo"],
        "Rating (80%)": _rating_with_range(game, colour),
        "Own rating": _whole(game[f"{colour}_own_rating"]),
        "Strength": game[f"{colour}_strength"],
        ACCURACY: accuracy_text(game[f"{colour}_accuracy"]),
    }


def show_games(games: list[dict[str, Any]], first: int = 1, with_accuracy: bool = True) -> None:
    """Print a row for each side. `first` is the number of the first game."""
    headings = [name for name in MEANINGS if with_accuracy or name != ACCURACY]

    def cells(game: dict[str, Any], colour: str) -> list[object]:
        estimates = estimates_of(game, colour)
        return [game[colour], *(estimates[name] for name in headings)]

    rows = []
    for number, game in enumerate(games, first):
        rows.append([number, *cells(game, "white"), game["rating_scale"]])
        rows.append([None, *cells(game, "black"), None])
    show_table(None, ["Game", "Player", *headings, "Scale"], rows)
