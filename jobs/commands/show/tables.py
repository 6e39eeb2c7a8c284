"""What `show` prints about a game's moves."""

from plyscore.games.schema import COLOURS
from plyscore.jobs.views.annotations import Annotations, Game
from plyscore.jobs.views.moves import MISTAKES, Ply, mistake_counts, plies_of
from plyscore.jobs.views.terminal import say, show_table

_MOST_TURNING_POINTS = 6
_SETTLED_PLIES = 10  # the estimate is unstable before this ply


def _rating_changes(game: Game, plies: list[Ply]) -> dict[int, float]:
    paths = [
        game[f"{ply.mover}_own_trajectory"] or game[f"{ply.mover}_trajectory"] for ply in plies
    ]
    return {
        at: path[at] - path[at - 1]
        for at, path in enumerate(paths)
        if path and at >= _SETTLED_PLIES
    }


def show_moves(game: Game, annotations: Annotations) -> None:
    """Print the turning points, and each side's mistakes if the scores are deep enough."""
    plies = plies_of(game, annotations)
    if annotations.marks_mistakes:
        counts = [[game[side], *mistake_counts(plies, side).values()] for side in COLOURS]
        show_table(None, ["Player", *(mark.plural for mark in MISTAKES)], counts)
        sizes = {at: ply.drop for at, ply in enumerate(plies) if ply.mark in MISTAKES}
        headings = ["Move", "Winning chances lost", "Score after", "Engine's move"]
    else:
        sizes, headings = _rating_changes(game, plies), ["Move", "Change in the mover's rating"]
    chosen = sorted(sorted(sizes, key=lambda at: -abs(sizes[at]))[:_MOST_TURNING_POINTS])
    rows = [
        [
            plies[at].label + plies[at].mark.text,
            f"{sizes[at]:.0f}",
            plies[at].evaluation,
            plies[at].best,
        ]
        for at in chosen
    ]
    if rows:
        show_table("Turning points", headings, [row[: len(headings)] for row in rows])
    else:
        say("The game has no turning points.")
    say(annotations.source)
