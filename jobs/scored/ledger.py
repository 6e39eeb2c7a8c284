"""Which input files a run has taken on. Each command that brings new files adds a batch."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from plyscore.jobs.errors import CallError
from plyscore.jobs.inputs.finding import InputFile, holds_games
from plyscore.jobs.storage.locations import Location, read_all

LEDGER = "_inputs"
BATCH_FILE = re.compile(r"batch-\d+\.json")


def _name(file: InputFile) -> str:
    """Without credentials, and with bytes that are no text kept apart."""
    return file.location.url if file.location.is_local else str(file.location)


@dataclass(frozen=True)
class Ledger:
    out: Location

    def _file(self, batch: int) -> Location:
        return self.out / LEDGER / f"batch-{batch:06}.json"

    def add(self, batch: int, files: Sequence[InputFile]) -> None:
        entries = [[_name(file), file.size, file.stamp] for file in files]
        self._file(batch).write(json.dumps(entries).encode())

    def unfinished(self, files: Sequence[InputFile], finished: int) -> list[list[InputFile]]:
        """The batches after the `finished` ones: any that was begun, then one of the new files."""
        count = sum(bool(BATCH_FILE.fullmatch(file.name)) for file in (self.out / LEDGER).files())
        if count < finished:
            raise CallError(f"{self.out / LEDGER} has lost files: add --overwrite to start again")
        new = {_name(file): file for file in files}
        if len(new) < len(files):
            raise CallError("two inputs differ only in their URLs' queries: download them first")
        listed = map(json.loads, read_all([self._file(batch) for batch in range(count)]))
        batches = [
            list(self._claim(entries, new, at < finished)) for at, entries in enumerate(listed)
        ]
        return batches[finished:] + [list(new.values())] * bool(new)

    def _claim(
        self, entries: list[tuple[str, int, str]], new: dict[str, InputFile], is_finished: bool
    ) -> Iterator[InputFile]:
        for name, size, stamp in entries:
            file = new.get(name)
            has_changed = file and (file.size, file.stamp) != (size, stamp)
            if has_changed and is_finished and not size:
                continue  # it was empty, so it is as good as new
            new.pop(name, None)
            # A list of checksums beside the dumps changes every month.
            if file and has_changed and (not is_finished or holds_games(file.location)):
                raise CallError(
                    f"{file.location} has changed since it was scored into {self.out}: "
                    "choose another --out, or add --overwrite to start again"
                )
            if file:
                yield file
            elif not is_finished:
                raise CallError(
                    f"{self.out} has not finished {Location(name)}: give it as INPUT again, "
                    "or add --overwrite to start again"
                )
