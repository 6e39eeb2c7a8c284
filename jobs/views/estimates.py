"""The estimates for one side of a game, under the same names in the terminal and on a page."""

from typing import Any

from plyscore.games.schema import COLOURS
from plyscore.jobs.views.terminal import show_table

MEANINGS = {
    "Elo": "The rating that the game's tags give.",
    "Rating (80%)": "The network's estimate from both sides' moves, and the range that holds the "
    "true rating four times in five.",
    "Own rating": "The network's estimate from this side's moves alone.",
    "Strength": "The size of this side's errors, expressed as a rating.",
    "Accuracy": "How well the moves kept their winning chances, by Lichess's formula.",
}


def estimates_of(game: dict[str, Any], colour: str) -> dict[str, Any]:
    """Return a value for each of the MEANINGS, or None where the game has none."""

    def shown(name: str, unit: str = "") -> str | None:
        value = game[f"{colour}_{name}"]
        return None if value is None else f"{value:.0f}{unit}"

    rating, low, high = (shown(f"rating{end}") for end in ("", "_low", "_high"))
    values = [game[f"{colour}_elo"], f"{rating} ({low}-{high})" if low else rating]
    values += [shown("own_rating"), game[f"{colour}_strength"], shown("accuracy", "%")]
    return dict(zip(MEANINGS, values, strict=True))


def show_games(games: list[dict[str, Any]], first: int = 1) -> None:
    rows = []
    for number, game in enumerate(games, first):
        white, black = ([game[side], *estimates_of(game, side).values()] for side in COLOURS)
        rows += [[number, *white, game["rating_scale"]], [None, *black, None]]
    show_table(None, ["Game", "Player", *MEANINGS, "Scale"], rows)
