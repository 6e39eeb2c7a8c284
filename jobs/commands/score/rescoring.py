"""Scoring the output of earlier runs again, with their analysis and their list of input files."""

import logging
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from plyscore.jobs.commands.score.changes import Changes, match_files
from plyscore.jobs.errors import CallError
from plyscore.jobs.inputs.finding import InputFile
from plyscore.jobs.scored.ledger import INHERITED, LedgerEntry, path_of, read_ledger
from plyscore.jobs.scored.reader import Run, Scored
from plyscore.jobs.scored.record import FileOutcome, Record
from plyscore.jobs.scored.schema import check_games_file
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.storage.locations import Location, side_by_side
from plyscore.jobs.storage.records import OwnOutputs
from plyscore.strength.engine.budgets import EMBEDDED, OFF, budget_of

logger = logging.getLogger(__name__)


def runs_to_rescore(
    arguments: Sequence[str], out: Location | None, allow_unfinished: bool
) -> list[Run]:
    """Return the runs that INPUT names, or none if it names archives."""
    locations = list(dict.fromkeys(map(Location.of, arguments)))
    # A folder of archives may be its own OUT.
    if (
        out
        and out in locations
        and (files := out.files())
        and all(map(OwnOutputs().__contains__, files))
    ):
        raise CallError(f"{out} cannot be rescored in place. Choose another --out")
    runs = [run for at in locations if at != out and (run := Run.at(at, allow_unfinished))]
    if 0 < len(runs) < len(locations):
        raise CallError("scored output and archives cannot be mixed. Score them one after another")
    side_by_side(check_games_file, [file.location for run in runs for file in run.files])
    return runs


def choose_scoring(
    runs: Sequence[Run],
    engine: str | None,
    nodes: int | None,
    model: str,
    calibration: str,
    stockfish: str | None,
) -> Scoring:
    """Keep the analysis of the runs that are rescored, unless the options ask for another."""
    if not runs:
        return Scoring.of(engine or "standard", nodes, model, calibration, stockfish)
    earlier, setting = runs[0].record.engine["setting"], Scored(list(runs)).common_engine()
    if engine == EMBEDDED and earlier == OFF:
        raise CallError("a run with --engine off keeps no %eval. Score the archive itself")
    if engine is None or engine == EMBEDDED:
        engine, nodes = earlier, setting.nodes if nodes is None else nodes
    budget = budget_of(engine, nodes)
    if budget == (setting.nodes, setting.lines) if budget else (engine, nodes) == (earlier, None):
        return Scoring.keeping_scores(earlier, setting, model, calibration)
    return Scoring.of(engine, nodes, model, calibration, stockfish)


def inherited_settings(given: dict[str, Any], runs: Sequence[Run]) -> dict[str, Any]:
    """Return the filters that the rescored games have passed, so that new files can pass the same.

    Filters that cannot be stated as one are kept apart. No later command then matches them.
    """
    if not runs:
        return given
    earlier = [run.record.settings for run in runs]
    merged = earlier[0] | {name: value for name, value in given.items() if value}
    agree = all(each == earlier[0] for each in earlier)
    is_kept = all(merged[name] == value for name, value in earlier[0].items() if value)
    has_new_seed = earlier[0].get("sample") and merged["seed"] != earlier[0]["seed"]
    if agree and is_kept and not has_new_seed:
        return given | merged
    return given | {"earlier_settings": earlier}


def _inherited_entries(run: Run) -> Iterator[LedgerEntry]:
    ledger, record = read_ledger(run.location, run.record), run.record
    if not ledger and record.inputs["files"]:
        logger.warning(
            "%s has lost its list of input files, so the rescored output will not know them.",
            run.location,
        )
    planned = [entry for entry in ledger if entry.plan == record.progress.plan]
    was_rescoring = any(entry.is_scored for entry in planned)
    archives = [entry for entry in ledger if not entry.is_scored]
    for entry in archives:
        is_unfinished = entry.is_unfinished or was_rescoring or entry.plan == record.progress.plan
        outcome = entry.outcome.replace(filtered=0)
        yield replace(
            entry,
            plan=INHERITED,
            outcome=outcome,
            is_unfinished=is_unfinished,
            is_being_replaced=False,
            landmarks=None,
        )
    # Where no entry explains why the run is not complete, these stand in.
    for source in record.damaged_files.keys() - {entry.source for entry in archives}:
        outcome = FileOutcome(damage=record.damaged_files[source])
        yield LedgerEntry(source, source, 0, INHERITED, outcome=outcome)
    if not record.complete and not record.damaged_files and not archives:
        yield LedgerEntry(
            str(run.location), path_of(run.location), 0, INHERITED, is_unfinished=True
        )


def rescoring_changes(
    files: Sequence[InputFile], ledger: Sequence[LedgerEntry], runs: Sequence[Run]
) -> Changes:
    """Add the runs' new files of scores, and take over their lists of input files."""
    matched, unknown = match_files(files, ledger)
    own = [entry for entry in ledger if entry.plan != INHERITED]
    roots = tuple(f"{path_of(run.location)}/" for run in runs)
    is_outdated = any(e.source not in matched and e.path.startswith(roots) for e in own)
    inherited = [entry for run in runs for entry in _inherited_entries(run)]
    archives = {key for e in own if not e.is_scored for key in (e.source, e.fingerprint) if key}
    overlaps = any({entry.source, entry.fingerprint} & archives for entry in inherited)
    if is_outdated or (unknown and overlaps):
        raise CallError(
            f"some games of {runs[0].location} are in this OUT already, and would be there twice. "
            "Rescore it into another --out"
        )
    if archives and not unknown:  # the run has gone its own way since
        return Changes(list(ledger))
    sources = {entry.source for entry in inherited} | {str(run.location) for run in runs}
    kept = [e for e in ledger if e.plan != INHERITED or e.source not in sources]
    return Changes([*inherited, *kept], [], unknown)


def rescoring_advice(
    out: Location, earlier: Record, model: str, calibration: str, scale: str | None
) -> str:
    """Give the commands that continue a run under a new format, model, calibration or scale."""
    new_out = f"{out}-rescored"
    words = ["plyscore", "score", str(out), "--out", new_out]
    words += ["--model", model] * (model != "default")
    words += ["--calibration", calibration] * (calibration != "default")
    words += ["--scale", scale] if scale else []
    words += ["--allow-unfinished"] * (not earlier.complete)
    return (
        f"To keep its analysis, run `{shlex.join(words)}`. Then repeat this command with "
        f"--out {shlex.quote(new_out)}, which scores only the new files"
    )
