"""What `show` prints about a game's moves."""

from plyscore.games.schema import COLOURS
from plyscore.jobs.views.annotations import Annotations, Game
from plyscore.jobs.views.estimates import ACCURACY, accuracy_text
from plyscore.jobs.views.marks import MISTAKES
from plyscore.jobs.views.moves import Ply, mistake_counts, plies_of
from plyscore.jobs.views.terminal import say, show_table

_MOST_TURNING_POINTS = 6
_SETTLED_PLIES = 10  # the estimate is unstable before this ply

Columns = dict[str, list[str | None]]  # a table's cells, by their heading


def _show_sides(game: Game, annotations: Annotations, plies: list[Ply]) -> None:
    """Print each side's accuracy, and its mistakes if the scores are deep enough."""
    accuracies = annotations.accuracies(game)
    if not annotations.marks_mistakes and all(value is None for value in accuracies.values()):
        return
    headings = ["Player", ACCURACY]
    rows = [[game[colour], accuracy_text(accuracies[colour])] for colour in COLOURS]
    if annotations.marks_mistakes:
        headings += [mark.plural for mark in MISTAKES]
        for row, colour in zip(rows, COLOURS, strict=True):
            row += mistake_counts(plies, colour).values()
    show_table(None, headings, rows)


def _largest(sizes: dict[int, float]) -> list[int]:
    """Return the plies with the largest sizes, in order of play."""
    by_size = sorted(sizes, key=lambda at: abs(sizes[at]), reverse=True)
    return sorted(by_size[:_MOST_TURNING_POINTS])


def _worst_mistakes(plies: list[Ply]) -> Columns:
    drops = {at: ply.drop for at, ply in enumerate(plies) if ply.mistake}
    worst = [plies[at] for at in _largest(drops)]
    return {
        "Move": [ply.label + ply.mark.text for ply in worst],
        "Winning chances lost": [f"{ply.drop:z.0f}" for ply in worst],
        "Score after": [ply.evaluation for ply in worst],
        "Engine's move": [ply.best for ply in worst],
        "Found by": [str(ply.finders or "") for ply in worst],
    }


def _largest_rating_changes(game: Game, plies: list[Ply]) -> Columns:
    changes = {}
    for at, ply in enumerate(plies):
        ratings = game[f"{ply.mover}_own_trajectory"] or game[f"{ply.mover}_trajectory"]
        if ratings and at >= _SETTLED_PLIES:
            changes[at] = ratings[at] - ratings[at - 1]
    largest = _largest(changes)
    return {
        "Move": [plies[at].label for at in largest],
        "Change in the mover's rating": [f"{changes[at]:z.0f}" for at in largest],
    }


def _show_turning_points(columns: Columns) -> None:
    # Embedded scores name no engine's move, and only Maia says who would find it.
    filled = {heading: cells for heading, cells in columns.items() if any(cells)}
    if not filled:
        say("The game has no turning points.")
        return
    rows = [list(row) for row in zip(*filled.values(), strict=True)]
    show_table("Turning points", list(filled), rows)


def show_moves(game: Game, annotations: Annotations) -> None:
    plies = plies_of(game, annotations)
    _show_sides(game, annotations, plies)
    if annotations.marks_mistakes:
        _show_turning_points(_worst_mistakes(plies))
    else:
        _show_turning_points(_largest_rating_changes(game, plies))
    say(annotations.source)
