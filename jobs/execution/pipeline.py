"""What an executor runs. Nothing here knows of Ray, so every executor runs the same code."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import pyarrow as pa

from plyscore.jobs.execution.devices import Work
from plyscore.jobs.execution.layout import Workload
from plyscore.ratingnet.costs import Cost

Source = TypeVar("Source")
Label = TypeVar("Label")
Result = TypeVar("Result")

TableFunction = Callable[[pa.Table], pa.Table]
GROUP = "group"  # the column that `for_each_group` groups by


class Needs(Enum):
    """What a stage mostly uses, which decides where it runs."""

    LITTLE = auto()  # it runs beside the stage after it
    STOCKFISH = auto()
    DEVICE = auto()  # it runs a network, on a CPU or a GPU


class Stage(NamedTuple):
    """One step from a table to a table. Each worker calls `start` once, with torch's device."""

    name: str
    needs: Needs
    start: Callable[[str], TableFunction]
    cost: Cost = Cost()


@dataclass(frozen=True)
class Shard(Generic[Label]):
    """A table that goes through the stages whole, with a label that the stages leave alone."""

    table: pa.Table
    label: Label
    seconds: dict[str, float] = field(default_factory=dict)  # spent on it, by stage


Read = Callable[[Source], Iterable[Shard[Label] | None]]


@dataclass(frozen=True)
class Pipeline(Generic[Source, Label, Result]):
    """Read each source as shards, take them through the stages, and finish each on its worker.

    A reader that has nothing to give for a long time yields None, to show that it has not stalled.
    """

    read: Read[Source, Label]
    stages: Sequence[Stage]
    finish: Callable[[Shard[Label]], Result]


def unlabelled(tables: Iterable[pa.Table]) -> Iterator[Shard[None]]:
    return (Shard(table, None) for table in tables)


def table_of(shard: Shard[Any]) -> pa.Table:
    return shard.table


def engine_and_other_stages(stages: Sequence[Stage]) -> tuple[list[Stage], list[Stage]]:
    """Divide the stages after the last that needs Stockfish. Each half has workers of its own."""
    boundary = 0
    for number, stage in enumerate(stages, 1):
        if stage.needs is Needs.STOCKFISH:
            boundary = number
    return list(stages[:boundary]), list(stages[boundary:])


def work_of(stages: Sequence[Stage], games: int) -> Work:
    """Return what it costs to take so many games through the stages."""
    engine_seconds = sum(stage.cost.seconds for stage in stages if stage.needs is Needs.STOCKFISH)
    network = next((stage.cost for stage in stages if stage.needs is Needs.DEVICE), Cost())
    return Work(games, engine_seconds, network)


class StartedStages:
    """Some stages that are ready to run on one worker."""

    def __init__(self, stages: Sequence[Stage], device: str = "cpu") -> None:
        self._functions = [(stage.name, stage.start(device)) for stage in stages]

    def __call__(self, shard: Shard[Label]) -> Shard[Label]:
        table = shard.table
        seconds = dict(shard.seconds)
        for name, function in self._functions:
            start = time.perf_counter()
            table = function(table)
            seconds[name] = time.perf_counter() - start
        return Shard(table, shard.label, seconds)


class Executor(Protocol):
    """Something that does a command's work, in this process or on Ray."""

    def run(
        self,
        pipeline: Pipeline[Source, Label, Result],
        sources: Sequence[Source],
        workload: Workload,
        device: str,
    ) -> Generator[Result, None, None]:
        """Yield the result of each shard, in any order."""

    def map(
        self, function: Callable[[Source], Result], items: Sequence[Source]
    ) -> Iterator[Result]:
        """Yield the function's result for each item, in any order."""

    def for_each_group(
        self,
        read: Callable[[Source], pa.Table],
        sources: Sequence[Source],
        groups: int,
        use: Callable[[pa.Table], None],
    ) -> None:
        """Read the sources, and call `use` on the rows of each number in the column GROUP."""

    def submit(self, function: Callable[[], None]) -> Future[None]:
        """Start a function that mostly waits for storage, beside a pipeline that is running."""

    def has_outgrown_layout(self) -> bool:
        """Tell whether the cluster has grown so much that the last `run` should start again."""
