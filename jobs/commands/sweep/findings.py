"""What a sweep has found, and the sentences that report it."""

from collections import defaultdict
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.jobs.commands.sweep.second_stage import SecondStage
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.views.terminal import emit, say, show_table
from plyscore.strength.calibration.versions import Setting
from plyscore.strength.fairplay.baseline import NormsUsed
from plyscore.strength.fairplay.measures import MEASURES, TIMING
from plyscore.strength.fairplay.threshold import LEAST_GAMES, Threshold

REPORT_FILE = "report.html"
NOTABLE = 2.0  # a z-score that is worth a sentence
_MOST_SHOWN = 10
# For each signal: its heading, and what a high value says.
WORDS = {
    "strength": ("Strength", "Makes smaller errors than honest players of this rating"),
    "network": (
        "Network",
        "The network rates their own moves above those of honest players of this rating",
    ),
    "flawless": ("Flawless", "More of their moves lose nothing, in undecided positions"),
    "top1": ("Top 1", "Plays the engine's first choice more often, in undecided positions"),
    "top2": ("Top 2", "Plays one of the engine's two first choices more often"),
    "top3": ("Top 3", "Plays one of the engine's three first choices more often"),
    "finds": ("Finds", "Finds the single moves that punish an opponent's error more often"),
    "runs": ("Runs", "Has longer runs of moves that lose nothing"),
    "two_levels": ("Two levels", "Plays at two levels: some games are far better than the others"),
    "change": ("Change", "Plays better from one game on"),
    "even_times": ("Even times", "Takes an unusually even time over moves"),
    "blind_times": (
        "Blind times",
        "Takes as long over opening moves and recaptures as over other moves",
    ),
}


def reasons_for(player: dict[str, Any]) -> list[str]:
    notable = {name: z for name in WORDS if (z := player[f"z_{name}"] or 0) >= NOTABLE}
    since = f", that of {player['changed_at']:%Y-%m-%d}" if player["changed_at"] else ""
    return [
        f"{WORDS[name][1]}{since if name == 'change' else ''} (z = {notable[name]:.1f})."
        for name in sorted(notable, key=lambda name: -notable[name])
    ]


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
            "or no reference for their pool, time class or engine budget, and too few of the "
            "swept players can stand in."
        )
    return notes


class Findings(NamedTuple):
    players: pa.Table
    threshold: Threshold
    engine: Setting
    norms_used: NormsUsed
    deep: SecondStage | None

    @property
    def flagged(self) -> int:
        return pc.sum(self.players["flagged"], min_count=0).as_py()

    def headline(self) -> str:
        players, score, by_chance = self.threshold
        return (
            f"{self.flagged:,} flagged, of {players:,} players with {LEAST_GAMES} or more judged "
            f"games, at a score of {score:.2f}. Chance alone would flag {by_chance:.2g}. "
            "A flag is a reason to look, not a verdict."
        )

    def notes(self) -> list[str]:
        notes = _notes(self.norms_used)
        if absent := [name for name in MEASURES if name not in dict(self.norms_used.keys())]:
            notes.append(f"The screened games cannot give: {', '.join(absent)}.")
        if self.deep:
            count = len(self.deep.screened.players)
            notes.append(f"The top {count:,} were analysed again with {self.deep.engine}.")
            notes += [f"Second stage. {note}" for note in _notes(self.deep.screened.norms_used)]
        return notes

    def record(self) -> dict[str, Any]:
        return {
            "engine": self.engine.model_dump(),
            "deep_engine": self.deep and self.deep.engine.model_dump(),
            "threshold": self.threshold._asdict(),
            "flagged": self.flagged,
            "notes": self.notes(),
        }


def show_findings(findings: Findings, out: Location) -> None:
    if emit("summary", out=str(out), headline=findings.headline(), **findings.record()):
        return
    rows = [
        [
            *(row[name] for name in ("rank", "player", "time_class", "games", "elo")),
            None if row["score"] is None else f"{row['score']:.2f}",
            None if row["q_value"] is None else f"{row['q_value']:.2g}",
            "flagged" if row["flagged"] else None,
        ]
        for row in findings.players[:_MOST_SHOWN].to_pylist()
    ]
    if rows:
        show_table(None, ["Rank", "Player", "Class", "Games", "Elo", "Score", "q", ""], rows)
    for line in [findings.headline(), *findings.notes(), f"Report: {out / REPORT_FILE}"]:
        say(line)
