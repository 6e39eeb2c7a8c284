"""The choices that decide a game's scores, checked before any work starts."""

from dataclasses import dataclass
from typing import Any

from jobs.calibrations import Calibration
from jobs.errors import CallError
from jobs.models import choose_model
from ratingnet.catalogue import DEFAULT, ModelFile
from strength.budgets import ENGINE_SETTINGS, LEAST_NODES, MOST_NODES, OFF, Budget, budget_of
from strength.calibration import Setting
from strength.engine import EngineError, engine_name, find_stockfish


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
