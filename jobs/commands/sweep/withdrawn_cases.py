"""Keeping the case of a flag that no longer stands.

A committee may have seen it, and the case that takes its place may be of other games.
"""

from pathlib import PurePosixPath

from plyscore.jobs.storage.fingerprints import digest
from plyscore.jobs.storage.ownership import OutputFolder

_FOLDER = "cases/withdrawn"


def withdraw_case(name: str, new_page: bytes, out: OutputFolder) -> None:
    """Replace a case file, if there is one, and keep a copy that is named after its content."""
    earlier_page = (out.root / name).read_if_present()
    if earlier_page and earlier_page != new_page and out.owns(name):
        stem = PurePosixPath(name).stem
        out.write(f"{_FOLDER}/{stem}-{digest(earlier_page)[:8]}.html", earlier_page)
        out.write(name, new_page)


def withdrawn_cases(out: OutputFolder) -> set[str]:
    """Return the copies, even those of a sweep that stopped before it could record them."""
    present = (file.relative_to(out.root) for file in (out.root / _FOLDER).files())
    return set(filter(out.owns, present))
