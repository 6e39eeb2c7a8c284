"""Writing the files that people open after a sweep."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from plyscore.games.columns import in_slices, with_columns
from plyscore.jobs.commands.personal_pages import page_name
from plyscore.jobs.commands.sweep.case_files import case_page
from plyscore.jobs.commands.sweep.cases import Case, cases_of
from plyscore.jobs.commands.sweep.findings import CASES, REPORT_FILE, Findings
from plyscore.jobs.commands.sweep.library import GameLibrary, OpenedGames
from plyscore.jobs.commands.sweep.player_views import player_view
from plyscore.jobs.commands.sweep.screening import published
from plyscore.jobs.commands.sweep.words import SIGNALS, STATUSES
from plyscore.jobs.scored.schema import SCORED_COLUMNS
from plyscore.jobs.storage.ownership import OutputFolder
from plyscore.jobs.storage.tables import joined_parquet_bytes, parquet_bytes, parquet_writer
from plyscore.jobs.views.game import game_view
from plyscore.jobs.views.moves import annotated_pgn
from plyscore.jobs.views.pages import render_with_charts
from plyscore.jobs.views.terminal import progress
from plyscore.strength.fairplay.evidence import move_evidence
from plyscore.strength.fairplay.measures import FIGURES, figure_columns
from plyscore.strength.fairplay.table import SEARCH
from plyscore.strength.roster import Person

_PLAYERS, _CSV, _PGN = "players.parquet", "players.csv", "games.pgn"
_DEEP_GAMES, _MOVES = "deep_games.parquet", "move_evidence.parquet"
FILES = _PLAYERS, _CSV, _PGN, _DEEP_GAMES, _MOVES, REPORT_FILE

_SIGNAL_COLUMNS = [f"z_{name}" for name in SIGNALS]
_IN_THE_LIST = ["rank", "player", "fide_id", "time_class", "games", "elo", "score", "flagged"]
_IN_THE_LIST += ["q_value", *_SIGNAL_COLUMNS]
_COLUMNS = ["rank", "player", "fide_id", "pool", "time_class", "games", "elo", "status", "score"]
_COLUMNS += ["threshold", "flagged", "is_new", "q_value", "rating_needed", "detectable_help"]
_COLUMNS += ["not_judged", "stage", "nodes"]
_COLUMNS += ["judged_games", "judged_moves", "unsettled_games", "judged_elo", "screen_score"]
_COLUMNS += [*_SIGNAL_COLUMNS, "changed_at"]
_COLUMNS += [column for name in FIGURES for column in figure_columns(name)]

# The report opens the most unusual games of its first players, and of more if they have a case.
_LEAST_WITH_GAMES, _MOST_WITH_GAMES = 20, 100
_GAMES_IN_THE_REPORT, _GAMES_IN_A_CASE = 100, 200  # of one person and pool
_CASES_AT_ONCE = 25


def _spreadsheet_safe(players: pa.Table) -> pa.Table:
    """Put a quote before any name that a spreadsheet would run."""
    safe = pc.replace_substring_regex(players["player"], r"^([=+\-@\t\r＝＋－＠])", r"'\1")
    return players.set_column(_COLUMNS.index("player"), "player", safe)


def _write_list(findings: Findings, out: OutputFolder) -> None:
    """Write the list as Parquet and as CSV, a piece at a time."""
    schema = findings.players.select(_COLUMNS).schema
    with out.drafted(_PLAYERS) as parquet_file, out.drafted(_CSV) as csv_file:
        csv_file.write(codecs.BOM_UTF8)
        with (
            parquet_writer(parquet_file, schema) as parquet,
            pyarrow.csv.CSVWriter(csv_file, schema) as csv,
        ):
            for players in filter(len, findings.in_pieces()):
                piece = players.select(_COLUMNS)
                parquet.write_table(piece)
                csv.write_table(_spreadsheet_safe(piece))


def _judged_games(findings: Findings, library: GameLibrary) -> pa.Table:
    """Return the listed players' games, each from the stage that the player's verdict is from."""
    listed = findings.listed
    not_searched = listed.filter(pc.not_equal(listed["stage"], SEARCH))
    tables = [findings.screening.games_of(not_searched, library.executor)]
    if findings.stages:
        tables += (games.drop_columns("nodes") for games in findings.stages.games(listed))
    return pa.concat_tables(tables)


def _opened_cases(
    findings: Findings, sides: pa.Table, library: GameLibrary
) -> Iterator[OpenedGames]:
    """Yield the games of each flagged or named person, with a person's pools side by side."""
    for players in in_slices(findings.with_a_case.sort_by("player_id"), _CASES_AT_ONCE):
        cases = [case.shown(_GAMES_IN_A_CASE) for case in cases_of(players, sides)]
        yield from library.opened(players.to_pylist(), cases, finds_telling_moves=True)


