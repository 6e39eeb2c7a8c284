"""What a sweep has found, and the sentences that report it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.jobs.commands.sweep.analysis import EngineStage
from plyscore.jobs.commands.sweep.screening import Screening
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.views.terminal import emit, say, show_table
from plyscore.strength.calibration.versions import Setting
from plyscore.strength.fairplay.baseline import NormsUsed
from plyscore.strength.fairplay.measures import MEASURES, TIMING
from plyscore.strength.fairplay.ranking import people, places_in
from plyscore.strength.fairplay.table import (
    NO_POOL,
    NO_RATING,
    NO_REFERENCE,
    TOO_FEW_GAMES,
    UNSETTLED,
    Fields,
)
from plyscore.strength.fairplay.threshold import LEAST_GAMES, Threshold

REPORT_FILE = "report.html"
NOTABLE = 2.0  # a z-score that is worth a sentence
_MOST_SHOWN = 10
# For each signal: its heading, and what a high value says.
WORDS = {
    "hard_moves": (
        "Hard moves",
        "Finds strong moves that honest players of this rating seldom find",
    ),
    "strength": ("Strength", "Makes smaller errors than honest players would in these positions"),
    "network": (
        "Network",
        "The network rates their own moves above those of honest players of this rating",
    ),
    "engine_style": ("Engine style", "Chooses kinds of move that engines like more than people do"),
    "top1": ("Top 1", "Plays the engine's first choice more often than these positions explain"),
    "top2": ("Top 2", "Plays one of the engine's two first choices more often"),
    "top3": ("Top 3", "Plays one of the engine's three first choices more often"),
    "results": ("Results", "Scores more points than the ratings lead one to expect"),
    "two_levels": ("Two levels", "Plays at two levels: some games are far better than the others"),
    "change": ("Change", "Plays better from one game on"),
    "even_times": ("Even times", "Takes an unusually even time over moves"),
    "blind_times": (
        "Blind times",
        "Takes as long over opening moves and recaptures as over other moves",
    ),
}


# For each obstacle to judging a player's level: its cause, and what to do.
_OBSTACLES = {
    NO_POOL: "the games do not say whose ratings they hold. Score them again with --pool",
    NO_REFERENCE: "no reference covers their pool and time class. Calibrate on honest games of "
    "that kind, and give the result as --calibration",
    NO_RATING: "their games have no ratings. Add WhiteElo and BlackElo tags",
    UNSETTLED: "their ratings were not yet settled. Sweep their later games",
    TOO_FEW_GAMES: f"they have under {LEAST_GAMES} games that are long enough in one time class. "
    "Add more of their games",
}
_FIELD_WORTH_A_NOTE = 0.1


def _counted(count: int) -> str:
    return f"{count:,} player{'' if count == 1 else 's'}"


def _figures(player: dict[str, Any]) -> Iterator[str]:
    if player["loss"] is not None:
        yield (
            f"Lost {player['loss']:.0f} centipawns a move in {player['judged_moves']:,} judged "
            f"moves, where an honest player would lose {player['expected_loss']:.0f}."
        )
    if player["top1"] is not None:
        yield (
            f"Played the engine's move in {player['top1']:.0%} of them, where an honest player "
            f"would in {player['expected_top1']:.0%}."
        )
    if player["points"] is not None:
        points, expected = player["points"], player["expected_points"]
        yield f"Scored {points:g} points, where the ratings lead one to expect {expected:.1f}."
    if count := player["unsettled_games"]:
        yield (
            f"The rating was not settled in {count:,} of the {player['games']:,} games, so those "
            "are no evidence and were left out."
        )
    if player["not_judged"]:
        yield f"The sweep could not judge their level, because {_OBSTACLES[player['not_judged']]}."


def reasons_for(player: dict[str, Any]) -> list[str]:
    """Return a sentence for each signal that stands out, and then the player's figures."""
    notable = {name: z for name in WORDS if (z := player[f"z_{name}"] or 0) >= NOTABLE}
    since = f", that of {player['changed_at']:%Y-%m-%d}" if player["changed_at"] else ""
    reasons = [
        f"{WORDS[name][1]}{since if name == 'change' else ''} (z = {notable[name]:.1f})."
        for name in sorted(notable, key=lambda name: -notable[name])
    ]
    return [*(reasons or ["No single signal stands out."]), *_figures(player)]


def _field_notes(fields: Fields) -> Iterator[str]:
    for (pool, time_class), field in sorted(fields.items(), key=str):
        if abs(field.level) >= _FIELD_WORTH_A_NOTE:
            yield (
                f"The field of {pool or 'unknown'} {time_class or 'other'} games plays "
                f"{abs(field.level):.2f} of a game's sd {'above' if field.level > 0 else 'below'} "
                "the reference, which was allowed for."
            )


