"""Writing the files that people open after a sweep."""

import codecs
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from plyscore.games.columns import numbered, whole
from plyscore.jobs.commands.census import Census
from plyscore.jobs.commands.grouping import PLACE_COLUMNS
from plyscore.jobs.commands.personal_pages import page_name
from plyscore.jobs.commands.sweep.case_files import case_page
from plyscore.jobs.commands.sweep.cases import DEEP_STAGE, STAGE, Case, cases_of, deepest_sides
from plyscore.jobs.commands.sweep.findings import CASES, REPORT_FILE, Findings
from plyscore.jobs.commands.sweep.library import GameLibrary, OpenedGames
from plyscore.jobs.commands.sweep.player_views import player_view
from plyscore.jobs.commands.sweep.words import SIGNALS
from plyscore.jobs.scored.schema import SCORED_COLUMNS
from plyscore.jobs.storage.ownership import OutputFolder
from plyscore.jobs.storage.tables import parquet_bytes, parquet_writer
from plyscore.jobs.views.game import game_view
from plyscore.jobs.views.moves import annotated_pgn
from plyscore.jobs.views.pages import render_with_charts
from plyscore.jobs.views.terminal import progress
from plyscore.strength.fairplay.evidence import move_evidence
from plyscore.strength.roster import Person

_PLAYERS, _CSV, _PGN = "players.parquet", "players.csv", "games.pgn"
_ANALYSED_GAMES, _DEEP_GAMES = "analysed_games.parquet", "deep_games.parquet"
_MOVES = "move_evidence.parquet"
FILES = _PLAYERS, _CSV, _PGN, _ANALYSED_GAMES, _DEEP_GAMES, _MOVES, REPORT_FILE
_FIRST_COLUMNS = ["rank", "player", "fide_id", "time_class", "games", "score", "flagged", "q_value"]
_IN_THE_LIST = [*_FIRST_COLUMNS, "elo", *(f"z_{name}" for name in SIGNALS)]
# The report opens the most unusual games of its first players, and of more if they have a case.
_LEAST_WITH_GAMES, _MOST_WITH_GAMES = 20, 100
_GAMES_IN_THE_REPORT, _GAMES_IN_A_CASE = 100, 200  # of one player in one time class
_PEOPLE_AT_ONCE = 25


def _spreadsheet_safe(players: pa.Table) -> pa.Table:
    """Put a quote before any name that a spreadsheet would run."""
    safe = pc.replace_substring_regex(players["player"], r"^([=+\-@\t\r＝＋－＠])", r"'\1")
    return players.set_column(_FIRST_COLUMNS.index("player"), "player", safe)


def _write_list(findings: Findings, out: OutputFolder) -> None:
    """Write the list as Parquet and as CSV, a piece at a time."""
    not_others = (*_FIRST_COLUMNS, "player_id", "suspicion")
    others = [n for n in findings.listed.column_names if n not in not_others]
    schema = findings.listed.select(_FIRST_COLUMNS + others).schema
    with out.drafted(_PLAYERS) as parquet_file, out.drafted(_CSV) as csv_file:
        csv_file.write(codecs.BOM_UTF8)
        with (
            parquet_writer(parquet_file, schema) as parquet,
            pyarrow.csv.CSVWriter(csv_file, schema) as csv,
        ):
            for piece in findings.everyone.pieces():
                parquet.write_table(players := piece.select(schema.names))
                csv.write_table(_spreadsheet_safe(players))


def _stages(findings: Findings) -> list[pa.Table]:
    """Return the sides that each stage measured. A stage that was not run has none."""
    first = findings.screening.leaders_games
    later = (
        stage.screened.games if stage else first[:0] for stage in (findings.triage, findings.deep)
    )
    return [first, *later]


