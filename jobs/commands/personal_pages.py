"""Pages about one person. A run replaces those that it writes again, and removes none."""

import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.names import simplified
from plyscore.jobs.storage.fingerprints import digest
from plyscore.jobs.storage.ownership import OutputFolder
from plyscore.strength.roster import Person

_MOST_LETTERS = 40
_NOT_OF_A_WORD = r"[^\p{L}\p{M}\p{N}]+"


def _readable(name: str) -> str:
    """Return a name for a file. Latin letters lose their accents, and other scripts are kept."""
    plain = simplified(pa.array([name]))
    if not plain[0].as_py().isascii():
        plain = pa.array([unicodedata.normalize("NFKC", name).lower()])
    words = pc.replace_substring_regex(plain, _NOT_OF_A_WORD, "-")[0].as_py()
    return words[:_MOST_LETTERS].strip("-") or "player"


def page_name(folder: str, person: Person) -> str:
    """Name a person's page. Its end tells apart people whose names have the same letters."""
    end = digest(person.player_id)[:8] if person.fide_id is None else f"fide-{person.fide_id}"
    return f"{folder}/{_readable(person.player)}-{end}.html"


def earlier_pages(out: OutputFolder, folder: str) -> set[str]:
    """Return the pages in a folder of OUT. Each record that the run stores must name them."""
    present = {file.relative_to(out.root) for file in (out.root / folder).files()}
    return present & out.recorded
