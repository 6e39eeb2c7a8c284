"""The options that the scoring functions share with `plyscore score`."""

import warnings
from os import PathLike, fspath
from typing import Literal, NamedTuple, Self, TypedDict

from plyscore.games import POOLS
from plyscore.jobs.compiling import compile_once
from plyscore.jobs.errors import CalibrationWarning, CallError
from plyscore.jobs.execution.layout import DEVICES
from plyscore.jobs.scoring.choices import Scoring

Path = str | PathLike[str]


class Options(TypedDict, total=False):
    engine: Literal["standard", "quick", "deep", "embedded", "off"]
    nodes: int | None
    model: Path
    calibration: Path
    device: Literal["auto", "cpu", "cuda"]
    stockfish: Path | None
    pool: Literal["lichess", "chesscom"] | None


class Choices(NamedTuple):
    scoring: Scoring
    device: str
    pool: str | None

    @classmethod
    def of(
        cls,
        engine: str = "standard",
        nodes: int | None = None,
        model: Path = "default",
        calibration: Path = "default",
        device: str = "auto",
        stockfish: Path | None = None,
        pool: str | None = None,
    ) -> Self:
        """To be called by the user's function itself, so that a warning names the user's line."""
        for name, value, allowed in (
            ("pool", pool or POOLS[0], POOLS),
            ("device", device, DEVICES),
        ):
            if value not in allowed:
                raise CallError(f"{name} {value!r} is not one of {', '.join(allowed)}")
        program = fspath(stockfish) if stockfish else None
        scoring = Scoring.of(engine, nodes, fspath(model), fspath(calibration), program)
        if scoring.caution:
            warnings.warn(scoring.caution, CalibrationWarning, stacklevel=3)
        compile_once()
        return cls(scoring, device, pool)
