"""The `show` command, which scores one game in this process."""

import itertools
import logging
from collections import deque
from collections.abc import Callable

import pyarrow as pa

from plyscore.games.faults import DamagedFileError
from plyscore.games.formats.entries import Entry
from plyscore.games.formats.files import read_entries
from plyscore.games.formats.text import TextDecoder
from plyscore.games.parse import parse_games
from plyscore.games.schema import COLOURS
from plyscore.jobs.compiling import compile_once
from plyscore.jobs.errors import CallError, JobError, checking_the_call
from plyscore.jobs.inputs.splits import ReadOptions
from plyscore.jobs.scored.reader import Run
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.scoring.stages import score_in_process
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.views.game import Game, game_view, plies_of
from plyscore.jobs.views.terminal import emit, say, show_games, show_table

logger = logging.getLogger(__name__)

_IN_THE_SUMMARY = ("", "_elo", "_rating", "_rating_low", "_rating_high", "_strength", "_accuracy")
_MOST_TURNING_POINTS, _LEAST_DROP = 6, 5
_SETTLED_PLIES = 10  # the estimate is unstable before this ply


def _missing(location: Location, number: int, count: int) -> CallError:
    if not count:
        return CallError(
            f"{location} holds no chess game. Give PGN, or games in JSON, CSV or Parquet"
        )
    return CallError(f"--game {number} is past the end: {location} has {count:,}")


def _from_run(run: Run, number: int) -> Game:
    count = 0
    for games in run.tables():
        if number <= count + len(games):
            return games.slice(number - count - 1, 1).to_pylist()[0]
        count += len(games)
    raise _missing(run.location, number, count)


def _from_file(location: Location, number: int, options: ReadOptions, scoring: Scoring) -> Game:
    compile_once()
    decoder, latest = TextDecoder(options.encoding), deque[tuple[int, Entry]](maxlen=1)
    with checking_the_call(), location.open() as file:
        try:
            latest.extend(enumerate(itertools.islice(read_entries(file, None, decoder), number), 1))
        except DamagedFileError as error:
            raise JobError(f"{location} is damaged before game {number}: {error}") from error
    if (count := latest[0][0] if latest else 0) < number:
        raise _missing(location, number, count)
    _refuse_if_rejected(games := parse_games([latest[0][1]], pool=options.pool), number)
    warnings = [
        scoring.engine_warning,
        *scoring.pool_warnings(games["pool"].to_pylist()),
    ]
    warnings.append(decoder.used and f"The file is not UTF-8, and was read as {decoder.used}.")
    for warning in filter(None, warnings):
        logger.warning(warning)
    (games,) = score_in_process([games], scoring, engines=1)
    _refuse_if_rejected(games, number)
    return games.to_pylist()[0]


def _refuse_if_rejected(games: pa.Table, number: int) -> None:
    if reason := games["reason"][0].as_py():
        raise JobError(f"game {number} cannot be scored ({reason}): {games['detail'][0]}")


def _show_turning_points(game: Game) -> None:
    plies = plies_of(game)
    if any(ply.drop is not None for ply in plies):
        sizes = {
            at: ply.drop for at, ply in enumerate(plies) if ply.drop and ply.drop >= _LEAST_DROP
        }
        heading = "Winning chances lost"
    else:
        paths = [
            game[f"{ply.mover}_own_trajectory"] or game[f"{ply.mover}_trajectory"] for ply in plies
        ]
        sizes = {
            at: path[at] - path[at - 1]
            for at, path in enumerate(paths)
            if path and at >= _SETTLED_PLIES
        }
        heading = "Change in the mover's rating"
    chosen = sorted(sorted(sizes, key=lambda at: -abs(sizes[at]))[:_MOST_TURNING_POINTS])
    rows = [
        [
            plies[at].label + plies[at].mark[0],
            f"{sizes[at]:.0f}",
            plies[at].evaluation,
            plies[at].best,
        ]
        for at in chosen
    ]
    if rows:
        show_table("Turning points", ["Move", heading, "Score after", "Engine's move"], rows)
    else:
        say("The game has no turning points.")


def _check_page(page: Location) -> None:
    info = page.info()
    if info and (info.kind != "file" or not page.name.lower().endswith((".html", ".htm"))):
        raise CallError(
            f"--out {page} is there already, and is no page. Give a name such as game.html"
        )


def show_game(
    file: str,
    number: int,
    out: str | None,
    options: ReadOptions,
    scale: str | None,
    choose_scoring: Callable[[], Scoring],
) -> None:
    location, page = Location.of(file), out and Location.of(out)
    if page:
        _check_page(page)
    run = Run.at(location, allow_unfinished=True)
    if not run:
        game = _from_file(location, number, options, choose_scoring().on_scale(scale))
    elif options.pool or scale:
        raise CallError(f"{location} is scored already. Give --pool or --scale to plyscore score")
    else:
        game = _from_run(run, number)
    show_games([game], number)
    _show_turning_points(game)
    if page:
        from plyscore.jobs.views.pages import render_with_charts

        page.write(render_with_charts("game.html", game_view(game)))
    estimates = {colour + end: game[colour + end] for colour in COLOURS for end in _IN_THE_SUMMARY}
    estimates["rating_scale"] = game["rating_scale"]
    if not emit("summary", out=page and str(page), game_id=game["game_id"], **estimates) and page:
        say(f"Page: {page}")
