"""The OUT folder of `players` or `sweep`: files that the command replaces, and its record."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from plyscore.jobs.errors import CallError, JobError, explained
from plyscore.jobs.storage.lease import leased
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.scratch import Scratch

FORMAT_VERSION = 1
PLAYERS_FILE = "players.parquet"
_PART = re.compile(r"part-\d+\.parquet")


@dataclass(frozen=True)
class Results:
    root: Location
    command: str
    names: tuple[str, ...]  # of its files, and of its datasets with a / at the end

    @property
    def _record(self) -> Location:
        return self.root / f"{self.command}.json"

    def _files(self) -> list[Location]:
        files = [self.root / name for name in self.names if not name.endswith("/")]
        parts = [f for name in self.names if name.endswith("/") for f in (self.root / name).files()]
        return [file for file in files if file.info()] + [
            f for f in parts if f.name.endswith(".parquet")
        ]

    def _is_claimed(self) -> bool:
        try:
            return json.loads(self._record.read())["command"] == self.command
        except (FileNotFoundError, ValueError, LookupError, TypeError):
            return False

    @contextlib.contextmanager
    def claimed(self, scratch: Scratch) -> Iterator[dict[str, Any]]:
        """Gives the record to fill. The work in progress is removed only once all is written."""
        with leased(self.root):
            self._begin()
            record: dict[str, Any] = {}
            yield record
            with explained(f"write to {self.root}", JobError):
                self._write_record({"complete": True} | record)
                scratch.clear()

    def _begin(self) -> None:
        """Refuse to touch files that this command did not write."""
        with explained(f"write to {self.root}"):
            files = self._files()
            if self._is_claimed():
                strangers = [
                    f for f in files if f.parent != self.root and not _PART.fullmatch(f.name)
                ]
            else:
                strangers = files + [self._record] * bool(self._record.info())
            if strangers:
                raise CallError(
                    f"{strangers[0]} is not from plyscore {self.command}: choose another --out"
                )
            self._write_record({"complete": False})

    def clear(self) -> None:
        with explained(f"write to {self.root}", JobError):
            for file in self._files():
                file.remove()

    def write(self, name: str, data: bytes | memoryview) -> None:
        with explained(f"write to {self.root}", JobError):
            (self.root / name).write(data, scratch=self.root)

    def _write_record(self, record: dict[str, Any]) -> None:
        head = {
            "command": self.command,
            "format_version": FORMAT_VERSION,
            "plyscore": version("plyscore"),
        }
        self._record.write(json.dumps(head | record, indent=2, default=str).encode() + b"\n")
