"""Scoring the output of earlier runs again, with their analysis and their list of input files."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from plyscore.games.formats.containers import may_hold_games
from plyscore.jobs.commands.score.changes import Changes, match_files
from plyscore.jobs.errors import CallError
from plyscore.jobs.inputs.finding import InputFile, holds_games
from plyscore.jobs.scored.forgotten import Forgotten
from plyscore.jobs.scored.ledger import (
    INHERITED,
    LedgerEntry,
    path_of,
    read_ledger,
    source_of_several_files,
)
from plyscore.jobs.scored.reader import Run, Scored
from plyscore.jobs.scored.record import DATASETS, FileOutcome
from plyscore.jobs.scored.schema import check_games_file
from plyscore.jobs.scoring.choices import ChosenModel, Scoring
from plyscore.jobs.storage.locations import Location, side_by_side
from plyscore.jobs.storage.records import OwnOutputs
from plyscore.strength.engine.budgets import EMBEDDED, OFF, budget_of

logger = logging.getLogger(__name__)


def _is_output_without_archives(folder: Location, encoding: str | None) -> bool:
    """Other files that hold no games, such as a log, do not make it a folder of archives."""
    files = folder.files()
    outputs = OwnOutputs()
    others = [file for file in files if file not in outputs]
    has_output = len(others) < len(files)
    has_archives = any(may_hold_games(file.name) and holds_games(file, encoding) for file in others)
    return has_output and not has_archives


def runs_to_rescore(
    arguments: Sequence[str], out: Location | None, allow_unfinished: bool, encoding: str | None
) -> list[Run]:
    """Return the runs that INPUT names, or none if it names archives."""
    locations = list(dict.fromkeys(map(Location.of, arguments)))
    # A folder of archives may be its own OUT.
    if out and out in locations and _is_output_without_archives(out, encoding):
        raise CallError(f"{out} cannot be rescored in place. Choose another --out")
    opened = [Run.at(location, allow_unfinished) for location in locations if location != out]
    runs = [run for run in opened if run]
    if 0 < len(runs) < len(locations):
        raise CallError("scored output and archives cannot be mixed. Score them one after another")
    side_by_side(check_games_file, [file.location for run in runs for file in run.files])
    return runs


def check_keep_evals(runs: Sequence[Run]) -> None:
    """Refuse runs that --engine embedded would find no scores in."""
    if any(run.record.engine["setting"] == OFF for run in runs):
        raise CallError("a run with --engine off keeps no %eval. Give the archive itself")


def choose_scoring(
    runs: Sequence[Run],
    engine: str | None,
    nodes: int | None,
    model: ChosenModel,
    calibration: str,
    stockfish: str | None,
) -> Scoring:
    """Keep the analysis of the runs that are rescored, unless the options ask for another."""
    if not runs:
        return Scoring.of(engine or "standard", nodes, model, calibration, stockfish)
    earlier_engine = runs[0].record.engine["setting"]
    earlier = Scored(list(runs)).common_engine()
    if engine == EMBEDDED:
        check_keep_evals(runs)
    # The scores that are embedded in scored output are those of its own analysis.
    if engine is None or engine == EMBEDDED:
        engine = earlier_engine
        if nodes is None:
            nodes = earlier.nodes
    budget = budget_of(engine, nodes)
    if budget:
        is_same_analysis = budget.nodes == earlier.nodes and budget.lines == earlier.lines
    else:
        is_same_analysis = engine == earlier_engine and nodes is None
    if is_same_analysis:
        return Scoring.keeping_scores(earlier_engine, earlier, model, calibration)
    return Scoring.of(engine, nodes, model, calibration, stockfish)


def with_forgotten_of(runs: Sequence[Run], forgotten: Forgotten) -> Forgotten:
    """Add everybody whom any of the runs has forgotten."""
    for run in runs:
        forgotten |= run.record.forgotten
    return forgotten


def inherited_settings(given: dict[str, Any], runs: Sequence[Run]) -> dict[str, Any]:
    """Return the filters that the rescored games have passed, so that new files can pass the same.

    If the runs' filters differ, or `given` changes one, no single set of filters describes the
    games. The runs' own then go under `earlier_settings`. No command's filters can equal that, so
    adding archives to the new OUT is refused.
    """
    if not runs:
        return given
    earlier = [run.record.settings for run in runs]
    first = earlier[0]
    merged = first | {name: value for name, value in given.items() if value}
    if given["sample"]:
        merged["seed"] = given["seed"]  # A seed of 0 is as much a choice as any other.
    runs_agree = all(settings == first for settings in earlier)
    changes_a_filter = any(merged[name] != value for name, value in first.items() if value)
    has_new_seed = first.get("sample") and merged["seed"] != first["seed"]
    if runs_agree and not changes_a_filter and not has_new_seed:
        return given | merged
    return given | {"earlier_settings": earlier}


def _inherited_entries(run: Run) -> Iterator[LedgerEntry]:
    """Yield a run's entries for its archives, as the output that rescores it must list them.

    A file that the run had not finished is marked as unfinished, so that it is scored whole when it
    is next given.
    """
    record = run.record
    ledger = read_ledger(run.location, record)
    if not ledger and record.inputs["files"]:
        logger.warning(
            "%s has lost its list of input files, so the rescored output will not know them.",
            run.location,
        )
    # A plan is a numbered batch of files. Those with the run's current number were still being
    # scored when it stopped.
    open_plan = record.progress.plan
    rescored_files = [entry for entry in ledger if not entry.is_archive]
    archives = [entry for entry in ledger if entry.is_archive]
    # Rescoring mixes the archives' games, so if it stopped, any archive may lack some.
    stopped_while_rescoring = any(entry.plan == open_plan for entry in rescored_files)
    for entry in archives:
        is_unfinished = entry.is_unfinished or entry.plan == open_plan or stopped_while_rescoring
        yield replace(
            entry,
            plan=INHERITED,
            # The new OUT never counted the games that were filtered out, so it must not subtract
            # them if this file is replaced.
            outcome=entry.outcome.replace(filtered=0),
            is_unfinished=is_unfinished,
            # A --replace that was under way in the run means nothing to the new OUT.
            is_being_replaced=False,
            # These are the file's first and last scored games, which a new filter may leave out.
            landmarks=None,
        )
    # If the run has lost its ledger, these made-up entries keep the new OUT marked as incomplete.
    for source in record.damaged_files.keys() - {entry.source for entry in archives}:
        outcome = FileOutcome(damage=record.damaged_files[source])
        yield LedgerEntry(source, path=source, size=0, plan=INHERITED, outcome=outcome)
    if not record.complete and not record.damaged_files and not archives:
        path = path_of(run.location)
        yield LedgerEntry(str(run.location), path, size=0, plan=INHERITED, is_unfinished=True)


def _share_a_file(first: Sequence[LedgerEntry], second: Sequence[LedgerEntry]) -> bool:
    sources = {entry.source for entry in first}
    fingerprints = {entry.fingerprint for entry in first if entry.fingerprint}
    return any(entry.source in sources or entry.fingerprint in fingerprints for entry in second)


def _sources_rescored_from(run: Run, entries: Sequence[LedgerEntry]) -> set[str]:
    """Return the sources that are the run's own Parquet files.

    Its folder may also hold archives, or another run.
    """
    folders = tuple(f"{path_of(run.location)}/{dataset}/" for dataset in DATASETS)
    rescored = [entry for entry in entries if not entry.is_archive]
    return {entry.source for entry in rescored if entry.path.startswith(folders)}


def rescoring_changes(
    files: Sequence[InputFile], ledger: Sequence[LedgerEntry], runs: Sequence[Run]
) -> Changes:
    """Add the runs' new files of scores, and take over their lists of input files.

    `files` are the runs' Parquet files, and `ledger` is that of the new OUT. Raise CallError if OUT
    already has some of the games from another file, since they would then be there twice.
    """
    known, unknown = match_files(files, ledger)
    # OUT scored these itself. They are archives, or the Parquet files of runs that it rescored.
    own = [entry for entry in ledger if entry.plan != INHERITED]
    own_archives = [entry for entry in own if entry.is_archive]
    inherited = list[LedgerEntry]()
    rescored_sources = set[str]()
    for run in runs:
        its_archives = list(_inherited_entries(run))
        its_rescored_sources = _sources_rescored_from(run, own)
        # If a run has rewritten or removed a file since it was rescored, OUT has its old rows.
        is_outdated = not its_rescored_sources <= known.keys()
        repeats_an_archive = bool(unknown) and _share_a_file(own_archives, its_archives)
        if is_outdated or repeats_an_archive:
            raise CallError(
                f"some games of {run.location} are in this OUT already, and would be there twice. "
                "Rescore it into another --out"
            )
        inherited += its_archives
        rescored_sources |= its_rescored_sources

    if own_archives and not unknown:
        # There is nothing new to rescore, and OUT has since scored archives itself. Those may have
        # replaced inherited files, whose entries must not come back.
        return Changes(list(ledger))

    # If OUT holds only these runs, its entries are older versions of theirs, and so are no clash.
    has_other_files = any(entry.source not in rescored_sources for entry in own)
    shared_source = source_of_several_files([*inherited, *ledger] if has_other_files else inherited)
    if shared_source:
        raise CallError(
            f"different files were scored under the name {shared_source}, and one OUT could not "
            "tell their rows apart. Rescore each run into an --out of its own"
        )

    # A run that was unfinished may have left a stand-in entry under its own name, which goes too.
    stand_ins = {str(run.location) for run in runs}
    renewed = {entry.source for entry in inherited} | stand_ins
    kept = [entry for entry in ledger if entry.plan != INHERITED or entry.source not in renewed]
    return Changes(ledger=[*inherited, *kept], to_score=unknown)
