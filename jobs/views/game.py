"""Turn a scored game into the data of its page, or into annotated PGN."""

import contextlib
import math
from statistics import NormalDist
from typing import Any, NamedTuple

import chess
import chess.engine
import chess.pgn
import numpy as np

from plyscore.games import POOLS
from plyscore.games.schema import COLOURS
from plyscore.jobs.views.terminal import printable
from plyscore.strength.quality.accuracy import win_percent

Game = dict[str, Any]  # A row of scored output.

# A move gets Lichess's mark if it drops at least this many points of winning chances.
_MARKS = (
    (15, "??", chess.pgn.NAG_BLUNDER),
    (10, "?", chess.pgn.NAG_MISTAKE),
    (5, "?!", chess.pgn.NAG_DUBIOUS_MOVE),
)
_SCALE_NAMES = dict(zip(POOLS, ("Lichess", "chess.com", "FIDE"), strict=True))
# These tags are written from the game itself, so the input's are not copied.
_OF_THE_POSITION = {"fen", "setup", "variant", "result"}


class Ply(NamedTuple):
    """One move of a game, with what the engine and the clock say about it."""

    label: str  # The numbered move, such as "12... Nf6".
    uci: str
    mover: str
    placement: str  # The board's FEN after the move.
    best: str | None  # The engine's choice, in SAN.
    centipawns: int | None  # From White's point of view.
    mate: int | None
    drop: float | None  # The points of winning chances that the mover lost.
    seconds: float | None

    @property
    def mark(self) -> tuple[str, int]:
        """Return the move's mark and its NAG, or ("", 0) if it has none."""
        return next(
            ((text, nag) for least, text, nag in _MARKS if (self.drop or 0) >= least), ("", 0)
        )

    @property
    def evaluation(self) -> str:
        """Return the evaluation as text, such as "+0.35" or "#3", or "" if it is unknown."""
        if self.mate is not None:
            return f"#{self.mate}" if self.mate else "mate"
        return "" if self.centipawns is None else f"{self.centipawns / 100:+.2f}"


def _start(game: Game) -> chess.Board:
    return chess.Board(
        game["start_fen"] or chess.STARTING_FEN, chess960="chess960" in game["flags"]
    )


def _white_chances(centipawns: int | None, mate: int | None, white_moved: bool) -> float | None:
    """Return White's winning chances in percent, or None without an evaluation."""
    # A mate in 0 has no sign, so it counts for the side that has just moved.
    value = centipawns if mate is None else math.copysign(math.inf, mate or white_moved - 0.5)
    return None if value is None else float(win_percent(np.array(value)))


def plies_of(game: Game) -> list[Ply]:
    """Return the game's moves in order of play."""
    board, plies = _start(game), []
    before = _white_chances(game["start_eval"], game["start_mate"], False)
    names = "moves", "best_moves", "evals", "mates", "move_times"
    columns = (game[name] or [None] * game["plies"] for name in names)
    for uci, best, centipawns, mate, seconds in zip(*columns, strict=True):
        is_white, after = board.turn, _white_chances(centipawns, mate, board.turn)
        drop = (
            None if before is None or after is None else (before - after) * (1 if is_white else -1)
        )
        best = best and board.san(board.parse_uci(best))
        move, dots = board.parse_uci(uci), "." if is_white else "..."
        label = f"{board.fullmove_number}{dots} {board.san(move)}"
        board.push(move)
        plies.append(
            Ply(
                label,
                uci,
                COLOURS[not is_white],
                board.board_fen(),
                best,
                centipawns,
                mate,
                drop,
                seconds,
            )
        )
        before = after
    return plies


def _band(game: Game, colour: str) -> list[int] | None:
    """Return half the width of the rating's 80% band at each ply.

    Only the final interval is stored, so the band narrows as if every ply told as much.
    """
    low, high = game[f"{colour}_rating_low"], game[f"{colour}_rating_high"]
    if low is None:
        return None
    last = max(high - low, 1) / 2
    first = max(NormalDist().inv_cdf(0.9) * (game["prior_rating_sd"] or 0), last)
    return (
        (np.linspace(first**-2, last**-2, game["plies"] + 1)[1:] ** -0.5)
        .round()
        .astype(int)
        .tolist()
    )


def game_view(game: Game) -> dict[str, Any]:
    """Return the data that `showGame` in game.js draws."""
    of_a_side = (
        "elo",
        "rating",
        "rating_low",
        "rating_high",
        "strength",
        "strength_se",
        "accuracy",
        "own_rating",
        "trajectory",
        "own_trajectory",
    )
    return {
        "id": game["game_id"],
        "result": game["result"],
        "date": game["played_at"] and f"{game['played_at']:%Y-%m-%d}",
        "scale": _SCALE_NAMES[game["rating_scale"]],
        "timeControl": game["time_control"],
        "start": _start(game).board_fen(),
        "plies": [
            ply._asdict() | {"mark": ply.mark[0], "evaluation": ply.evaluation}
            for ply in plies_of(game)
        ],
        "sides": {
            colour: {"name": game[colour], "band": _band(game, colour)}
            | {name: game[f"{colour}_{name}"] for name in of_a_side}
            for colour in COLOURS
        },
    }


def _headers(game: Game) -> chess.pgn.Game:
    """Return a PGN record with the game's tags and start position, but no moves."""
    record = chess.pgn.Game()
    record.setup(_start(game))
    for name, value in game["tags"] or []:
        if name.lower() not in _OF_THE_POSITION:
            with contextlib.suppress(ValueError):  # PGN does not allow every tag name.
                record.headers[name] = printable(value)
    record.headers.update(Result=game["result"] or "*", Annotator="plyscore")
    return record


def annotated_pgn(game: Game) -> str:
    """Return the game as PGN with marks, evaluations, clocks and the engine's choices."""
    node: chess.pgn.GameNode = (record := _headers(game))
    for ply, clock in zip(plies_of(game), game["clocks"] or [None] * game["plies"], strict=True):
        node = node.add_variation(chess.Move.from_uci(ply.uci), nags=filter(None, [ply.mark[1]]))
        if ply.best:
            is_best = ply.label.endswith(f" {ply.best}")
            node.comments = ["The engine's move." if is_best else f"The engine prefers {ply.best}."]
        if ply.mate or ply.centipawns is not None:
            score = (
                chess.engine.Mate(ply.mate) if ply.mate else chess.engine.Cp(ply.centipawns or 0)
            )
            node.set_eval(chess.engine.PovScore(score, chess.WHITE))
        node.set_clock(clock)
    return record.accept(chess.pgn.StringExporter(columns=79)) + "\n\n"
