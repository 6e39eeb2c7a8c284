"""Writing everyone's verdict, a piece at a time: as Parquet, as CSV and for the report's search."""

import base64
import codecs
import zlib

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from plyscore.games.columns import string_bytes, whole, with_columns
from plyscore.jobs.commands.sweep.findings import Findings
from plyscore.jobs.commands.sweep.words import SIGNALS
from plyscore.jobs.storage.file_names import CSV_FILE, PLAYERS_FILE
from plyscore.jobs.storage.ownership import OutputFolder
from plyscore.jobs.storage.tables import parquet_writer
from plyscore.strength.fairplay.measures import FIGURES, figure_columns

MOST_SEARCHABLE = 1_000_000  # players whom the report's search can find

_PARQUET_COLUMNS = [
    *("rank", "player", "fide_id", "pool", "time_class", "games", "elo"),
    *("status", "score", "threshold", "flagged", "is_new", "q_value", "rating_needed"),
    *("detectable_help", "not_judged", "stage", "nodes"),
    *("judged_games", "judged_moves", "unsettled_games", "judged_elo", "screen_score"),
    *(f"z_{name}" for name in SIGNALS),
    "changed_at",
    *(column for name in FIGURES for column in figure_columns(name)),
]
_CSV_COLUMNS = [
    *("rank", "player", "fide_id", "pool", "games", "elo"),
    *("status", "not_judged", "is_new", "score", "threshold", "rating_needed"),
]
_STARTS_LIKE_A_FORMULA = r"^([=+\-@\t\r＝＋－＠])"


def _for_a_spreadsheet(players: pa.Table) -> pa.Table:
    """Quote any name that a spreadsheet would run, and give no score to those not judged."""
    names = pc.replace_substring_regex(players["player"], _STARTS_LIKE_A_FORMULA, r"'\1")
    scores = pc.if_else(players["rank"].is_valid(), players["score"], None)
    return with_columns(players.select(_CSV_COLUMNS), {"player": names, "score": scores})


class SearchIndex:
    """A compressed line for each player whom the report does not list, up to MOST_SEARCHABLE."""

    def __init__(self, listed: int) -> None:
        self._listed = listed
        self._seen = 0
        self._compressor = zlib.compressobj(level=3)
        self._compressed = bytearray()

    def add(self, players: pa.Table) -> None:
        """Take the next piece of the whole list. report_search.js reads the lines' fields."""
        start = max(self._listed - self._seen, 0)
        stop = min(MOST_SEARCHABLE - self._seen, len(players))
        self._seen += len(players)
        if start >= stop:
            return
        players = players[start:stop]
        fields = [
            pc.replace_substring_regex(players["player"], r"\p{Cc}", " "),
            players["fide_id"].cast(pa.string()),
            players["pool"],
            players["games"].cast(pa.string()),
            pc.coalesce(players["not_judged"], players["status"]),
        ]
        lines = pc.binary_join_element_wise(*fields, "\n", "\t", null_handling="replace")
        text, bounds = string_bytes(whole(lines))
        self._compressed += self._compressor.compress(text[bounds[0] : bounds[-1]].tobytes())

    def finished(self) -> str:
        """Return all the lines, deflated and in Base64."""
        return base64.b64encode(self._compressed + self._compressor.flush()).decode()


def write_lists(findings: Findings, out: OutputFolder) -> str:
    """Write players.parquet and players.csv, and return the index for the report's search."""
    parquet_schema = findings.players.select(_PARQUET_COLUMNS).schema
    csv_schema = findings.players.select(_CSV_COLUMNS).schema
    index = SearchIndex(len(findings.listed))
    with out.drafted(PLAYERS_FILE) as parquet_file, out.drafted(CSV_FILE) as csv_file:
        csv_file.write(codecs.BOM_UTF8)
        with (
            parquet_writer(parquet_file, parquet_schema, out.provenance) as parquet,
            pyarrow.csv.CSVWriter(csv_file, csv_schema) as csv,
        ):
            for players in filter(len, findings.in_pieces()):
                parquet.write_table(players.select(_PARQUET_COLUMNS))
                csv.write_table(_for_a_spreadsheet(players))
                index.add(players)
    return index.finished()
