"""Simulated assistance: in real games, an engine's move is swapped in position by position.

The game goes on as it was played. So only the engine signals see the help: the network's estimate
and the move times stay the honest player's.
"""

from typing import NamedTuple

import chess
import numpy as np
import pyarrow as pa

from plyscore.games.columns import offsets_of, with_columns
from plyscore.games.schema import COLOURS
from plyscore.strength.careers import Careers
from plyscore.strength.engine.analysis import reconciled, search_position
from plyscore.strength.engine.process import Engine, Line, find_stockfish
from plyscore.strength.fairplay.measures import Moves
from plyscore.strength.fairplay.table import screen, swept_sides
from plyscore.strength.quality.moves import cp_loss

HELPER_NODES = 6_000  # in every position, with a hash table of its own


class Habit(NamedTuple):
    share_of_games: float = 1
    share_of_moves: float = 1
    only_critical: bool = False  # where the player would have lost a pawn or more


HABITS = {
    "whole games": Habit(),
    "half of the games": Habit(share_of_games=0.5),
    "a fifth of the moves": Habit(share_of_moves=0.2),
    "critical moves": Habit(only_critical=True),
}


def _in_one_run(sides):
    return with_columns(sides, {"run": np.zeros(len(sides), np.int32)})


class Simulation:
    """`games` were scored with the judge's `budget`."""

    def __init__(self, games, budget, baseline, seed=0):
        self.games, self.budget, self.baseline = games.combine_chunks(), budget, baseline
        self.moves, self.offsets = Moves.of(self.games), offsets_of(games["plies"].to_numpy())
        self.helper, self.judge = (
            Engine(find_stockfish(), 1),
            Engine(find_stockfish(), budget.lines),
        )
        self.draws = np.random.default_rng(seed).random(self.offsets[-1])
        self.swaps = {}
        careers = Careers(_in_one_run(swept_sides(self.games)))
        rows = {game_id: row for row, game_id in enumerate(games["game_id"].to_pylist())}
        self.careers = {}
        for side in careers.sides.select(["player_id", "game_id", "colour", "elo"]).to_pylist():
            place = rows[side["game_id"]], COLOURS.index(side["colour"])
            self.careers.setdefault(side["player_id"], []).append(place)

    def players(self, least_games):
        return [name for name, games in self.careers.items() if len(games) >= least_games]

    def _swap(self, row, ply):
        """The loss of the helper's move, and whether it is among the judge's first 1, 2 and 3."""
        game, at = self.game, self.offsets[row] + ply
        position = " ".join(["startpos moves", *game["moves"][:ply]])
        move = self.helper.search(position, HELPER_NODES)[0].move
        if move == game["moves"][ply]:
            return self.moves.loss[at], self.moves.among_best[:, at]
        choices = game["line_moves"][ply] if game["line_moves"] else [game["best_moves"][ply]]
        among = [move in choices[:n] if n <= self.budget.lines else np.nan for n in (1, 2, 3)]
        board, before = chess.Board(), round(self.moves.before[at])
        for uci in [*game["moves"][:ply], move]:
            board.push_uci(uci)
        if not any(board.legal_moves):
            return 0 if board.is_check() else max(before, 0), among
        after = search_position(self.judge, self.budget, f"{position} {move}", abs(before), False)
        first, second = reconciled([Line(choices[0], before, False), after[0]], [move])
        return cp_loss(np.array(first.centipawns), np.array(-second.centipawns)).item(), among

    def _assisted(self, row, colour, habit):
        plies = np.arange(self.offsets[row] + colour, self.offsets[row + 1], 2)
        helped = self.moves.eligible[plies] & ~self.moves.in_opening[plies]
        helped &= self.draws[plies] < habit.share_of_moves
        if habit.only_critical:
            helped &= self.moves.loss[plies] >= 100
        if new := [at for at in plies[helped] if at not in self.swaps]:
            self.game = self.games.select(["moves", "best_moves", "line_moves"])[
                row : row + 1
            ].to_pylist()[0]
            self.helper.new_game(False), self.judge.new_game(False)
            self.swaps |= {at: self._swap(row, at - self.offsets[row]) for at in new}
        return plies[helped]

    def sides(self, players, games, habit=None):
        """The first `games` of each of these players."""
        loss, among, rows = self.moves.loss.copy(), self.moves.among_best.copy(), []
        for career in (self.careers[name][:games] for name in players):
            rows += [
                (self.games["game_id"][row].as_py(), COLOURS[colour]) for row, colour in career
            ]
            for row, colour in career[:: round(1 / habit.share_of_games)] if habit else []:
                for at in self._assisted(row, colour, habit):
                    loss[at], among[:, at] = self.swaps[at]
        sides, wanted = (
            swept_sides(self.games, self.moves._replace(loss=loss, among_best=among)),
            set(rows),
        )
        keys = zip(sides["game_id"].to_pylist(), sides["colour"].to_pylist(), strict=True)
        return _in_one_run(sides.filter(pa.array([key in wanted for key in keys])))

    def screened(self, players, games, habit=None):
        return screen(self.sides(players, games, habit), self.baseline).players
