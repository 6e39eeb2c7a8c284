"""Compiling every kernel ahead of time: `python -m plyscore.jobs.warm_up`."""

import pyarrow as pa

from plyscore.jobs.compiling import compile_once, discard_stale_code, stamp_file
from plyscore.jobs.views.pages import vega_script

_GAME = '[TimeControl "60+0"]\n\n1. e4 {[%clk 0:01:00] [%eval 0.2]} e5 2. Nf3 *'
_PUZZLE = {"fen": ["4k3/8/8/8/8/8/8/R3K3 b - - 0 1"], "line": ["e8d8 a1a8"]}


def _run_every_kernel() -> None:
    from plyscore.games.board.replay import Replay
    from plyscore.games.parse import read_games
    from plyscore.jobs.commands.export.rows import MOVES
    from plyscore.jobs.scoring.choices import ChosenModel, Scoring
    from plyscore.jobs.scoring.stages import score_in_process, start_network
    from plyscore.ratingnet.catalogue import DEFAULT, PAPER, PUZZLES
    from plyscore.ratingnet.maia.network import compile_for_maia
    from plyscore.strength.careers import Careers
    from plyscore.strength.fairplay.measures import with_measures
    from plyscore.strength.history.table import histories, history_sides

    for model in (DEFAULT, PAPER):
        scoring = Scoring.of("embedded", model=model)
        (scored,) = score_in_process([read_games(_GAME)], scoring, "cpu")
    with_measures(scored)
    MOVES.rows_of(scored)
    sides = history_sides(scored, None, pa.array([], pa.string()))
    histories(Careers(sides.append_column("run", pa.repeat(0, len(sides)))))
    start_network(ChosenModel.find(PUZZLES))(pa.table(_PUZZLE))
    compile_for_maia(Replay.of(scored))


def compile_now() -> None:
    """Compile in this process, which must be a new one: a process keeps the kernels it has run."""
    stamp = stamp_file()
    discard_stale_code(stamp)
    _run_every_kernel()
    stamp.touch()


if __name__ == "__main__":
    compile_once()
    vega_script()
