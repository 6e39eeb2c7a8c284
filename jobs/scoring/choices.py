"""The choices that decide a game's scores, which are checked before any work starts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.layout import Workload
from plyscore.jobs.inputs.option_files import read_option_file
from plyscore.jobs.scoring.calibrations import Calibration
from plyscore.jobs.scoring.maia import find_maia
from plyscore.jobs.storage.locations import Location
from plyscore.ratingnet.catalogue import (
    CAUSAL_MODELS,
    DEFAULT,
    GAME_MODELS,
    LARGE,
    PAPER,
    PAPER_NOCLOCK,
    PUZZLES,
    ModelError,
    ModelFile,
)
from plyscore.ratingnet.costs import COSTS
from plyscore.ratingnet.maia.files import MaiaFiles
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


@dataclass(frozen=True)
class ChosenModel:
    kind: str  # the name of the shipped model that it is built like
    file: ModelFile
    maia: MaiaFiles | None = None  # only for a large model

    @classmethod
    def find(cls, given: str, flag: str = "--model") -> Self:
        """Find a shipped model by its name, or read and check a file."""
        names = (*GAME_MODELS, PUZZLES)
        if given in names:
            return cls(given, ModelFile.shipped(given))
        location = Location.of(given)
        file = ModelFile(str(location), read_option_file(flag, location, names))
        try:
            file.check_start()
            from plyscore.ratingnet.models import load_model  # torch is slow to import

            return cls(load_model(file).kind, file)
        except ModelError as error:
            raise CallError(str(error)) from error

    @classmethod
    def for_scoring(cls, given: str, maia: str | None = None) -> Self:
        """Find a model, and Maia's files if it reads them. `maia` is the value of --maia."""
        model = cls.find(given)
        return replace(model, maia=find_maia(maia)) if model.kind == LARGE else model

    def checked(self, for_puzzles: bool = False) -> Self:
        if for_puzzles != (self.kind == PUZZLES):
            subject = "puzzles" if for_puzzles else "games"
            raise CallError(f"--model {self.file.name} does not rate {subject}")
        return self

    def record(self) -> dict[str, str]:
        return {"name": self.file.name, "version": self.file.version}


def choose_start(kind: str | None, start: str | None) -> tuple[str, ModelFile | None]:
    """Return the kind of model to train, and the weights to start from."""
    if not start:
        return kind or DEFAULT, None
    model = ChosenModel.find(start, "--start")
    if kind not in (None, model.kind) and {kind, model.kind} != {PAPER, PAPER_NOCLOCK}:
        raise CallError(
            f"--start {model.file.name} is a {model.kind} model, not {kind}. Leave out --model"
        )
    return kind or model.kind, model.file


def choose_teacher(kind: str, teacher: str) -> ChosenModel:
    model = ChosenModel.find(teacher, "--teacher")
    if model.kind not in CAUSAL_MODELS or kind == PUZZLES:
        raise CallError("--teacher must be a default or large model, and --model one of games")
    return model


@dataclass(frozen=True)
class Scoring:
    engine: str  # the value of --engine
    budget: Budget | None  # None unless Stockfish is to run
    stockfish: str | None  # None lets each worker find its own
    setting: Setting
    model: ChosenModel
    calibration: Calibration
    keeps_scores: bool = False  # whether games that bring an earlier run's scores keep them
    scale: str | None = None  # the value of --scale

    @classmethod
    def of(
        cls,
        engine: str,
        nodes: int | None = None,
        model: str | ChosenModel = DEFAULT,
        calibration: str = DEFAULT,
        stockfish: str | None = None,
    ) -> Self:
        if engine not in ENGINE_SETTINGS:
            raise CallError(f"--engine {engine} is not one of {', '.join(ENGINE_SETTINGS)}")
        budget = budget_of(engine, nodes)
        if nodes is not None and not budget:
            raise CallError(f"--nodes has no use with --engine {engine}. Leave one of them out")
        if nodes is not None and not LEAST_NODES <= nodes <= MOST_NODES:
            raise CallError(f"--nodes must be from {LEAST_NODES} to {MOST_NODES:,}")
        setting = Setting(name=engine)
        if budget:
            try:
                path = find_stockfish(stockfish)
                setting = Setting(name=engine_name(path), **budget._asdict())
            except EngineError as error:
                raise CallError(str(error)) from error
            if stockfish:
                stockfish = path
        chosen = cls.keeping_scores(engine, setting, model, calibration)
        return replace(chosen, budget=budget, stockfish=stockfish, keeps_scores=False)

    @classmethod
    def keeping_scores(
        cls, engine: str, setting: Setting, model: str | ChosenModel, calibration: str
    ) -> Self:
        """Choose a model and a calibration for games that were analysed with `setting`."""
        if isinstance(model, str):
            model = ChosenModel.for_scoring(model)
        return cls(
            engine=engine,
            budget=None,
            stockfish=None,
            setting=setting,
            model=model.checked(),
            calibration=Calibration.choose(calibration, setting),
            keeps_scores=True,
        )

    def on_scale(self, scale: str | None) -> Self:
        """Return these choices with every estimate on one scale, if one is given."""
        if scale and scale not in self.model.file.scales:
            known = self.model.file.scales
            raise CallError(
                f"--model {self.model.file.name} has no scale {scale}. It has {', '.join(known)}"
            )
        return replace(self, scale=scale)

    def scales(self) -> list[str]:
        """Return the scales in use. The first is for the games whose pool is none of them."""
        known = [self.scale] if self.scale else self.model.file.scales
        return sorted(known, key=lambda scale: scale != self.calibration.pool)

    def pool_warnings(self, pools: Iterable[str | None]) -> list[str]:
        """Say which games are rated on another pool's scale unasked, and which get no strength."""
        scales = self.scales()
        warnings: list[str | None] = []
        for pool in sorted(set(pools), key=str):
            scale = pool if pool and pool in scales else scales[0]
            if pool and pool != scale and not self.scale:
                warnings.append(
                    f"The model has no scale for the pool {pool}, so those games are rated on the "
                    f"scale {scale}. Do not compare the estimates with the games' own rating tags."
                )
            warnings.append(self.calibration.scale_warning(pool, scale, self.setting))
        return list(dict.fromkeys(filter(None, warnings)))

    @property
    def nodes(self) -> int:
        """The nodes for a usual position, or 0 where Stockfish is not to run."""
        return self.budget.nodes if self.budget else 0

    def workload(self, splits: int, text_bytes: int, is_filtered: bool = False) -> Workload:
        """Return the size of the job of scoring some input, by which an executor is chosen."""
        network_seconds = COSTS[self.model.kind].seconds
        return Workload(splits, text_bytes, self.nodes, is_filtered, network_seconds)

    @property
    def engine_warning(self) -> str | None:
        return self.calibration.engine_warning(self.setting)

    def record(self) -> dict[str, Any]:
        """Return these choices as run.json stores them."""
        return {
            "engine": {"setting": self.engine, **self.setting.model_dump()},
            "model": self.model.record(),
            "scale": self.scale,
            "calibration": None if self.engine == OFF else self.calibration.record(),
        }
