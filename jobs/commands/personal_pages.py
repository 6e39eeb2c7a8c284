"""Pages about one person. A run replaces those that it writes again, and removes none."""

import re

import pyarrow as pa

from plyscore.games.names import simplified
from plyscore.jobs.storage.fingerprints import digest
from plyscore.jobs.storage.ownership import OutputFolder
from plyscore.strength.roster import Person

_MOST_LETTERS = 40


def page_name(folder: str, person: Person) -> str:
    """Name a person's page. Its end tells apart people whose names have the same letters."""
    (name,) = simplified(pa.array([person.player])).to_pylist()
    words = re.sub(r"[^a-z0-9]+", "-", name)[:_MOST_LETTERS].strip("-")
    end = digest(person.player_id)[:8] if person.fide_id is None else f"fide-{person.fide_id}"
    return f"{folder}/{words or 'player'}-{end}.html"


def earlier_pages(out: OutputFolder, folder: str) -> set[str]:
    """Return the pages in a folder of OUT. Each record that the run stores must name them."""
    present = {file.relative_to(out.root) for file in (out.root / folder).files()}
    return present & out.recorded
