"""What a sweep has found, and the sentences that report it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.jobs.commands.census import repeats_sentence
from plyscore.jobs.commands.sweep.analysis import EngineStage
from plyscore.jobs.commands.sweep.player_list import PlayerList
from plyscore.jobs.commands.sweep.screening import Screening
from plyscore.jobs.commands.sweep.words import OBSTACLES, counted, kind_of_games, topics
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.views.annotations import scores_source
from plyscore.jobs.views.terminal import emit, say, show_table
from plyscore.strength.calibration.versions import Setting
from plyscore.strength.fairplay.baseline import NormsUsed
from plyscore.strength.fairplay.measures import MEASURES, TIMING
from plyscore.strength.fairplay.ranking import people, places_in
from plyscore.strength.fairplay.table import (
    TOO_FEW_GAMES,
    Fields,
)
from plyscore.strength.fairplay.threshold import LEAST_GAMES, Threshold
from plyscore.strength.roster import Person

REPORT_FILE, CASES = "report.html", "cases"
MOST_LISTED, _MOST_SHOWN = 1_000, 10  # in the report, and in the terminal
_FIELD_WORTH_A_NOTE = 0.1


def _field_notes(fields: Fields) -> Iterator[str]:
    for cohort, field in sorted(fields.items(), key=str):
        if abs(field.level) >= _FIELD_WORTH_A_NOTE:
            yield (
                f"In {kind_of_games(*cohort)}, the whole field plays "
                f"{'better' if field.level > 0 else 'worse'} than usual, by "
                f"{abs(field.level):.2f} of one game's standard deviation. That was allowed for."
            )


def _continued(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]


def _notes(norms_used: NormsUsed) -> list[str]:
    by_origin = defaultdict(list)
    for measure, origin in sorted(norms_used, key=lambda pair: (pair[1], MEASURES.index(pair[0]))):
        if origin or measure not in TIMING:
            by_origin[origin].append(measure)
    dropped = by_origin.pop("", None)
    origins = sorted(by_origin, key=lambda origin: -len(by_origin[origin]))
    notes = [f"The players were compared with {origin}." for origin in origins[:1]]
    notes += [
        f"For {topics(by_origin[origin])}, some or all were compared with {origin}."
        for origin in origins[1:]
    ]
    if dropped:
        most = max(norms_used[name, ""] for name in dropped)
        notes.append(
            f"For up to {counted(most, 'side')} of games it could not compare {topics(dropped)}. "
            "Those have no rating, or no honest reference suits them and too few of the swept "
            "players can stand in for one."
        )
    return notes


@dataclass(frozen=True)
class Findings:
    everyone: PlayerList
    engine: Setting
    games: int
    screening: Screening
    triage: EngineStage | None
    deep: EngineStage | None
    named: Sequence[str]
    absent: list[str]  # the names that no game has

    @property
    def players(self) -> pa.Table:
        return self.everyone.brief

    @property
    def threshold(self) -> Threshold:
        return self.everyone.threshold

    @property
    def flagged(self) -> int:
        return people(self.players.filter(self.players["flagged"]))

    @property
    def listable(self) -> int:
        """The number of rows that the report could list. Named players need no rank."""
        return len(self.players) - (0 if self.named else self.players["rank"].null_count)

    @cached_property
    def listed(self) -> pa.Table:
        """The whole rows of the players who are in the report."""
        return self.everyone.rows(0, min(self.listable, MOST_LISTED))

    @property
    def with_a_case(self) -> pa.Table:
        """Every row of each flagged or named person who is on the report's list."""
        rows = self.listed
        wanted = rows if self.named else rows.filter(rows["flagged"])
        return rows.filter(places_in(wanted, rows, apart=()).is_valid())

    def headline(self) -> str:
        players, score, by_chance = self.threshold
        obstacles, sentences = self.everyone.not_judged, []
        if has_verdict := self.flagged or self.players["not_judged"].null_count:
            sentences.append(
                f"{self.flagged:,} flagged, of {counted(players, 'player')} with {LEAST_GAMES} "
                f"or more judged games, at a score of {score:.2f}. Chance alone would flag "
                f"{by_chance:.2g}. A flag is a reason to look, not a verdict."
            )
        sentences += [
            f"The sweep could not judge the level of {counted(count, 'player')}, "
            f"because {OBSTACLES[name]}."
            for name, count in obstacles.items()
            if self.named or not has_verdict or name != TOO_FEW_GAMES
        ]
        if self.absent:
            more = f" and {len(self.absent) - _MOST_SHOWN:,} more" * (
                len(self.absent) > _MOST_SHOWN
            )
            sentences.append(
                f"The sweep could not judge {'; '.join(self.absent[:_MOST_SHOWN])}{more}, because "
                "no swept game has that name. Check its spelling."
            )
        return " ".join(sentences) or (
            "The sweep could not judge anybody, because no standard game between people names "
            "a player. Check the scored games."
        )

    def _triage_notes(self, triage: EngineStage) -> Iterator[str]:
        yield (
            f"Triage analysed {triage.games:,} of {self.games:,} games with {triage.engine}, and "
            f"gave a verdict on {counted(people(triage.screened.players), 'player')}. "
            "Only they can be flagged."
        )
        missed = pc.field("screen_score").is_null() & (pc.field("score") >= self.threshold.score)
        if count := people(self.players.filter(missed & pc.field("not_judged").is_null())):
            yield (
                f"The network alone would flag {counted(count, 'player')} whom Stockfish gave no "
                "verdict. A larger --analyse would give more verdicts."
            )
        for note in (*_notes(triage.screened.norms_used), *_field_notes(triage.fields)):
            yield f"After triage, {_continued(note)}"

    @cached_property
    def notes(self) -> list[str]:
        notes = [f"The sweep started from games with {scores_source(self.engine)}."]
        notes += [*_notes(used := self.screening.norms_used), *_field_notes(self.screening.fields)]
        if absent := [name for name in MEASURES if name not in dict(used.keys())]:
            notes.append(f"Those games alone do not show {topics(absent, 'or')}.")
        if count := pc.sum(self.players["unsettled_games"], min_count=0).as_py():
            notes.append(
                f"The sweep left out {counted(count, 'side')} of games whose rating was not "
                "settled."
            )
        notes.append(repeats_sentence(self.screening.repeats))
        if self.triage:
            notes += self._triage_notes(self.triage)
        if self.deep:
            count = people(self.deep.screened.players)
            notes.append(
                f"The games of {counted(count, 'player')} were analysed again with "
                f"{self.deep.engine}."
            )
            notes += [
                f"At that depth, {_continued(note)}"
                for note in _notes(self.deep.screened.norms_used)
            ]
        return notes

    def record(self) -> dict[str, Any]:
        return {
            "engine": self.engine.model_dump(),
            "triage_engine": self.triage and self.triage.engine.model_dump(),
            "deep_engine": self.deep and self.deep.engine.model_dump(),
            "games": self.games,
            "repeated_games": self.screening.repeats,
            "analysed_games": self.triage.games if self.triage else 0,
            "threshold": self.threshold._asdict(),
            "flagged": self.flagged,
            "not_judged": self.everyone.not_judged,
            "headline": self.headline(),
            "notes": self.notes,
        }


def show_findings(findings: Findings, out: Location) -> None:
    if emit("summary", out=str(out), **findings.record()):
        return
    rows = [
        [
            row["rank"],
            str(Person.of(row)),
            *(row[name] for name in ("time_class", "games", "elo")),
            None if row["score"] is None else f"{row['score']:.2f}",
            None if row["q_value"] is None else f"{row['q_value']:.2g}",
            "flagged" if row["flagged"] else None,
        ]
        for row in findings.listed[:_MOST_SHOWN].to_pylist()
        if row["flagged"] or not row["not_judged"]
    ]
    if rows:
        show_table(None, ["Rank", "Player", "Class", "Games", "Elo", "Score", "q", ""], rows)
    for line in [findings.headline(), *findings.notes, f"Report: {out / REPORT_FILE}"]:
        say(line)
    if count := people(findings.with_a_case):
        say(f"Case files for {counted(count, 'player')}: {out / CASES}")
