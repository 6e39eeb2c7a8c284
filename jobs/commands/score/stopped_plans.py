"""Taking up a plan that an earlier try did not finish.

A plan is the list of files that one command takes on. It is divided into splits, each of which one
task reads, and a split's games are scored and saved in pieces called shards.
"""

from collections.abc import Sequence

from plyscore.jobs.commands.score.changes import match_files
from plyscore.jobs.commands.score.versions import is_still_there
from plyscore.jobs.errors import CallError
from plyscore.jobs.inputs.finding import InputFile
from plyscore.jobs.inputs.splits import Split, plan_splits
from plyscore.jobs.scored.ledger import LedgerEntry
from plyscore.jobs.scored.writer import ScoredWriter
from plyscore.jobs.storage.listing import FileInfo
from plyscore.jobs.storage.locations import Location


def _as_planned(entry: LedgerEntry, file: InputFile | None) -> InputFile:
    """A file that has gone still takes its place in the plan, or later splits would change."""
    if file:
        return file._replace(source=entry.source)
    return InputFile(Location(entry.path), FileInfo("file", entry.size), entry.source)


def take_up_plan(out: Location, writer: ScoredWriter, files: Sequence[InputFile]) -> list[Split]:
    """Return the plan's splits, and give up those with a file that has since changed or gone.

    A file that was only left out of the input is asked for again, and is not given up. Small files
    share a split and its shards, so all the files of a split are given up together.
    """
    planned = writer.planned
    matched = match_files(files, planned).known
    planned_files = [_as_planned(entry, matched.get(entry.source)) for entry in planned]
    are_read_in_byte_ranges = [entry.in_ranges for entry in planned]
    splits = plan_splits(planned_files, are_read_in_byte_ranges)
    unpublished_splits = splits[writer.record.progress.split :]
    sources_by_split = [{file.source for file in split.files} for split in unpublished_splits]
    missing_sources = set[str]().union(*sources_by_split) - matched.keys()
    given_up_before = {entry.source for entry in planned if entry.is_unfinished}
    lost_sources = missing_sources - given_up_before
    lost = [entry for entry in planned if entry.source in lost_sources]
    for entry in lost:
        refusal = f"{out} has not finished {entry.source}. Give it as INPUT again"
        if not entry.is_archive:
            # A rescored run's file mixes the games of many archives, so none could mend its loss.
            raise CallError(f"{refusal}, or choose another --out")
        if is_still_there(entry, files):
            raise CallError(refusal)
    if lost:
        affected = [sources for sources in sources_by_split if sources & lost_sources]
        writer.give_up_on(set[str]().union(*affected))
    return splits
