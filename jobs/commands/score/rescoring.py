"""The inputs of `score`: archives, or the output of earlier runs whose analysis is used again."""

from collections.abc import Sequence
from typing import NamedTuple

from plyscore.jobs.errors import CallError
from plyscore.jobs.inputs.finding import Inputs, find_inputs
from plyscore.jobs.scored.output import Output
from plyscore.jobs.scored.reader import Run, Scored
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.storage.locations import Location
from plyscore.strength.calibration.versions import Setting
from plyscore.strength.engine.budgets import EMBEDDED, OFF, budget_of


class Analysis(NamedTuple):
    """What an earlier run's games hold."""

    engine: str
    setting: Setting

    def is_that_of(self, engine: str, nodes: int | None) -> bool:
        if budget := budget_of(engine, nodes):
            return budget == (self.setting.nodes, self.setting.lines)
        return engine == self.engine and nodes is None


def score_inputs(
    arguments: Sequence[str], output: Output, allow_unfinished: bool
) -> tuple[Inputs, Analysis | None]:
    locations = list(dict.fromkeys(map(Location.of, arguments)))
    # A folder of archives may be its own OUT.
    runs = [run for at in locations if at != output.root and (run := Run.at(at, allow_unfinished))]
    if not runs:
        if output.root in locations and not _has_archives(output):
            raise CallError(f"{output.root} cannot be rescored in place: choose another --out")
        return find_inputs(arguments, output.is_no_input), None
    if len(runs) < len(locations):
        raise CallError("scored output and archives cannot be mixed: score them one after another")
    files = [file._replace(is_scored=True) for run in runs for file in [*run.files, *run.rejected]]
    return Inputs(files, 0), Analysis(runs[0].record.engine["setting"], Scored(runs).one_engine())


def _has_archives(output: Output) -> bool:
    return not output.record() or not all(map(output.is_no_input, output.root.files()))


def choose_scoring(
    analysis: Analysis | None,
    engine: str | None,
    nodes: int | None,
    model: str,
    calibration: str,
    stockfish: str | None,
) -> Scoring:
    """An earlier analysis is kept unless the options ask for another."""
    if analysis and engine in (None, EMBEDDED):
        if engine and analysis.engine == OFF:
            raise CallError("a run with --engine off keeps no %eval: score the archive itself")
        engine, nodes = analysis.engine, analysis.setting.nodes if nodes is None else nodes
    if analysis and engine and analysis.is_that_of(engine, nodes):
        return Scoring.reusing(*analysis, model, calibration)
    return Scoring.of(engine or "standard", nodes, model, calibration, stockfish)
