"""Finding what may still be a forgotten person's, and is not for `forget` to remove."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import whole
from plyscore.games.names import NameIndex, could_be_account, letters, simplified
from plyscore.jobs.scored.forgotten import Forgotten
from plyscore.jobs.scored.schema import scored_tables
from plyscore.jobs.storage.lease import WORK
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.records import RECORD_FILES, work_kind
from plyscore.jobs.storage.threads import in_threads
from plyscore.strength.roster import Roster

# Other tags hold numbers, dates, links, openings and the game's own two players.
_TAGS_THAT_MAY_NAME = "event|annotator|team|study|chapter|broadcastname|arbiter|source"
_SHORTEST_SURNAME_SOUGHT = 3  # Two letters are in many names of files by chance.


def names_that_fit(candidates: pa.Array, names: Sequence[str]) -> list[str]:
    """Return the candidates that may be another spelling of one of these people's names."""
    spellings = candidates.filter(~could_be_account(candidates))
    index = NameIndex(simplified(pa.array(names, pa.string())).to_pylist())
    pairs = zip(spellings.to_pylist(), simplified(spellings).to_pylist(), strict=True)
    return sorted(spelling for spelling, simple in pairs if index.fitting(simple))


def paths_with_a_surname(paths: Sequence[str], names: Sequence[str]) -> list[str]:
    """Return the paths whose files are named after a surname, which alone is never masked."""
    surnames = [name.partition(",")[0] for name in names if "," in name]
    plain_surnames = letters(pa.array(surnames, pa.string())).to_pylist()
    sought = [surname for surname in plain_surnames if len(surname) >= _SHORTEST_SURNAME_SOUGHT]
    file_names = letters(pa.array([Location(path).name for path in paths], pa.string()))
    return [
        path
        for path, file_name in zip(paths, file_names.to_pylist(), strict=True)
        if any(surname in file_name for surname in sought)
    ]


def similar_names(roster: Roster, names: Sequence[str]) -> list[str]:
    """Return the spellings that have no FIDE id, and fit one of these people's names."""
    without_id = roster.spellings.filter(roster.spellings["fide_id"].is_null())
    return names_that_fit(without_id["player"].unique(), names)


def _naming_tags_in(forgotten: Forgotten, file: Location) -> Counter[str]:
    tables = []
    for games in scored_tables(file, ["tags"]):
        tags = whole(games["tags"])
        pairs = pa.table({"tag": tags.keys, "value": tags.items})
        names = tags.keys.unique()
        may_name = pc.match_substring_regex(names, _TAGS_THAT_MAY_NAME, ignore_case=True)
        tables.append(pairs.filter(pc.is_in(pairs["tag"], names.filter(may_name))))
    if not tables:
        return Counter()
    pairs = pa.concat_tables(tables).drop_null()
    values = pairs["value"].unique()
    naming = values.filter(pa.array(forgotten.are_named_in(values.to_pylist()), pa.bool_()))
    return Counter(pairs["tag"].filter(pc.is_in(pairs["value"], naming)).to_pylist())


def tags_that_name(forgotten: Forgotten, files: Sequence[Location]) -> Counter[str]:
    """Count, for each tag, the games in which it has a forgotten name."""
    return sum(in_threads(partial(_naming_tags_in, forgotten), files), Counter[str]())


def other_commands_in(out: Location) -> list[str]:
    """Return the commands other than `score` that have results or unfinished work in a folder."""
    work = out / WORK
    work_kinds = {work_kind(work, file) for file in work.files()}
    return [
        command
        for command, record in RECORD_FILES.items()
        if command != "score" and (command in work_kinds or (out / record).info())
    ]
