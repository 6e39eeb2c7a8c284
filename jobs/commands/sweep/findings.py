"""What a sweep has found, and the sentences that report it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games import POOL_NAMES
from plyscore.games.columns import mask_of, whole, with_columns
from plyscore.games.jit import Array
from plyscore.jobs.commands.census import Census, repeats_sentence, some_of
from plyscore.jobs.commands.sweep.scope import Scope
from plyscore.jobs.commands.sweep.screening import MOST_LISTED, Screening, counts_of
from plyscore.jobs.commands.sweep.stages import Stages
from plyscore.jobs.commands.sweep.words import (
    OBSTACLES,
    STATUSES,
    core_time,
    counted,
    in_a_row,
    kind_of_games,
)
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import ipc_table
from plyscore.jobs.views.annotations import scores_source
from plyscore.jobs.views.terminal import emit, say, show_table
from plyscore.strength.calibration.references import HARD_MOVES
from plyscore.strength.calibration.versions import Setting, Version
from plyscore.strength.fairplay.choosing import NODES_A_CORE_HOUR
from plyscore.strength.fairplay.field import Fields
from plyscore.strength.fairplay.table import SEARCH
from plyscore.strength.fairplay.threshold import Threshold
from plyscore.strength.fairplay.verdicts import FLAGGED, NOT_FLAGGED, NOT_JUDGED, SCREENED, Verdicts
from plyscore.strength.roster import Person

REPORT_FILE, CASES = "report.html", "cases"
_MOST_SHOWN = 10  # in the terminal
_FIELD_WORTH_A_NOTE = 0.1
_ROWS_AT_ONCE = 50_000


def _field_notes(fields: Fields, judge: str) -> Iterator[str]:
    for cohort, field in sorted(fields.items(), key=str):
        shift = min(abs(field.line[0]), field.largest_shift)
        if shift >= _FIELD_WORTH_A_NOTE:
            yield (
                f"By {judge}, the whole field plays {'better' if field.line[0] > 0 else 'worse'} "
                f"than usual in {kind_of_games(*cohort)}, by {shift:.2f} of one game's standard "
                "deviation. That was allowed for."
            )


def _origin(version: Version) -> str:
    players = " ".join(filter(None, ["honest", POOL_NAMES.get(version.pool or ""), "players"]))
    engine = f", made with {version.engine}" if version.engine.nodes else ""
    return f"{players} (calibration {version.version}{engine})"


@dataclass(frozen=True)
class Findings:
    players: pa.Table  # the verdicts, in no order
    order: Array  # their rows by rank
    threshold: Threshold
    scope: Scope
    screening: Screening
    stages: Stages | None

    @classmethod
    def of(
        cls,
        verdicts: Verdicts,
        scope: Scope,
        screening: Screening,
        stages: Stages | None,
    ) -> Self:
        players, order = verdicts.final()
        players = with_columns(players, {"is_new": scope.is_new(players)})
        return cls(players, order, verdicts.threshold, scope, screening, stages)

    @property
    def games(self) -> int:
        return self.scope.tally.games

    @property
    def census(self) -> Census:
        return self.scope.census

    @property
    def engine(self) -> Setting:
        """The setting that the games were scored with."""
        return self.screening.screen.baseline.engine

    def engine_of(self, player: dict[str, Any]) -> Setting:
        """Return the setting that a player's verdict rests on."""
        if self.stages and player["stage"] == SEARCH:
            return self.stages.searcher.engine(player["nodes"])
        return self.engine

    @cached_property
    def statuses(self) -> dict[str, int]:
        counts = counts_of(self.players["status"])
        counts[NOT_JUDGED] += self.screening.set_aside.total()
        return {status: counts[status] for status in STATUSES}

    @cached_property
    def obstacles(self) -> dict[str, int]:
        counts = counts_of(self.players["not_judged"]) + self.screening.set_aside
        return {obstacle: counts[obstacle] for obstacle in OBSTACLES if counts[obstacle]}

    @property
    def everyone(self) -> int:
        return sum(self.statuses.values())

    def in_pieces(self) -> Iterator[pa.Table]:
        """Yield everyone's verdict in the order of the list."""
        for start in range(0, len(self.order), _ROWS_AT_ONCE):
            yield self.players.take(self.order[start : start + _ROWS_AT_ONCE])
        for file in self.screening.set_aside_files:
            players, _ = Verdicts(ipc_table(file.read()), self.threshold).final()
            yield with_columns(players, {"is_new": self.scope.is_new(players)})

    @cached_property
    def listed(self) -> pa.Table:
        """The players who are in the report."""
        return self.players.take(self.order[:MOST_LISTED])

    @property
    def with_a_case(self) -> pa.Table:
        """Every row of each flagged or named person who is on the report's list."""
        rows = self.listed
        wanted = rows if self.census.named else rows.filter(rows["flagged"])
        return rows.filter(mask_of(pc.is_in(rows["player_id"], whole(wanted["player_id"]))))

    def _headline_sentences(self) -> Iterator[str]:
        counts = self.statuses
        if counts[NOT_JUDGED] < self.everyone:
            parts = [
                f"{count:,} {STATUSES[status]}"
                for status, count in counts.items()
                if count or status in (FLAGGED, NOT_FLAGGED)
            ]
            yield f"The sweep has {counted(self.everyone, 'player')}: {in_a_row(parts)}."
            yield (
                f"The threshold is {self.threshold.score:.2f}. Chance alone would flag at most "
                f"{self.threshold.by_chance:.2g} on average. A flag is a reason to look, not a "
                "verdict."
            )
        if counts[SCREENED]:
            yield (
                "Players who were only screened are ranked, but no engine judged their games "
                "deeply enough for their level."
            )
        if self.stages and self.stages.is_budget_short:
            yield "A larger --budget would let Stockfish search more players."
        for obstacle, count in self.obstacles.items():
            who = counted(count, "player")
            yield f"The sweep could not judge {who}, because {OBSTACLES[obstacle]}."
        if absent := self.census.absent:
            yield (
                f"The sweep could not judge {some_of(absent)}, because no swept game has that "
                "name. Check its spelling."
            )

    def headline(self) -> str:
        return " ".join(self._headline_sentences()) or (
            "The sweep could not judge anybody, because no standard game between people names "
            "a player. Check the scored games."
        )

    def _search_notes(self, stages: Stages) -> Iterator[str]:
        searched = self.players["nodes"].filter(pc.equal(self.players["stage"], SEARCH))
        for nodes, count in sorted(counts_of(searched).items()):
            engine = stages.searcher.engine(nodes)
            yield f"The last judge of {counted(count, 'player')} was {engine}."
        yield from _field_notes(stages.fields or {}, "Stockfish's search")
        spent, budget = (core_time(n / NODES_A_CORE_HOUR) for n in (stages.spent, stages.budget))
        yield f"Those searches cost about {spent}, and the budget was {budget}."

    @cached_property
    def notes(self) -> list[str]:
        screen = self.screening.screen
        notes = [f"The sweep started from games with {scores_source(self.engine)}."]
        versions = [screen.baseline.versions[at] for at in sorted(self.screening.versions_used)]
        if versions:
            origins = in_a_row(list(map(_origin, versions)))
            notes.append(f"It first compared the players with {origins}.")
        notes += _field_notes(screen.fields[HARD_MOVES], "those scores")
        judged = self.players.select(["unsettled_games"]).filter(self.players["rank"].is_valid())
        if count := pc.sum(judged["unsettled_games"], min_count=0).as_py():
            notes.append(
                f"A ranked player's rating was not settled in {counted(count, 'game')}. Each was "
                "judged against the highest that the rating may really have been."
            )
        notes.append(repeats_sentence(self.screening.repeats))
        if self.stages and self.stages.searched_games:
            notes += self._search_notes(self.stages)
        return notes

    def record(self) -> dict[str, Any]:
        stages = self.stages
        return {
            "engine": self.engine.model_dump(),
            "deep_engine": stages and stages.searcher.engine(stages.depths[-1]).model_dump(),
            "games": self.games,
            "repeated_games": self.screening.repeats,
            "analysed_games": stages.searched_games if stages else 0,
            "core_hours": round(stages.spent / NODES_A_CORE_HOUR, 4) if stages else 0,
            "threshold": self.threshold._asdict(),
            "flagged": self.statuses[FLAGGED],
            "statuses": self.statuses,
            "not_judged": self.obstacles,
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
            STATUSES[row["status"]],
        ]
        for row in findings.listed[:_MOST_SHOWN].to_pylist()
        if row["status"] != NOT_JUDGED
    ]
    if rows:
        show_table(None, ["Rank", "Player", "Class", "Games", "Elo", "Score", "q", "Status"], rows)
    for line in [findings.headline(), *findings.notes, f"Report: {out / REPORT_FILE}"]:
        say(line)
    if count := len(findings.with_a_case["player_id"].unique()):
        say(f"Case files for {counted(count, 'player')}: {out / CASES}")