def _write_cases(
    findings: Findings, sides: pa.Table, library: GameLibrary, out: OutputFolder
) -> tuple[dict[str, str], list[OpenedGames]]:
    """Write the case files. Return their names by `player_id`, and the top players' games."""
    names = dict[str, str]()
    of_top_players = list[OpenedGames]()
    count = len(findings.with_a_case["player_id"].unique())
    top = set(findings.listed["player_id"][:_MOST_WITH_GAMES].to_pylist())
    opened = _opened_cases(findings, sides, library)
    with progress("case files written") as show:
        for person, pools in groupby(opened, lambda each: Person.of(each.player)):
            careers = list(pools)
            names[person.player_id] = page_name(CASES, person)
            out.write(names[person.player_id], case_page(findings, library.scored, careers))
            of_top_players += (c for c in careers if c.player["player_id"] in top)
            show(len(names), count)
    return names, of_top_players


def _page(
    findings: Findings,
    cases: list[Case],
    opened: list[OpenedGames],
    case_names: dict[str, str],
    command: str,
) -> bytes:
    listed = findings.listed
    games = list[dict[str, Any]]()
    players = []
    for at, (player, case) in enumerate(zip(listed.to_pylist(), cases, strict=True)):
        views = {}
        for side, game, annotations in opened[at].each() if at < len(opened) else []:
            views[side["game_id"], side["colour"]] = len(games)
            games.append(game_view(game, annotations, side["colour"]))
        view = player_view(player, case.shown(_GAMES_IN_THE_REPORT), views, findings.threshold)
        view |= {name: player[name] for name in _IN_THE_LIST}
        view |= {"status": STATUSES[player["status"]], "case": case_names.get(player["player_id"])}
        players.append(view)
    signals = [
        [name, words.heading, words.when_high]
        for name, words in SIGNALS.items()
        if listed[f"z_{name}"].null_count < len(listed)
    ]
    data = {"players": players, "signals": signals, "games": games, "command": command}
    text = {"headline": findings.headline(), "notes": findings.notes}
    return render_with_charts("report.html", data, player_count=findings.everyone, **text)


def _pgn(opened: Iterable[OpenedGames]) -> bytes:
    texts = dict[str, str]()
    for some in opened:
        for _, game, annotations in some.each():
            if game["game_id"] not in texts:
                texts[game["game_id"]] = annotated_pgn(game, annotations)
    return "".join(texts.values()).encode()


def _moves(findings: Findings, opened: Iterable[OpenedGames]) -> memoryview:
    """Return the evidence of the players' moves in these games."""

    def of_player(person: dict[str, Any], evidence: pa.Table) -> pa.Table:
        people = pa.Table.from_pylist([person] * len(evidence), person_columns)
        return with_columns(people, evidence.drop_columns(["row", "colour"]))

    person_columns = findings.players.select(["player", "fide_id"]).schema
    tables = [of_player({}, move_evidence(SCORED_COLUMNS.empty_table()))]
    tables += (of_player(some.player, some.evidence) for some in opened)
    return parquet_bytes(pa.concat_tables(tables))


def write_report(
    findings: Findings, library: GameLibrary, command: str, out: OutputFolder
) -> list[str]:
    """Write the lists, the games and the pages, and return their names."""
    sides = _judged_games(findings, library)
    case_names, in_cases = _write_cases(findings, sides, library, out)
    cases = cases_of(findings.listed, sides)
    top = findings.listed[: min(max(len(case_names), _LEAST_WITH_GAMES), _MOST_WITH_GAMES)]
    unusual = [Case(case.unusual) for case in cases[: len(top)]]
    in_report = list(library.opened(top.to_pylist(), unusual))
    without_a_case = [each for each in in_report if each.player["player_id"] not in case_names]

    _write_list(findings, out)
    files: dict[str, bytes | memoryview] = {
        REPORT_FILE: _page(findings, cases, in_report, case_names, command),
        _PGN: _pgn([*in_cases, *without_a_case]),
        _MOVES: _moves(findings, [*in_cases, *without_a_case]),
    }
    if findings.stages and pc.any(pc.equal(findings.players["stage"], SEARCH)).as_py():
        searched = findings.stages.games(findings.players)
        files[_DEEP_GAMES] = joined_parquet_bytes(map(published, searched))
    for name, data in files.items():
        out.write(name, data)
    return [_PLAYERS, _CSV, *files, *case_names.values()]
