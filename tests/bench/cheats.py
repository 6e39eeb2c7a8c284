"""Simulated assistance, from an engine that is not the judge."""

import contextlib
import shutil
from typing import NamedTuple

import chess
import chess.engine
import chess.pgn
import numpy as np
import pyarrow as pa

from plyscore.games.board.replay import move_codes, move_names
from plyscore.games.columns import offsets_of, with_columns
from plyscore.games.facts.moves import other_move_facts
from plyscore.games.schema import COLOURS
from plyscore.strength.careers import Careers
from plyscore.strength.engine.analysis import reconciled, search_position
from plyscore.strength.engine.process import Engine, Line, find_stockfish
from plyscore.strength.fairplay.measures import STYLE
from plyscore.strength.fairplay.moves import OPENING_PLIES, Moves
from plyscore.strength.fairplay.table import swept_sides
from plyscore.strength.quality.moves import cp_loss

_HELPER_DEPTH, _OPPONENT_DEPTH, _MOST_PLIES = 12, 5, 160
_STOCKFISH_NODES = 6_000
_RESIGNS_AT, _PLIES_BEFORE_RESIGNING = 700, 6


class Habit(NamedTuple):
    share_of_games: float = 1
    share_of_moves: float = 1


HABITS = {
    "whole games": Habit(),
    "half of the games": Habit(share_of_games=0.5),
    "a fifth of the moves": Habit(share_of_moves=0.2),
}


def helper_path():
    """Debian's ethereal-chess, or None."""
    return shutil.which("ethereal-chess") or shutil.which("ethereal-chess", path="/usr/games")


@contextlib.contextmanager
def helper():
    """Give a function from a board to the helper's move and its score."""

    def search(board):
        limit, wanted = chess.engine.Limit(depth=_HELPER_DEPTH), chess.engine.INFO_SCORE
        played = engine.play(board, limit, info=wanted)
        return played.move, played.info["score"].relative.score(mate_score=10_000)

    with chess.engine.SimpleEngine.popen_uci(helper_path()) as engine:
        yield search


@contextlib.contextmanager
def stockfish_helper():
    """Give the judge's own engine as the helper, which flatters the sweep."""
    engine = Engine(find_stockfish(), 1)

    def search(board):
        line = engine.search(f"fen {board.fen()}", _STOCKFISH_NODES)[0]
        return chess.Move.from_uci(line.move), line.centipawns

    with contextlib.ExitStack() as stack:
        stack.callback(engine.stop)
        yield search


HELPERS = {"Stockfish": stockfish_helper, "Ethereal": helper}


def in_one_run(sides):
    return with_columns(sides, {"run": np.zeros(len(sides), np.int32)})


def careers_of(games):
    """Return each player's games in order, as pairs of a row and a colour's number."""
    rows = {game_id: row for row, game_id in enumerate(games["game_id"].to_pylist())}
    sides, careers = Careers(in_one_run(swept_sides(games))).sides, {}
    for side in sides.select(["player_id", "game_id", "colour"]).to_pylist():
        place = rows[side["game_id"]], COLOURS.index(side["colour"])
        careers.setdefault(side["player_id"], []).append(place)
    return careers


