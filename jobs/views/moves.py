"""A game's moves with their marks and comments, for a page, the terminal or annotated PGN."""

import contextlib
import math
from typing import NamedTuple

import chess
import chess.engine
import chess.pgn

from plyscore.games.schema import COLOURS
from plyscore.jobs.views.annotations import ANNOTATOR, Annotations, Game
from plyscore.jobs.views.terminal import printable
from plyscore.strength.engine.process import Line
from plyscore.strength.engine.review import Played, chances_lost


class Mark(NamedTuple):
    text: str
    nag: int
    plural: str = ""
    least_drop: float = 0  # in points of winning chances, as on Lichess

    @property
    def meaning(self) -> str:
        return f"Moves marked {self.text} lose {self.least_drop} or more points of winning chances."


MISTAKES = (
    Mark("?!", chess.pgn.NAG_DUBIOUS_MOVE, "Inaccuracies", 5),
    Mark("?", chess.pgn.NAG_MISTAKE, "Mistakes", 10),
    Mark("??", chess.pgn.NAG_BLUNDER, "Blunders", 15),
)
_TELLING, _UNMARKED = Mark("!", chess.pgn.NAG_GOOD_MOVE), Mark("", 0)
# These tags are written from the game itself, so the input's are not copied.
_OF_THE_POSITION = {"fen", "setup", "variant", "result"}


class Ply(NamedTuple):
    """One move of a game, with what the engine and the clock say about it."""

    label: str  # The numbered move, such as "12... Nf6".
    uci: str
    mover: str
    placement: str  # The board's FEN after the move.
    line: Line | None  # After the move, with White's score.
    best: str | None  # The engine's choice in SAN, if that is confirmed.
    drop: float  # The points of winning chances that the mover is confirmed to have lost.
    chance: float | None  # An honest player's, if this is a telling move.
    seconds: float | None

    @property
    def mark(self) -> Mark:
        if self.chance is not None:
            return _TELLING
        return next((mark for mark in MISTAKES[::-1] if self.drop >= mark.least_drop), _UNMARKED)

    @property
    def evaluation(self) -> str:
        """The evaluation as text, such as "+0.35" or "#3", or "" if it is unknown."""
        if not self.line:
            return ""
        if self.line.is_mate:
            return f"#{self.line.score}" if self.line.score else "mate"
        return f"{self.line.score / 100:+.2f}"

    @property
    def comment(self) -> str:
        if self.chance is not None:
            kind = "this move, the engine's," if self.best else "a move as good as this"
            return (
                f"An honest player finds {kind} about 1 time in {1 / max(self.chance, 0.01):.0f}."
            )
        if not self.best:
            return ""
        is_best = self.label.endswith(f" {self.best}")
        return "The engine's move." if is_best else f"The engine prefers {self.best}."


def plies_of(game: Game, annotations: Annotations) -> list[Ply]:
    """Return the game's moves in order of play."""
    board, plies, lines = Played.of(game).board(), [], annotations.lines
    drops, times = chances_lost(lines), game["move_times"] or [None] * game["plies"]
    for at, uci in enumerate(game["moves"]):
        before, after, is_white = lines[at], lines[at + 1], board.turn
        chance = annotations.telling.get(at)
        is_sure = annotations.confirmed[at] or chance is not None
        best = before.move if before and is_sure else None
        has_lost = annotations.confirmed[at] and best != uci and not math.isnan(drops[at])
        choice = board.san(board.parse_uci(best)) if best else None
        number = f"{board.fullmove_number}{'.' if is_white else '...'}"
        ply = Ply(
            label=f"{number} {board.san_and_push(board.parse_uci(uci))}",
            uci=uci,
            mover=COLOURS[not is_white],
            placement=board.board_fen(),
            line=after._replace(score=-after.score) if after and is_white else after,
            best=choice,
            drop=float(drops[at]) if has_lost else 0,
            chance=chance,
            seconds=times[at],
        )
        plies.append(ply)
    return plies


def mistake_counts(plies: list[Ply], colour: str) -> dict[str, int]:
    marks = [ply.mark for ply in plies if ply.mover == colour]
    return {mark.plural: marks.count(mark) for mark in MISTAKES}


def _headers(game: Game) -> chess.pgn.Game:
    """Return a PGN record with the game's tags and start position, but no moves."""
    record = chess.pgn.Game()
    record.setup(Played.of(game).board())
    for name, value in game["tags"] or []:
        if name.lower() not in _OF_THE_POSITION:
            with contextlib.suppress(ValueError):  # PGN does not allow every tag name.
                record.headers[name] = printable(value)
    record.headers.update(Result=game["result"] or "*", Annotator=ANNOTATOR)
    return record


def annotated_pgn(game: Game, annotations: Annotations) -> str:
    """Return the game as PGN with its marks, comments, evaluations and clocks."""
    node: chess.pgn.GameNode = (record := _headers(game))
    clocks = game["clocks"] or [None] * game["plies"]
    for ply, clock in zip(plies_of(game, annotations), clocks, strict=True):
        node = node.add_variation(chess.Move.from_uci(ply.uci), nags=filter(None, [ply.mark.nag]))
        node.comments = [ply.comment] if ply.comment else []
        if (line := ply.line) and (line.score or not line.is_mate):
            score = chess.engine.Mate(line.score) if line.is_mate else chess.engine.Cp(line.score)
            node.set_eval(chess.engine.PovScore(score, chess.WHITE))
        node.set_clock(clock)
    node.comments = [*node.comments, annotations.source]
    return record.accept(chess.pgn.StringExporter(columns=79)) + "\n\n"
