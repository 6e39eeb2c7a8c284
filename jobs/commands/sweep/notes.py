"""How a sweep was made, in plain words, for the report and for each case file."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow.compute as pc

from plyscore.games import POOL_NAMES
from plyscore.jobs.commands.census import repeats_sentence
from plyscore.jobs.commands.sweep.findings import Findings
from plyscore.jobs.commands.sweep.screening import counts_of
from plyscore.jobs.commands.sweep.verdict_words import false_flag_odds, threshold_text
from plyscore.jobs.commands.sweep.words import Player, core_time, judge_words, kind_of_games
from plyscore.jobs.views.phrases import counted, in_a_row
from plyscore.strength.calibration.references import HARD_MOVES
from plyscore.strength.calibration.versions import shipped_versions
from plyscore.strength.engine.judge import PREPARED_PLIES
from plyscore.strength.fairplay.choosing import NODES_A_CORE_HOUR
from plyscore.strength.fairplay.field import Cohort, Fields
from plyscore.strength.fairplay.search import MOST_GAMES
from plyscore.strength.fairplay.signals import MOST_MOVES
from plyscore.strength.fairplay.table import NO_ENGINE, SCORES, SEARCH
from plyscore.strength.fairplay.verdicts import LEAST_JUDGED_MOVES, LEAST_MOVES_PLAYED

_SHIFT_WORTH_A_NOTE = 0.1  # of one game's sd


def _fields_of(findings: Findings, stage: str) -> Fields:
    if stage == SEARCH and findings.stages:
        return findings.stages.fields or {}
    return findings.screening.screen.fields[HARD_MOVES] if stage == SCORES else {}


def _shift_sentences(shifts: Mapping[Cohort, float], who: str, of_whom: str) -> Iterator[str]:
    for cohort, shift in sorted(shifts.items(), key=str):
        if abs(shift) < _SHIFT_WORTH_A_NOTE:
            continue
        played = "better" if shift > 0 else "worse"
        expected = "more" if shift > 0 else "less"
        yield (
            f"In {kind_of_games(*cohort)}, the players here {who} played {played} than is usual "
            f"for their ratings, so {expected} was expected of {of_whom}."
        )


def _field_sentences(fields: Fields) -> Iterator[str]:
    shifts = {cohort: field.line[0] for cohort, field in fields.items()}
    return _shift_sentences(shifts, who="as a whole", of_whom="each")


def _sentences_at_a_rating(fields: Fields, rating: int) -> Iterator[str]:
    """A field's shift is a line in the rating, so one player's can have the opposite sign."""
    shifts = {cohort: field.shifts(np.array([rating])).item() for cohort, field in fields.items()}
    return _shift_sentences(shifts, who="of about this rating", of_whom="this player")


def _judges(findings: Findings) -> Iterator[str]:
    """Say who judged how many of the ranked players."""
    players = findings.players.select(["stage", "nodes"])
    if not findings.scope.census.named:
        players = players.filter(findings.players["rank"].is_valid())
    stages = counts_of(players["stage"])
    if stages[NO_ENGINE]:
        yield f"No engine judged the moves of {counted(stages[NO_ENGINE], 'player')}."
    if stages[SCORES]:
        who = counted(stages[SCORES], "player")
        first = f"The moves of {who} were judged by {judge_words(findings.engine)}."
        yield " ".join([first, *_field_sentences(_fields_of(findings, SCORES))])
    if stages[SEARCH] and findings.stages:
        searched = players["nodes"].filter(pc.equal(players["stage"], SEARCH))
        sentences = []
        for nodes, count in sorted(counts_of(searched).items()):
            judge = judge_words(findings.stages.searcher.engine(nodes))
            sentences.append(f"The moves of {counted(count, 'player')} were judged by {judge}.")
        yield " ".join([*sentences, *_field_sentences(_fields_of(findings, SEARCH))])


def _references(findings: Findings) -> Iterator[str]:
    shipped = shipped_versions()
    pools = {version.pool for version in findings.references if version in shipped}
    origins = []
    if pools:
        names = sorted(POOL_NAMES[pool] for pool in pools if pool)
        origins.append(f"the {in_a_row(names)} games that plyscore has learned from")
    if any(version not in shipped for version in findings.references):
        origins.append("the games that were given as a calibration")
    if origins:
        yield f"Everyone was first compared with honest players in {in_a_row(origins)}."


def _cost(findings: Findings) -> Iterator[str]:
    stages = findings.stages
    if not stages or not stages.searched_games:
        return
    spent = core_time(stages.spent / NODES_A_CORE_HOUR) if stages.spent else "nothing"
    budget = core_time(stages.budget / NODES_A_CORE_HOUR)
    sentence = f"Stockfish's searches took {spent} of a budget of {budget}."
    if findings.scope.previous:
        sentence += " Those that the previous sweep handed on were free."
    yield sentence


def about_the_threshold(findings: Findings) -> Iterator[str]:
    threshold = findings.threshold
    if threshold.players and not findings.is_of_one_game:
        yield (
            f"A flag needs a score of {threshold_text(threshold)}. That is set for a sweep of "
            f"{counted(threshold.players, 'player')} with enough moves, so that "
            f"{false_flag_odds(threshold)} is flagged. It is higher in a larger sweep."
        )


def report_notes(findings: Findings) -> list[str]:
    notes = [*_judges(findings), *_references(findings), *about_the_threshold(findings)]
    ranked = findings.players["rank"].is_valid()
    unsettled = pc.sum(findings.players["unsettled_games"].filter(ranked)).as_py()
    if unsettled:
        notes.append(
            f"A ranked player's rating was not settled in {counted(unsettled, 'game')}. Each was "
            "judged at the highest that the rating may really have been."
        )
    if len(findings.players["pool"].unique()) > 1:
        notes.append("A person who plays on two rating lists counts as two players.")
    notes.append("Games with a declared bot, Chess960 and games from a set position are left out.")
    notes.append(repeats_sentence(findings.screening.repeats))
    notes += findings.scope.census.notices
    notes += _cost(findings)
    return notes


def case_notes(findings: Findings, player: Player, time_classes: Iterable[str | None]) -> list[str]:
    """Return what bears on one verdict. Unlike the report's notes, it names nobody else."""
    games = kind_of_games(player["pool"])
    if player["stage"] == NO_ENGINE:
        return [f"No engine judged this player's {games}."]
    cohorts = {(player["pool"], time_class) for time_class in time_classes}
    fields = _fields_of(findings, player["stage"])
    own_fields = {cohort: field for cohort, field in fields.items() if cohort in cohorts}
    notes = [f"This player's {games} were judged by {judge_words(findings.engine_of(player))}."]
    if player["judged_elo"] is not None:
        notes += _sentences_at_a_rating(own_fields, player["judged_elo"])
    return notes


def method_figures() -> dict[str, Any]:
    """Return the figures that the pages' account of the method quotes."""
    return {
        "opening_moves": PREPARED_PLIES // 2,
        "least_judged": LEAST_JUDGED_MOVES,
        "least_played": LEAST_MOVES_PLAYED,
        "most_from_a_game": MOST_MOVES,
        "most_games": MOST_GAMES,
    }