def _write_cases(
    findings: Findings, sides: pa.Table, library: GameLibrary, out: OutputFolder
) -> dict[str, str]:
    """Write a page for each flagged or named person. Return its name by their `player_id`."""
    rows, names = findings.with_a_case, dict[str, str]()
    owners = numbered(rows["player_id"])
    count = int(owners.max(initial=-1)) + 1
    with progress("case files written") as show:
        for start in range(0, count, _PEOPLE_AT_ONCE):
            is_next = (start <= owners) & (owners < start + _PEOPLE_AT_ONCE)
            some = rows.filter(is_next)
            cases = [case.shown(_GAMES_IN_A_CASE) for case in cases_of(some, sides)]
            by_person = dict[int, list[tuple[dict[str, Any], OpenedGames]]]()
            opened = library.with_telling_moves(library.opened(cases))
            for owner, player, games in zip(owners[is_next], some.to_pylist(), opened, strict=True):
                by_person.setdefault(owner, []).append((player, games))
            for owner, careers in by_person.items():
                person = Person.of(careers[0][0])
                name = page_name(CASES, person)
                out.write(name, case_page(findings, library.scored, careers))
                names[person.player_id] = name
                show(int(owner) + 1, count)
    return names


def _page(
    findings: Findings,
    cases: list[Case],
    opened: list[OpenedGames],
    case_names: dict[str, str],
    command: str,
) -> bytes:
    listed, games, players = findings.listed, list[dict[str, Any]](), []
    for at, (player, case) in enumerate(zip(listed.to_pylist(), cases, strict=True)):
        views = {}
        for side, game, annotations in opened[at].each() if at < len(opened) else []:
            views[side["game_id"], side["colour"]] = len(games)
            games.append(game_view(game, annotations, side["colour"]))
        view = player_view(player, case.shown(_GAMES_IN_THE_REPORT), views, findings.threshold)
        view |= {name: player[name] for name in _IN_THE_LIST}
        players.append(view | {"case": case_names.get(player["player_id"])})
    signals = [
        [name, words.heading, words.when_high]
        for name, words in SIGNALS.items()
        if listed[f"z_{name}"].null_count < len(listed)
    ]
    data = {"players": players, "signals": signals, "games": games, "command": command}
    text = {"headline": findings.headline(), "notes": findings.notes}
    return render_with_charts("report.html", data, player_count=findings.listable, **text)


def _game_files(
    opened: list[OpenedGames], players: pa.Table, census: Census
) -> Iterator[tuple[str, Any]]:
    """Yield the PGN of some games, and the evidence of these players' moves in them."""
    annotated = {
        game["game_id"]: (game, notes) for some in opened for _, game, notes in some.each()
    }
    yield _PGN, "".join(annotated_pgn(*each) for each in annotated.values()).encode()
    games = pa.Table.from_pylist([game for game, _ in annotated.values()], SCORED_COLUMNS)
    evidence = move_evidence(census.identified(games))
    owners = pc.index_in(evidence["player_id"], whole(players["player_id"]))
    evidence = evidence.drop_columns("player_id")
    for place, name in enumerate(["player", "fide_id"]):
        evidence = evidence.add_column(place, name, players[name].take(owners))
    yield _MOVES, parquet_bytes(evidence.filter(owners.is_valid()))


def write_report(
    findings: Findings, census: Census, library: GameLibrary, command: str, out: OutputFolder
) -> list[str]:
    """Write the lists, the games and the pages, and return their names."""
    sides = deepest_sides(_stages(findings))
    case_names = _write_cases(findings, sides, library, out)
    cases = cases_of(findings.listed, sides)
    top = findings.listed[: min(max(len(case_names), _LEAST_WITH_GAMES), _MOST_WITH_GAMES)]
    opened = library.opened([Case(case.unusual) for case in cases[: len(top)]])
    deepest = library.opened([Case(sides.filter(pc.field(STAGE) == DEEP_STAGE))])
    _write_list(findings, out)
    files: dict[str, bytes | memoryview] = {
        REPORT_FILE: _page(findings, cases, opened, case_names, command),
        **dict(_game_files([*opened, *deepest], top, census)),
    }
    for name, stage in {_ANALYSED_GAMES: findings.triage, _DEEP_GAMES: findings.deep}.items():
        if stage:
            files[name] = parquet_bytes(
                stage.screened.games.drop_columns(["player_id", *PLACE_COLUMNS])
            )
    for name, data in files.items():
        out.write(name, data)
    return [_PLAYERS, _CSV, *files, *set(case_names.values())]
