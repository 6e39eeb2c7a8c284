"""The manual's queries give the same answers in DuckDB, Polars and pandas."""

import re

import duckdb
import pandas as pd
import polars as pl
import pytest

from tests.leagues import league, scored_folder
from tests.support import ROOT, SAMPLE, in_process
from tests.test_docs import examples


def queries(page):
    """Each SQL query that the page repeats in Polars and then in pandas."""
    languages, codes = zip(*examples(page), strict=True)
    starts = [
        at for at in range(len(codes)) if languages[at : at + 3] == ("sql", "python", "python")
    ]
    assert len(starts) >= 3
    return [pytest.param(*codes[at : at + 3], id=f"{page}-{at}") for at in starts]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Games of which some lack names, scores or a result, and some are repeated."""
    folder = tmp_path_factory.mktemp("queries")
    text = SAMPLE.read_text() + "\n\n1. d4 d5 *\n\n" + 2 * league(4, 3, first_game=100)
    scored_folder(folder / "scored", text, files=2)
    for table in ("sides", "moves"):
        in_process("export", folder / "scored", "--table", table, "--out", folder / "flat")
    return folder


def result_of(code):
    names = {}
    exec(code, names)
    return names["result"]


def in_order(frame):
    return frame.sort_values(list(frame.columns), ignore_index=True)


@pytest.mark.parametrize(("sql", "polars", "pandas"), queries("output.md"))
def test_the_three_libraries_agree(sql, polars, pandas, folder, monkeypatch):
    monkeypatch.chdir(folder)
    expected = in_order(duckdb.sql(sql).to_arrow_table().to_pandas())
    assert len(expected) > 5
    for result in (result_of(polars).to_pandas(), result_of(pandas)):
        pd.testing.assert_frame_equal(in_order(result), expected, check_dtype=False)


@pytest.mark.parametrize("dataset", ["scored/games", "flat/sides", "flat/moves"])
def test_each_library_reads_every_row_and_column(dataset, folder):
    files = f"{folder}/{dataset}/*.parquet"
    shapes = {
        duckdb.sql(f"FROM '{files}'").df().shape,
        pl.read_parquet(files).shape,
        pd.read_parquet(folder / dataset).shape,
    }
    assert len(shapes) == 1


def test_the_manual_has_every_exported_column(folder):
    described = set(re.findall(r"`(\w+)`", (ROOT / "docs/output.md").read_text()))
    for table in ("sides", "moves"):
        assert set(pd.read_parquet(folder / "flat" / table).columns) <= described
