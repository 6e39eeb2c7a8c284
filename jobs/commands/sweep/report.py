"""Writing the files that people open after a sweep."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import first_rows, in_slices, numbered, with_columns
from plyscore.jobs.commands.personal_pages import page_name
from plyscore.jobs.commands.sweep.case_files import Career, case_page
from plyscore.jobs.commands.sweep.cases import Case, cases_of, rows_by_player
from plyscore.jobs.commands.sweep.event_record import without_opponents
from plyscore.jobs.commands.sweep.findings import Findings
from plyscore.jobs.commands.sweep.library import GameLibrary, OpenedCase
from plyscore.jobs.commands.sweep.lists import write_lists
from plyscore.jobs.commands.sweep.report_page import report_page
from plyscore.jobs.commands.sweep.screening import published
from plyscore.jobs.commands.sweep.withdrawn_cases import withdraw_case
from plyscore.jobs.scored.schema import SCORED_COLUMNS
from plyscore.jobs.storage.file_names import (
    CSV_FILE,
    DEEP_GAMES_FILE,
    MOVE_EVIDENCE_FILE,
    PGN_FILE,
    PLAYERS_FILE,
)
from plyscore.jobs.storage.ownership import OutputFolder
from plyscore.jobs.storage.tables import joined_parquet_bytes, parquet_bytes
from plyscore.jobs.views.moves import annotated_pgn
from plyscore.jobs.views.terminal import progress
from plyscore.strength.fairplay.evidence import move_evidence
from plyscore.strength.fairplay.measures import CHOICES, LOSS, figure_columns
from plyscore.strength.fairplay.table import CAREER, SEARCH, places_in
from plyscore.strength.roster import Person

REPORT_FILE = "report.html"
CASES = "cases"
FILES = (PLAYERS_FILE, CSV_FILE, PGN_FILE, DEEP_GAMES_FILE, MOVE_EVIDENCE_FILE, REPORT_FILE)

# The report opens the most unusual games of its first players, and of more if they have a case.
_LEAST_WITH_GAMES = 20
_MOST_WITH_GAMES = 100
_GAMES_IN_A_CASE = 200  # of one person and pool
_CASES_AT_ONCE = 25
_OF_A_STAGE = [
    "z_level",
    "z_results",
    *(column for name in (*CHOICES, LOSS) for column in figure_columns(name)),
]


def case_name(findings: Findings, person: Person) -> str:
    """A reported game's case has a name of its own, so that it never replaces the person's."""
    name = page_name(CASES, person)
    game_id = findings.scope.selection.game_id
    if not game_id:
        return name
    return f"{name.removesuffix('.html')}-game-{re.sub(r'[^A-Za-z0-9]+', '-', game_id)}.html"


def _earlier_case_names(findings: Findings, person: Person) -> set[str]:
    """The previous sweep may have known a person by another spelling, or without their FIDE id."""
    scope = findings.scope
    flags = scope.previous.flags if scope.previous else []
    earlier = [flag.person for flag in flags if flag.player_id(scope.census) == person.player_id]
    return {case_name(findings, each) for each in [person, *earlier]}


def _unmeasured(games: pa.Table) -> pa.Table:
    blanks = {name: pa.nulls(len(games), games[name].type) for name in _OF_A_STAGE}
    blanks["judged_moves"] = np.zeros(len(games), np.int16)
    return with_columns(games, blanks)


def _shown_games(findings: Findings, library: GameLibrary) -> pa.Table:
    """Return the games of all who are listed or have a case, with their verdicts' figures.

    A game that a player's search passed over has none, as the verdict owes nothing to it.
    """
    players = pa.concat_tables([findings.listed, findings.with_a_case])
    games = findings.screening.games_of(players, library.executor)
    if not findings.stages:
        return games
    searched_players = players.filter(pc.equal(players["stage"], SEARCH))
    is_of_searched = places_in(searched_players, games).is_valid()
    best_first = [
        *(searched.drop_columns("nodes") for searched in findings.stages.games(players)),
        _unmeasured(games.filter(is_of_searched)),
        games.filter(pc.invert(is_of_searched)),
    ]
    games = pa.concat_tables(best_first)
    # A searched game is there twice, and its first row has the search's figures.
    keys = numbered(*games.select([*CAREER, "game_number"]).columns)
    firsts = first_rows(keys)
    return games.take(firsts).sort_by("game_number")


def _careers(findings: Findings, games: pa.Table, library: GameLibrary) -> Iterator[Career]:
    """Yield the careers of each flagged or named person, with a person's pools side by side."""
    with_a_case = findings.with_a_case.sort_by("player_id")
    if not len(with_a_case):
        return
    selection = findings.scope.selection
    other_games = findings.screening.other_games_of(with_a_case, selection, library.executor)
    for players in in_slices(with_a_case, _CASES_AT_ONCE):
        people = players.to_pylist()
        cases = list(map(Case, map(without_opponents, people, rows_by_player(players, games))))
        others = map(without_opponents, people, rows_by_player(players, other_games))
        shown = [case.shown(_GAMES_IN_A_CASE) for case in cases]
        opened = library.opened(people, shown, finds_telling_moves=True)
        yield from map(Career, cases, opened, others)