def _notes(norms_used: NormsUsed) -> list[str]:
    by_origin = defaultdict(list)
    for measure, origin in sorted(norms_used, key=lambda pair: (pair[1], MEASURES.index(pair[0]))):
        if origin or measure not in TIMING:
            by_origin[origin].append(measure)
    dropped = by_origin.pop("", None)
    notes = [f"Compared with {origin}: {', '.join(names)}." for origin, names in by_origin.items()]
    if dropped:
        most = max(norms_used[name, ""] for name in dropped)
        notes.append(
            f"Dropped in up to {most:,} player-games: {', '.join(dropped)}. They have no rating, "
            "or no reference for their pool, time class or model, and too few of the swept "
            "players can stand in."
        )
    return notes


class Findings(NamedTuple):
    players: pa.Table
    threshold: Threshold
    engine: Setting
    games: int
    screening: Screening
    triage: EngineStage | None
    deep: EngineStage | None
    named: Sequence[str]
    absent: list[str]  # the names that no game has

    @property
    def flagged(self) -> int:
        return people(self.players.filter(self.players["flagged"]))

    def not_judged(self) -> dict[str, int]:
        """Return how many people could be judged in no time class, by their first obstacle."""
        left, counts = self.players, {}
        for obstacle in (None, *_OBSTACLES):
            theirs = left.filter(pc.is_in(left["not_judged"], pa.array([obstacle], pa.string())))
            left = left.filter(places_in(theirs, left, apart=()).is_null())
            if obstacle and len(theirs):
                counts[obstacle] = people(theirs)
        return counts

    def headline(self) -> str:
        players, score, by_chance = self.threshold
        obstacles, sentences = self.not_judged(), []
        if has_verdict := self.flagged or self.players["not_judged"].null_count:
            sentences.append(
                f"{self.flagged:,} flagged, of {_counted(players)} with {LEAST_GAMES} or more "
                f"judged games, at a score of {score:.2f}. Chance alone would flag "
                f"{by_chance:.2g}. A flag is a reason to look, not a verdict."
            )
        sentences += [
            f"The sweep could not judge the level of {_counted(count)}, because {_OBSTACLES[name]}."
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
            f"gave a verdict on {_counted(people(triage.screened.players))}. "
            "Only they can be flagged."
        )
        missed = pc.field("screen_score").is_null() & (pc.field("score") >= self.threshold.score)
        if count := people(self.players.filter(missed & pc.field("not_judged").is_null())):
            yield (
                f"The network alone would flag {_counted(count)} whom Stockfish gave no verdict. "
                "A larger --analyse would give more verdicts."
            )
        for note in (*_notes(triage.screened.norms_used), *_field_notes(triage.fields)):
            yield f"With Stockfish. {note}"

    def notes(self) -> list[str]:
        notes = [*_notes(used := self.screening.norms_used), *_field_notes(self.screening.fields)]
        if absent := [name for name in MEASURES if name not in dict(used.keys())]:
            notes.append(f"The screened games cannot give: {', '.join(absent)}.")
        if count := pc.sum(self.players["unsettled_games"], min_count=0).as_py():
            notes.append(
                f"In {count:,} player-games the rating was not settled, so they were left out."
            )
        if self.triage:
            notes += self._triage_notes(self.triage)
        if self.deep:
            count = people(self.deep.screened.players)
            notes.append(f"The top {count:,} were analysed again with {self.deep.engine}.")
            notes += [f"Deep stage. {note}" for note in _notes(self.deep.screened.norms_used)]
        return notes

    def record(self) -> dict[str, Any]:
        return {
            "engine": self.engine.model_dump(),
            "triage_engine": self.triage and self.triage.engine.model_dump(),
            "deep_engine": self.deep and self.deep.engine.model_dump(),
            "games": self.games,
            "analysed_games": self.triage.games if self.triage else 0,
            "threshold": self.threshold._asdict(),
            "flagged": self.flagged,
            "not_judged": self.not_judged(),
            "headline": self.headline(),
            "notes": self.notes(),
        }


def show_findings(findings: Findings, out: Location) -> None:
    if emit("summary", out=str(out), **findings.record()):
        return
    rows = [
        [
            *(row[name] for name in ("rank", "player", "time_class", "games", "elo")),
            None if row["score"] is None else f"{row['score']:.2f}",
            None if row["q_value"] is None else f"{row['q_value']:.2g}",
            "flagged" if row["flagged"] else None,
        ]
        for row in findings.players[:_MOST_SHOWN].to_pylist()
        if row["flagged"] or not row["not_judged"]
    ]
    if rows:
        show_table(None, ["Rank", "Player", "Class", "Games", "Elo", "Score", "q", ""], rows)
    for line in [findings.headline(), *findings.notes(), f"Report: {out / REPORT_FILE}"]:
        say(line)
