"""run.json: what a run is, and what it has published."""

import secrets
from collections import Counter
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel, Field

from plyscore.jobs.commands.score.shards import Receipt

FORMAT_VERSION = 1
# What must be the same for a run to be continued, and how a message names it.
IDENTITY = {
    "format_version": "another version of plyscore",
    "plyscore": "another version of plyscore",  # which might cut other shards
    "settings": "other filters or another --pool",
    "engine": "another engine or budget",
    "model": "another model",
    "calibration": "another calibration",
}


class Counts(BaseModel):
    read: int = 0
    scored: int = 0
    rejected: int = 0
    filtered: int = 0
    skipped_files: int = 0


class Progress(BaseModel):
    """Everything before this shard of this batch is published."""

    run_id: str = Field(default_factory=lambda: secrets.token_hex(8))
    batch: int = 0
    unit: int = 0
    shard: int = 0
    parts: dict[str, int] = {"games": 0, "rejected": 0}  # the files in each dataset
    files_without_games: int = 0


class Record(BaseModel):
    format_version: int = FORMAT_VERSION
    plyscore: str = Field(default_factory=lambda: version("plyscore"))
    settings: dict[str, Any]
    engine: dict[str, Any]
    model: dict[str, Any]
    calibration: dict[str, Any] | None
    complete: bool = False
    inputs: dict[str, int] = {"files": 0, "bytes": 0}
    counts: Counts = Counts()
    rejected_by_reason: dict[str, int] = {}
    damaged_files: dict[str, str] = {}
    stage_seconds: dict[str, float] = {}
    last_try: dict[str, int | float] = {}
    progress: Progress = Field(default_factory=Progress)

    def add(self, receipt: Receipt) -> None:
        """The next shard in order."""
        counts, progress = self.counts, self.progress
        counts.read += receipt.games + receipt.filtered
        counts.scored += receipt.scored
        counts.rejected += receipt.games - receipt.scored
        counts.filtered += receipt.filtered
        reasons = Counter(self.rejected_by_reason) + Counter(receipt.rejected)
        self.rejected_by_reason = dict(reasons.most_common())
        self.damaged_files |= receipt.damage
        for stage, seconds in receipt.seconds.items():
            self.stage_seconds[stage] = round(self.stage_seconds.get(stage, 0) + seconds, 3)
        progress.files_without_games += receipt.files_without_games
        progress.unit, progress.shard = receipt.next_place
