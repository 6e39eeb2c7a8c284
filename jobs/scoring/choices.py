"""The choices that decide a game's scores, checked before any work starts."""

from dataclasses import dataclass
from typing import Any

from plyscore.jobs.errors import CallError
from plyscore.jobs.inputs.option_files import read_chosen_file
from plyscore.jobs.scoring.calibrations import Calibration
from plyscore.jobs.storage.locations import Location
from plyscore.ratingnet.catalogue import (
    DEFAULT,
    GAME_MODELS,
    PAPER,
    PAPER_NOCLOCK,
    PUZZLES,
    ModelError,
    ModelFile,
)
from plyscore.strength.calibration.versions import Setting
from plyscore.strength.engine.budgets import (
    ENGINE_SETTINGS,
    LEAST_NODES,
    MOST_NODES,
    OFF,
    Budget,
    budget_of,
)
from plyscore.strength.engine.process import EngineError, engine_name, find_stockfish


def find_model(given: str, flag: str = "--model") -> tuple[str, ModelFile]:
    """The name of the shipped model that it is built like, and its file."""
    if given in (*GAME_MODELS, PUZZLES):
        return given, ModelFile.shipped(given)
    location = Location.of(given)
    file = ModelFile(str(location), read_chosen_file(flag, location, (*GAME_MODELS, PUZZLES)))
    try:
        file.check_start()
        from plyscore.ratingnet.models import load_model  # torch is slow to import

        return load_model(file).kind, file
    except ModelError as error:
        raise CallError(str(error)) from None


def choose_model(given: str, for_puzzles: bool = False) -> tuple[str, ModelFile]:
    kind, file = find_model(given)
    if for_puzzles != (kind == PUZZLES):
        raise CallError(
            f"--model {file.name} does not rate {'puzzles' if for_puzzles else 'games'}"
        )
    return kind, file


def choose_start(kind: str | None, start: str | None) -> tuple[str, ModelFile | None]:
    """What to train, and the weights to start from."""
    if not start:
        return kind or DEFAULT, None
    start_kind, file = find_model(start, "--start")
    if kind not in (None, start_kind) and {kind, start_kind} != {PAPER, PAPER_NOCLOCK}:
        raise CallError(
            f"--start {file.name} is a {start_kind} model, not {kind}: leave out --model"
        )
    return kind or start_kind, file


@dataclass(frozen=True)
class Scoring:
    engine: str
    budget: Budget | None
    stockfish: str | None  # as the user named it; each worker finds its own
    setting: Setting
    model_kind: str
    model: ModelFile
    calibration: Calibration
    has_scores: bool = False  # the games bring them from an earlier run

    @classmethod
    def of(
        cls,
        engine: str,
        nodes: int | None = None,
        model: str = DEFAULT,
        calibration: str = DEFAULT,
        stockfish: str | None = None,
    ) -> "Scoring":
        if engine not in ENGINE_SETTINGS:
            raise CallError(f"--engine {engine} is not one of {', '.join(ENGINE_SETTINGS)}")
        budget, name = budget_of(engine, nodes), engine
        if nodes is not None and not budget:
            raise CallError(f"--nodes has no use with --engine {engine}: leave one out")
        if nodes is not None and not LEAST_NODES <= nodes <= MOST_NODES:
            raise CallError(f"--nodes must be from {LEAST_NODES} to {MOST_NODES:,}")
        if budget:
            try:
                name = engine_name(found := find_stockfish(stockfish))
            except EngineError as error:
                raise CallError(str(error)) from None
            stockfish = stockfish and found
        setting = Setting(name=name, **(budget._asdict() if budget else {}))
        chosen = *choose_model(model), Calibration.choose(calibration, setting)
        return cls(engine, budget, stockfish, setting, *chosen)

    @classmethod
    def reusing(cls, engine: str, setting: Setting, model: str, calibration: str) -> "Scoring":
        chosen = *choose_model(model), Calibration.choose(calibration, setting)
        return cls(engine, None, None, setting, *chosen, has_scores=True)

    @property
    def nodes(self) -> int:
        """0 where no Stockfish is to run."""
        return self.budget.nodes if self.budget else 0

    @property
    def caution(self) -> str | None:
        return self.calibration.caution(self.setting)

    def record(self) -> dict[str, Any]:
        """For run.json. A run is continued only if these are the same."""
        return {
            "engine": {"setting": self.engine, **self.setting.model_dump()},
            "model": {"name": self.model.name, "version": self.model.version},
            "calibration": None if self.engine == OFF else self.calibration.record(),
        }
