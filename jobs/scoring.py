"""The choices that decide a game's scores, checked before any work starts."""

from dataclasses import asdict, dataclass
from typing import Any

from jobs.errors import CallError
from jobs.storage import Location, explained
from ratingnet.catalogue import (
    DEFAULT,
    GAME_MODELS,
    PAPER,
    PAPER_NOCLOCK,
    PUZZLES,
    ModelError,
    ModelFile,
)
from strength.budgets import EMBEDDED, ENGINE_SETTINGS, LEAST_NODES, MOST_NODES, Budget, budget_of
from strength.calibration import (
    Calibration,
    CalibrationError,
    Fitted,
    Pawnbook,
    default_calibration,
    for_budget,
    read_calibrations,
)
from strength.engine import EngineError, engine_name, find_stockfish

_MOST_FILE_BYTES = 256 << 20


def _chosen_file(flag: str, given: str, names: tuple[str, ...]) -> bytes:
    location = Location.of(given)
    with explained(f"read {location}"):
        info = location.info()
        if not info or info["type"] != "file":
            raise CallError(f"{flag} {location} is not a file: give one, or {', '.join(names)}")
        if (info["size"] or 0) > _MOST_FILE_BYTES:
            raise CallError(
                f"{flag} {location} is over {_MOST_FILE_BYTES >> 20} MiB: check the path"
            )
        return location.read()


def find_model(given: str, flag: str = "--model") -> tuple[str, ModelFile]:
    """The name of the shipped model that it is built like, and its file."""
    if given in (*GAME_MODELS, PUZZLES):
        return given, ModelFile.shipped(given)
    file = ModelFile(str(Location.of(given)), _chosen_file(flag, given, (*GAME_MODELS, PUZZLES)))
    from ratingnet.models import load_model  # torch is slow to import

    try:
        return load_model(file).kind, file
    except ModelError as error:
        raise CallError(str(error)) from None


def choose_model(given: str, for_puzzles: bool = False) -> ModelFile:
    kind, file = find_model(given)
    if for_puzzles != (kind == PUZZLES):
        raise CallError(
            f"--model {file.name} does not rate {'puzzles' if for_puzzles else 'games'}"
        )
    return file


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


def _choose_calibration(given: str, budget: Budget | None) -> Calibration:
    nodes = budget.nodes if budget else None
    if given == Pawnbook.version:
        return Pawnbook()
    if given == DEFAULT:
        return default_calibration(nodes)
    data = _chosen_file("--calibration", given, (DEFAULT, Pawnbook.version))
    try:
        return for_budget(read_calibrations(data), nodes)
    except CalibrationError as error:
        raise CallError(f"cannot use --calibration {Location.of(given)}: {error}") from None


@dataclass(frozen=True)
class Scoring:
    engine: str
    budget: Budget | None
    stockfish: str | None  # as the user named it; each worker finds its own
    engine_name: str | None
    model: ModelFile
    calibration: Calibration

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
        budget, name = budget_of(engine, nodes), None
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
        return cls(
            engine,
            budget,
            stockfish,
            name,
            choose_model(model),
            _choose_calibration(calibration, budget),
        )

    def record(self) -> dict[str, Any]:
        """For run.json. A run is continued only if these are the same."""
        budget = self.budget._asdict() if self.budget else {}
        fit = self.calibration
        calibration = asdict(fit) if isinstance(fit, Fitted) else {"version": fit.version}
        return {
            "engine": {"setting": self.engine, "name": self.engine_name, **budget},
            "model": {"name": self.model.name, "version": self.model.version},
            "calibration": calibration if self.budget or self.engine == EMBEDDED else None,
        }
