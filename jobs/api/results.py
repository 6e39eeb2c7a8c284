"""What the commands' functions return, and reading it from the OUT that a command wrote."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.dataset as ds

from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import parquet_dataset, parquet_table

Summary = dict[str, Any]  # the fields of the command's `summary` event

_DRIFT_COLUMNS = pa.schema(
    {"time_class": pa.string(), **dict.fromkeys(["unshrunk", "low", "high"], pa.float64())}
)
_ERROR_FIGURES = ("mae", "mean_mae", "share", "mse", "mean_mse")
_ERROR_COLUMNS = pa.schema(
    {
        "rating_scale": pa.string(),
        "time_class": pa.string(),
        "count": pa.int64(),
        **{f"{name}{suffix}": pa.float64() for name in _ERROR_FIGURES for suffix in ("", "_se")},
    }
)


class PlayersResult(NamedTuple):
    players: pa.Table  # a row for each player, time class and scale
    history: ds.Dataset  # a row for each game of each player
    summary: Summary


class SweepResult(NamedTuple):
    players: pa.Table  # the verdicts, in order of rank
    games: ds.Dataset  # a row for each game of each player
    summary: Summary


class CalibrateResult(NamedTuple):
    sample: pa.Table  # the sides that the version was fitted to
    drift: pa.Table  # a row for each time class that has an interval, if the version is new
    summary: Summary


class EvaluateResult(NamedTuple):
    errors: pa.Table  # a row for each scale and time class, and one for "all" of each scale
    summary: Summary


def read_table(file: Location) -> pa.Table:
    return parquet_table(file.read())


def open_dataset(folder: Location, in_memory: bool) -> ds.Dataset:
    """Open a folder of Parquet files. One that is about to be removed must be read `in_memory`."""
    files = [file for file in folder.files() if file.name.endswith(".parquet")]
    dataset = parquet_dataset(sorted(files, key=lambda file: file.name), schema=None)
    return ds.dataset(dataset.to_table()) if in_memory else dataset


def drift_table(intervals: Mapping[str, Mapping[str, float]]) -> pa.Table:
    rows = [{"time_class": name, **interval} for name, interval in intervals.items()]
    return pa.Table.from_pylist(rows, _DRIFT_COLUMNS)


def _error_row(figures: Mapping[str, Any]) -> dict[str, Any]:
    row = {"count": figures["count"]}
    for name in _ERROR_FIGURES:
        if figures[name]:
            row[name] = figures[name]["value"]
            row[f"{name}_se"] = figures[name]["se"]
    return row


def _error_rows(summary: Summary) -> Iterator[dict[str, Any]]:
    if "by_time_class" not in summary:  # puzzles have neither a scale nor a time class
        yield _error_row(summary["all"])
        return
    for of_scale in (summary, *summary["other_scales"]):
        for time_class, figures in of_scale["by_time_class"].items():
            names = {"rating_scale": of_scale["rating_scale"], "time_class": time_class}
            yield names | _error_row(figures)


def errors_table(summary: Summary) -> pa.Table:
    """Return the errors in the summary of `evaluate`."""
    return pa.Table.from_pylist(list(_error_rows(summary)), _ERROR_COLUMNS)
