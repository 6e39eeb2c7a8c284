"""Checking the options that the scoring functions share with `plyscore score`."""

from collections.abc import Iterable, Sequence
from os import fspath
from typing import NamedTuple, Self

from plyscore.games import POOLS
from plyscore.jobs.api.arguments import Day, Path, Player, as_list, warn_caller
from plyscore.jobs.commands.score.filters import Filters
from plyscore.jobs.compiling import compile_once
from plyscore.jobs.errors import CalibrationWarning, CallError
from plyscore.jobs.execution.layout import DEVICES
from plyscore.jobs.inputs.option_files import check_encoding
from plyscore.jobs.inputs.player_lists import chosen_players
from plyscore.jobs.inputs.splits import ReadOptions
from plyscore.jobs.scoring.choices import ChosenModel, Scoring


def _check_choice(name: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise CallError(f"`{name}` {value} is not one of {', '.join(choices)}")


class CheckedOptions(NamedTuple):
    scoring: Scoring
    device: str
    reading: ReadOptions

    @classmethod
    def of(
        cls,
        engine: str,
        nodes: int | None,
        stockfish: Path | None,
        model: Path,
        maia: Path | None,
        calibration: Path,
        device: str,
        pool: str | None,
        scale: str | None,
        encoding: str | None,
    ) -> Self:
        _check_choice("pool", pool, POOLS)
        _check_choice("scale", scale, POOLS)
        _check_choice("device", device, DEVICES)
        check_encoding(encoding)
        program = fspath(stockfish) if stockfish else None
        chosen = ChosenModel.for_scoring(fspath(model), fspath(maia) if maia else None)
        scoring = Scoring.of(engine, nodes, chosen, fspath(calibration), program)
        scoring = scoring.on_scale(scale)
        if scoring.engine_warning:
            warn_caller(scoring.engine_warning, CalibrationWarning)
        compile_once()
        return cls(scoring, device, ReadOptions(pool, encoding))


def checked_filters(
    player: Player | Iterable[Player] | None,
    players_from: Path | None,
    time_class: str | Iterable[str] | None,
    since: Day | None,
    until: Day | None,
    sample: float | None,
    seed: int,
) -> Filters:
    names = [str(each) for each in as_list(player, "player")]
    file_of_names = None if players_from is None else fspath(players_from)
    players = chosen_players(names, file_of_names)
    return Filters.checked(sample, seed, players, as_list(time_class, "time_class"), since, until)