def _write_cases(
    findings: Findings, games: pa.Table, library: GameLibrary, out: OutputFolder
) -> tuple[dict[str, str], list[OpenedCase]]:
    """Write the case files. Return their names by `player_id`, and the top players' games."""
    names = dict[str, str]()
    of_top_players = list[OpenedCase]()
    count = len(findings.with_a_case["player_id"].unique())
    top = set(findings.listed["player_id"][:_MOST_WITH_GAMES].to_pylist())
    every_career = _careers(findings, games, library)
    with progress("case files written") as show:
        for person, theirs in groupby(every_career, lambda each: Person.of(each.opened.player)):
            careers = list(theirs)
            name = case_name(findings, person)
            page = case_page(library, careers)
            verdicts = [career.opened.player for career in careers]
            if any(each["was_flagged"] and not each["flagged"] for each in verdicts):
                for earlier_name in _earlier_case_names(findings, person):
                    withdraw_case(earlier_name, page, out)
            out.write(name, page)
            names[person.player_id] = name
            if person.player_id in top:
                of_top_players += (career.opened for career in careers)
            show(len(names), count)
    return names, of_top_players


def _pgn(cases: Iterable[OpenedCase]) -> bytes:
    texts = dict[str, str]()
    for case in cases:
        for opened in case.games:
            if opened.game["game_id"] not in texts:
                texts[opened.game["game_id"]] = annotated_pgn(opened.game, opened.annotations)
    return "".join(texts.values()).encode()


def _moves(findings: Findings, cases: Iterable[OpenedCase]) -> pa.Table:
    """Return the evidence of the players' moves in these games."""
    person_columns = findings.players.select(["player", "fide_id"]).schema

    def of_player(person: dict[str, Any], evidence: pa.Table) -> pa.Table:
        people = pa.Table.from_pylist([person] * len(evidence), person_columns)
        return with_columns(people, evidence.drop_columns(["row", "colour"]))

    no_moves = of_player({}, move_evidence(SCORED_COLUMNS.empty_table()))
    tables = (of_player(case.player, case.evidence) for case in cases)
    return pa.concat_tables([no_moves, *tables])


def write_report(
    findings: Findings, library: GameLibrary, command: str, out: OutputFolder
) -> list[str]:
    """Write the lists, the games and the pages, and return their names."""
    games = _shown_games(findings, library)
    case_names, in_cases = _write_cases(findings, games, library, out)

    cases = cases_of(findings.listed, games)
    count_with_games = min(max(len(case_names), _LEAST_WITH_GAMES), _MOST_WITH_GAMES)
    top = findings.listed[:count_with_games].to_pylist()
    unusual = [Case(case.games.take(case.unusual_rows)) for case in cases[: len(top)]]
    in_report = list(library.opened(top, unusual))
    without_a_case = [each for each in in_report if each.player["player_id"] not in case_names]
    shown = [*in_cases, *without_a_case]

    search_index = write_lists(findings, out)
    files: dict[str, bytes | memoryview] = {
        REPORT_FILE: report_page(findings, cases, in_report, case_names, command, search_index),
        PGN_FILE: _pgn(shown),
        MOVE_EVIDENCE_FILE: parquet_bytes(_moves(findings, shown), out.provenance),
    }
    if findings.stages and pc.any(pc.equal(findings.players["stage"], SEARCH)).as_py():
        searched = findings.stages.games(findings.players)
        files[DEEP_GAMES_FILE] = joined_parquet_bytes(map(published, searched), out.provenance)
    for name, data in files.items():
        out.write(name, data)
    return [PLAYERS_FILE, CSV_FILE, *files, *case_names.values()]
