"""The few sentences that say what a sweep found, and what it did not."""

import math
from collections.abc import Iterator

from plyscore.jobs.commands.census import repeats_sentence, some_of
from plyscore.jobs.commands.sweep.detection import typical_help_caught
from plyscore.jobs.commands.sweep.findings import Findings
from plyscore.jobs.commands.sweep.verdict_words import threshold_text, verdict
from plyscore.jobs.commands.sweep.words import OBSTACLES, STATUSES
from plyscore.jobs.views.phrases import counted, in_a_row
from plyscore.strength.fairplay.verdicts import FLAGGED, NOT_FLAGGED, SCREENED


def _counts(findings: Findings) -> str:
    parts = [f"{count:,} {STATUSES[status]}" for status, count in findings.statuses.items()]
    games = f"{counted(findings.scope.tally.games, 'game')} {findings.scope.selection}".strip()
    who = "named player" if findings.scope.census.named else "player"
    return f"The sweep has {counted(findings.everyone, who)}: {in_a_row(parts)}. It read {games}."


def _who_was_not_judged(findings: Findings) -> Iterator[str]:
    screened = findings.statuses[SCREENED]
    if screened:
        yield (
            f"The sweep only screened {counted(screened, 'player')}. They are ranked, but an "
            "engine judged too few of their moves to say more, or not deeply enough."
        )
    if screened and not findings.stages:
        yield "A sweep that runs Stockfish would judge more players."
    if findings.stages and findings.stages.is_budget_short:
        yield "A larger --budget would let Stockfish search more players."
    for obstacle, count in findings.obstacles.items():
        words = OBSTACLES[obstacle]
        who = counted(count, "player")
        yield f"The sweep could not judge {who}, because {words.cause}. {words.advice}"


def _what_was_left_out(findings: Findings) -> Iterator[str]:
    absent = findings.scope.census.absent
    if absent:
        yield f"No swept game is by {some_of(absent)}, so they are not counted. Check the spelling."
    if findings.scope.tally.undated:
        yield f"Games left out for having no date: {findings.scope.tally.undated:,}."
    if findings.screening.repeats:
        yield repeats_sentence(findings.screening.repeats)


def _what_it_means(findings: Findings) -> Iterator[str]:
    threshold = findings.threshold
    if findings.statuses[FLAGGED] or findings.statuses[NOT_FLAGGED]:
        sweeps = math.floor(round(1 / threshold.by_chance, 6))
        yield (
            f"A flag needs a score of {threshold_text(threshold)}, and is a reason to look, not "
            f"proof of cheating. If everyone were honest, up to 1 sweep in {sweeps:,} would still "
            "flag someone."
        )
    help_caught = typical_help_caught(findings.players) or "Here, any help could have been missed."
    yield f"A player who is not flagged is not cleared. {help_caught}"


def _of_one_game(findings: Findings) -> Iterator[str]:
    yield f"The sweep looked at one game, {findings.scope.selection.game_id}, and flags nobody."
    for player in findings.listed.to_pylist():
        yield verdict(findings, player)
    yield (
        "A reported game was picked for looking odd, and an honest player who plays many games "
        "has some rare ones."
    )


def headline(findings: Findings) -> list[str]:
    """Return the headline, a line at a time. The first has the counts, which add up."""
    if findings.is_of_one_game:
        return list(_of_one_game(findings))
    if not findings.everyone:
        return [
            "The sweep could not judge anybody, because no standard game between people names "
            "a player. Check the scored games."
        ]
    lines = [_counts(findings)]
    if findings.new_flags is not None and findings.statuses[FLAGGED]:
        flags = findings.statuses[FLAGGED]
        lines.append(
            f"Flags that are new since the previous sweep: {findings.new_flags} of {flags}."
        )
    lines += _who_was_not_judged(findings)
    lines += _what_was_left_out(findings)
    lines += _what_it_means(findings)
    return lines
