"""Refusing to add to an OUT whose games were chosen or scored in another way."""

import shlex
from typing import Any

from plyscore.jobs.errors import CallError
from plyscore.jobs.scored.forgotten import is_mask
from plyscore.jobs.scored.record import Record
from plyscore.jobs.storage.locations import Location

START_AGAIN = "Choose another --out, or add --overwrite to discard its scores"


def _compared_settings(record: Record, ignores_forgotten: bool) -> dict[str, Any]:
    """Leave out the filters that are not set, which an earlier release may not have had."""
    settings = {name: value for name, value in record.settings.items() if value}
    others = [player for player in settings.get("players", []) if not is_mask(player)]
    if ignores_forgotten and others:
        settings["players"] = others
    return settings


def _difference_in_games(earlier: Record, new: Record) -> str | None:
    """Name a difference that rescoring would not remove."""
    # A forgotten player may be dropped from --player, but a stopped run must cut the same shards.
    ignores_forgotten = earlier.complete
    if _compared_settings(earlier, ignores_forgotten) != _compared_settings(new, ignores_forgotten):
        return "other filters or another --pool"
    if earlier.engine != new.engine:
        return "another engine or budget"
    if new.settings["sample"] and earlier.sampler != new.sampler and not earlier.complete:
        return "an unfinished --sample of an older kind"
    return None


def _difference_in_numbers(earlier: Record, new: Record) -> str | None:
    """Name a difference that rescoring would remove."""
    if earlier.format_version != new.format_version:
        return "the format of another version of plyscore"
    if earlier.method_version != new.method_version:
        return "the numbers of another version of plyscore"
    if earlier.model["version"] != new.model["version"]:
        return "another model"
    if earlier.scale != new.scale:
        return "another --scale"
    if earlier.calibration != new.calibration:
        return "another calibration"
    return None


def continued(out: Location, earlier: Record, new: Record, advice_on_numbers: str) -> Record:
    """Return the record to go on with, or raise CallError if `new` is of another run."""
    difference = _difference_in_games(earlier, new)
    if difference:
        raise CallError(f"{out} holds a run with {difference}. {START_AGAIN}")
    difference = _difference_in_numbers(earlier, new)
    if difference:
        raise CallError(f"{out} holds a run with {difference}. {advice_on_numbers}")
    return earlier.replace(settings=new.settings, sampler=new.sampler, plyscore=new.plyscore)


def rescoring_advice(
    out: Location, earlier: Record, model: str, calibration: str, scale: str | None
) -> str:
    """Give the commands that continue a run under a new format, model, calibration or scale."""
    new_out = f"{out}-rescored"
    words = ["plyscore", "score", str(out), "--out", new_out]
    if model != "default":
        words += ["--model", model]
    if calibration != "default":
        words += ["--calibration", calibration]
    if scale:
        words += ["--scale", scale]
    if not earlier.complete:
        words.append("--allow-unfinished")
    return (
        f"To keep its analysis, run `{shlex.join(words)}`. Then repeat this command with "
        f"--out {shlex.quote(new_out)}, which scores only the new files"
    )
