"""Simulated assistance. The helper is the Stockfish that HELPER_PATH names, or else the judge's."""

import contextlib
import os
import shutil
from dataclasses import dataclass
from unittest import mock

import chess
import chess.engine
import chess.pgn
import numpy as np

from plyscore.games.schema import COLOURS
from plyscore.strength.engine.analysis import uci_position
from plyscore.strength.engine.judge import search_move
from plyscore.strength.engine.process import Engine, Line, engine_name, find_stockfish
from plyscore.strength.fairplay.evidence import Expectations
from plyscore.strength.fairplay.move_inputs import ENGINES_MOVE, LOSS_BANDS, NO_LOSS
from plyscore.strength.fairplay.moves import loss_by_the_judge

_OWN_PLIES = 10  # that the cheat plays alone
_OPPONENT_DEPTH = 5
_MOST_PLIES = 160
_RESIGNS_AT = 700  # centipawns
_MOVES_BEFORE_RESIGNING = 3


@dataclass
class Helper:
    nodes: int

    def __post_init__(self):
        self.path = find_stockfish(os.environ.get("HELPER_PATH"))
        self._engine = Engine(self.path, 1)

    def __str__(self):
        return f"{engine_name(self.path)} at {self.nodes:,} nodes"

    def best_line(self, moves):
        return self._engine.search(uci_position(None, moves), self.nodes)[0]


@dataclass
class Ethereal:
    """Another engine than Stockfish as the helper. It has no limit on nodes."""

    depth: int

    def __post_init__(self):
        path = shutil.which("ethereal-chess", path=f"{os.environ['PATH']}:/usr/games")
        self._engine = chess.engine.SimpleEngine.popen_uci(path)

    def __str__(self):
        return f"{self._engine.id['name']} at depth {self.depth}"

    def best_line(self, moves):
        board = chess.Board()
        for move in moves:
            board.push_uci(move)
        limit = chess.engine.Limit(depth=self.depth)
        played = self._engine.play(board, limit, info=chess.engine.INFO_SCORE)
        centipawns = played.info["score"].relative.score(mate_score=10_000)
        return Line(played.move.uci(), centipawns, False)

    def stop(self):
        self._engine.close()


def _play_out(board, cheat, helper, opponent):
    """Play on until the game ends or the opponent resigns, and return the result."""
    scores = []
    while not board.is_game_over() and board.ply() < _MOST_PLIES:
        if board.turn != cheat:
            board.push(opponent.play(board, chess.engine.Limit(depth=_OPPONENT_DEPTH)).move)
            continue
        line = helper.best_line([move.uci() for move in board.move_stack])
        board.push_uci(line.move)
        scores.append(line.centipawns)
        is_lost = min(scores[-_MOVES_BEFORE_RESIGNING:]) > _RESIGNS_AT
        if is_lost and len(scores) > 2 * _MOVES_BEFORE_RESIGNING:
            return "1-0" if cheat else "0-1"
    return board.result().replace("*", "1/2-1/2")


def played_out_pgn(games, colours, helper):
    """Return PGN in which the helper takes over one side of each of some real games.

    The opponent is a Stockfish that is held to the real opponent's rating. There are no clocks.
    """
    texts = []
    with chess.engine.SimpleEngine.popen_uci(find_stockfish()) as opponent:
        for real, colour in zip(games.to_pylist(), colours, strict=True):
            board = chess.Board()
            for uci in real["moves"][:_OWN_PLIES]:
                board.push_uci(uci)
            is_white = colour == COLOURS[0]
            rating = int(np.clip(real[f"{COLOURS[is_white]}_elo"], 1350, 2850))
            opponent.configure({"UCI_LimitStrength": True, "UCI_Elo": rating})
            result = _play_out(board, is_white, helper, opponent)
            game = chess.pgn.Game.from_board(board)
            game.headers.update({n: v for n, v in real["tags"] if not n.endswith("RatingDiff")})
            game.headers["Result"] = result
            texts.append(f"{game}\n\n")
    return "".join(texts)


def outcome_of(move, search, moves, judge, nodes):
    """Return the outcome that a judged ply would have had, had this move been played there."""
    if move == search["best_move"]:
        return ENGINES_MOVE
    if move != moves[search["ply"]]:
        search = search_move(judge, moves[: search["ply"]], move, nodes)._asdict()
    loss = loss_by_the_judge(search["best_score"], search["played_score"])
    return int(np.searchsorted(LOSS_BANDS, loss)) + NO_LOSS


@contextlib.contextmanager
def swapped_moves(helped_sides, helper):
    """Have a sweep's judge see the helper's move at each judged ply of some sides.

    Each game goes on as it was played, so the positions are those of people, and the results show
    no help. `helped_sides` are pairs of a game's id and a colour.
    """
    judge = Engine(find_stockfish(), 1)

    def outcomes(game, nodes):
        for search in game["searches"]:
            if (game["game_id"], COLOURS[search["ply"] % 2]) in helped_sides:
                move = helper.best_line(game["moves"][: search["ply"]]).move
                yield outcome_of(move, search, game["moves"], judge, nodes)
            else:
                yield -1

    known = {}

    def expectations(games, moves):
        swapped = []
        for game in games.select(["game_id", "moves", "searches", "engine_nodes"]).to_pylist():
            if (key := repr(game)) not in known:
                known[key] = list(outcomes(game, game["engine_nodes"]))
            swapped += known[key]
        real = Expectations.of(games, moves)
        return real._replace(outcomes=np.where(np.less(swapped, 0), real.outcomes, swapped))

    with mock.patch("plyscore.strength.fairplay.search.Expectations", of=expectations):
        yield
    judge.stop()
