"""The page that sets out the evidence on one person. It names nobody else."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import chess
import chess.svg
import pyarrow.compute as pc

from plyscore.jobs.commands.sweep.findings import Findings
from plyscore.jobs.commands.sweep.library import HARD, OpenedGames
from plyscore.jobs.commands.sweep.player_views import Compared, figure_of, honest_range, player_view
from plyscore.jobs.commands.sweep.words import counted, kind_of_games
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.views.annotations import scores_source
from plyscore.jobs.views.game import game_view
from plyscore.jobs.views.moves import plies_of
from plyscore.jobs.views.pages import render_with_charts
from plyscore.strength.calibration.versions import Setting
from plyscore.strength.engine.review import DEEP_ENOUGH, Played
from plyscore.strength.fairplay.performance import Performance
from plyscore.strength.fairplay.table import NO_ENGINE
from plyscore.strength.fairplay.threshold import Threshold
from plyscore.strength.roster import Person

_MOST_DIAGRAMS = 6


def _rating_text(rating: float, scale: Performance) -> str:
    beyond = {scale.ratings[0]: " or less", scale.ratings[-1]: " or more"}.get(rating, "")
    return f"{round(rating, -1):.0f}{beyond}"


def _performances(opened: OpenedGames) -> Iterator[Compared]:
    """Express the loss and the points as ratings, beside the one that the player was judged at."""
    own_rating = opened.player["judged_elo"]
    sides = opened.case.games
    for name, source in {"loss": "the moves", "points": "the results"}.items():
        figure = figure_of(opened.player, name)
        if not figure or not own_rating or not pc.count(sides[f"expected_{name}"]).as_py():
            continue
        if name == "loss":
            scale = Performance.of_moves(
                opened.as_judged, sides, own_rating, float(figure.expected)
            )
        else:
            scale = Performance.of_results(sides, own_rating, float(figure.expected))
        rating = scale.rating_for(float(figure.observed))
        low, high = sorted(map(scale.rating_for, honest_range(figure)))
        yield Compared(
            f"Performance rating from {source}",
            _rating_text(rating, scale),
            f"{own_rating} (the player's mean)",
            f"{_rating_text(low, scale)} to {_rating_text(high, scale)}",
            rating > high,
        )


def _diagrams(opened: OpenedGames, first_view: int) -> Iterator[dict[str, Any]]:
    """Yield the least likely of the telling moves, each with the position before it."""
    moves = [
        (c, row, ply)
        for row, each in enumerate(opened.annotations)
        for ply, c in each.telling.items()
    ]
    for _, row, ply in sorted(sorted(moves)[:_MOST_DIAGRAMS], key=lambda move: move[1:]):
        game = opened.games[row]
        board, move = Played.of(game).board(ply), chess.Move.from_uci(game["moves"][ply])
        arrows = [(move.from_square, move.to_square)]
        yield {
            "game": row + 1,
            "link": f"#game-{first_view + row}-{ply + 1}",
            "ply": plies_of(game, opened.annotations[row])[ply],
            "svg": chess.svg.board(board, orientation=board.turn, arrows=arrows),
        }


def _about_the_moves(opened: OpenedGames, has_diagrams: bool) -> str:
    if opened.player["stage"] == NO_ENGINE:
        return "No move is shown, because no engine analysed these games."
    if not (hard := opened.hard_positions()):
        return "No move is shown, because no judged game has a hard position."
    found, expected = sum(m["is_found"] for m in hard), sum(m["chance"] for m in hard)
    text = (
        f"A position is hard if an honest player of this rating finds the best move at most 1 time "
        f"in {1 / HARD:.0f}. These games have {counted(len(hard), 'hard position')}. The player "
        f"found {found:,} of those moves, and an honest player would find about {expected:.0f}. "
    )
    if not has_diagrams:
        advice = " With --deep 0, the sweep makes no such search." if found else ""
        return f"{text}None is shown, as none was confirmed by a deep search.{advice}"
    if not all(annotations.marks_mistakes for annotations in opened.annotations):
        text += f"Stockfish also chooses each move below at {DEEP_ENOUGH:,} nodes or more. "
    return (
        f"{text}Honest players find such moves too, so the count is the evidence, and no one move."
    )


def _basis(player: dict[str, Any], engine: Setting) -> str:
    if player["loss"] is None:
        return "No judged game has engine scores, so only the results are compared."
    return (
        f"The figures are from {counted(player['judged_games'], 'game')} with "
        f"{scores_source(engine)}. They cover {counted(player['judged_moves'], 'judged move')}: "
        "those after move 10 in undecided positions, without forced moves and plain recaptures."
    )


def _about_the_threshold(threshold: Threshold) -> str:
    if not threshold.players:
        return "Nobody had played enough to be held against a threshold."
    return (
        f"The threshold of {threshold.score:.2f} is set for "
        f"{counted(threshold.players, 'player')}, so that an honest one is flagged at most "
        f"1 time in {threshold.players / threshold.by_chance:,.0f}."
    )


def case_page(findings: Findings, scored: Scored, careers: Sequence[OpenedGames]) -> bytes:
    """Return the page for a person's rows of `players`, one for each pool."""
    games, views, sections = list[dict[str, Any]](), [], []
    for opened in careers:
        player = opened.player
        time_classes = opened.case.games["time_class"].unique().to_pylist()
        diagrams, places = list(_diagrams(opened, len(games))), {}
        for side, game, annotations in opened.each():
            places[side["game_id"], side["colour"]] = len(games)
            games.append(game_view(game, annotations, side["colour"], hides_opponent=True))
        view = player_view(player, opened.case, places, findings.threshold, hides_opponents=True)
        view["comparisons"] += _performances(opened)
        views.append(view)
        days = sorted(filter(None, view["sides"]["date"]))
        section = {
            "kind": kind_of_games(player["pool"], *time_classes),
            "games": counted(player["games"], "game"),
            "days": days and (days[0], days[-1]),
            "basis": _basis(player, findings.engine_of(player)),
            "diagrams": diagrams,
            "about_the_moves": _about_the_moves(opened, bool(diagrams)),
        }
        sections.append(view | section)
    return render_with_charts(
        "case.html",
        {"players": views, "games": games},
        name=str(Person.of(careers[0].player)),
        sections=sections,
        today=datetime.now(UTC).date(),
        swept=counted(findings.games, "game"),
        inputs=", ".join(run.location.name for run in scored.runs),
        threshold=_about_the_threshold(findings.threshold),
        notes=findings.notes,
    )