class Swaps:
    """Real games, in which the helper's move is swapped in position by position.

    Each game goes on as it was played, so the rating network, results and clocks see no help.
    `games` were scored with the judge's `budget`.
    """

    def __init__(self, games, budget, search):
        self.games, self.budget, self.search = games.combine_chunks(), budget, search
        self.moves, self.offsets = Moves.of(self.games), offsets_of(games["plies"].to_numpy())
        self.judge, self.careers = Engine(find_stockfish(), 1), careers_of(self.games)
        self.draws, self.swaps = np.random.default_rng(0).random(self.offsets[-1]), {}

    def players(self, least_games, highest=9999):
        def rating(row, colour):
            return self.games[f"{COLOURS[colour]}_elo"][row].as_py() or 0

        return [
            name
            for name, games in self.careers.items()
            if len(games) >= least_games and rating(*games[0]) <= highest
        ]

    def _judged(self, game, board, at, move):
        """The loss of the helper's move, and whether it is the judge's first choice."""
        ply = board.ply()
        best, before = game["best_moves"][ply], round(self.moves.before[at])
        if move == game["moves"][ply]:
            return self.moves.loss[at], move == best
        if move == best:
            return 0, True
        (board := board.copy()).push_uci(move)
        if not any(board.legal_moves):
            return 0 if board.is_check() else max(before, 0), False
        position = " ".join(["startpos moves", *game["moves"][:ply], move])
        after = search_position(self.judge, self.budget, position, abs(before), False)
        first, second = reconciled([Line(best, before, False), after[0]], [move])
        return cp_loss(np.array(first.centipawns), np.array(-second.centipawns)).item(), False

    def _assisted(self, row, colour, habit):
        plies = np.arange(self.offsets[row] + colour, self.offsets[row + 1], 2)
        plies = plies[self.moves.judged[plies] & (self.draws[plies] < habit.share_of_moves)]
        if new := set(plies) - self.swaps.keys():
            (game,) = self.games.select(["moves", "best_moves"])[row : row + 1].to_pylist()
            self.judge.new_game(False)
            board = chess.Board()
            for at, uci in enumerate(game["moves"], self.offsets[row]):
                if at in new:
                    move = self.search(board)[0].uci()
                    self.swaps[at] = move, *self._judged(game, board, at, move)
                board.push_uci(uci)
        return plies

    def helped_moves(self, careers, habit):
        loss, among = self.moves.loss.copy(), self.moves.among_best.copy()
        played = move_names(self.moves.replay.codes).to_pylist()
        for career in careers if habit else []:
            for row, colour in career[:: round(1 / habit.share_of_games)]:
                for at in self._assisted(row, colour, habit):
                    played[at], loss[at], among[0, at] = self.swaps[at]
        facts = other_move_facts(self.moves.replay, move_codes(pa.array(played)))
        return self.moves._replace(facts=facts, loss=loss, among_best=among)

    def measured(self, careers, habit=None):
        """The sides of these careers."""
        ids, helped = self.games["game_id"], self.helped_moves(careers, habit)
        wanted = {(ids[row].as_py(), COLOURS[colour]) for each in careers for row, colour in each}
        # A position's difficulty depends on the move that really led to it.
        sides = swept_sides(self.games, helped._replace(facts=self.moves.facts))
        sides = with_columns(sides, swept_sides(self.games, helped).select([f"{STYLE}_value"]))
        keys = zip(sides["game_id"].to_pylist(), sides["colour"].to_pylist(), strict=True)
        return in_one_run(sides.filter(pa.array([key in wanted for key in keys])))

    def sides(self, players, games, habit=None):
        """The first `games` of each of these players."""
        return self.measured([self.careers[name][:games] for name in players], habit)


def _play_out(board, cheat, search, opponent):
    """Play on until the game ends or one side resigns, and return the result."""
    scores = []
    while not board.is_game_over() and board.ply() < _MOST_PLIES:
        if board.turn != cheat:
            board.push(opponent.play(board, chess.engine.Limit(depth=_OPPONENT_DEPTH)).move)
            continue
        move, score = search(board)
        board.push(move)
        latest = (scores := [*scores, score])[-_PLIES_BEFORE_RESIGNING // 2 :]
        if len(scores) > _PLIES_BEFORE_RESIGNING and min(latest) > _RESIGNS_AT:
            return "1-0" if cheat else "0-1"
    return board.result().replace("*", "1/2-1/2")


def played_out(games, places, search):
    """Return PGN in which the helper takes over one side of each of some real games.

    The opponent is a Stockfish that is held to the real opponent's rating. The network and the
    results see this help. There are no clocks.
    """
    texts = []
    with chess.engine.SimpleEngine.popen_uci(find_stockfish()) as opponent:
        for row, colour in places:
            (real,), board = games[row : row + 1].to_pylist(), chess.Board()
            for uci in real["moves"][:OPENING_PLIES]:
                board.push_uci(uci)
            rating = int(np.clip(real[f"{COLOURS[1 - colour]}_elo"], 1350, 2850))
            opponent.configure({"UCI_LimitStrength": True, "UCI_Elo": rating})
            result = _play_out(board, colour == 0, search, opponent)
            game = chess.pgn.Game.from_board(board)
            game.headers.update({n: v for n, v in real["tags"] if not n.endswith("RatingDiff")})
            game.headers["Result"] = result
            texts.append(f"{game}\n\n")
    return "".join(texts)
