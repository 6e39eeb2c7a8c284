"""A game's moves with their marks and comments, for a page, the terminal or annotated PGN."""

import contextlib
import math
from typing import NamedTuple

import chess
import chess.engine
import chess.pgn
import pyarrow as pa

from plyscore.games.board.replay import Replay
from plyscore.games.board.writing import written_plies
from plyscore.games.schema import GAME_COLUMNS
from plyscore.jobs.views.annotations import ANNOTATOR, Annotations, Finders, Game
from plyscore.jobs.views.marks import (
    MISTAKES,
    TELLING,
    UNMARKED,
    Mark,
    Mistake,
    mistake_by_drop,
    mistake_by_mate,
)
from plyscore.jobs.views.terminal import printable
from plyscore.strength.engine.process import Line
from plyscore.strength.engine.review import Played, chances_lost, scores_of_moves
from plyscore.strength.engine.winning_chances import CLAMP

_LEAST_CHANCE_QUOTED = 0.01
# These tags are written from the game itself, so the input's are not copied.
_OF_THE_POSITION = {"fen", "setup", "variant", "result"}
_REPLAYED_COLUMNS = pa.schema(map(GAME_COLUMNS.field, ["moves", "plies", "start_fen", "flags"]))


class Ply(NamedTuple):
    """One move of a game, with what the engine and the clock say about it."""

    label: str  # The numbered move, such as "12... Nf6".
    uci: str
    mover: str
    placement: str  # The board's FEN after the move.
    line: Line | None  # After the move, with White's score.
    best: str | None  # The engine's choice in SAN, if that is confirmed.
    drop: float  # The points of winning chances that the mover is confirmed to have lost.
    mistake: Mistake | None
    # A telling move is a good one that an honest player seldom finds. This is their chance of it.
    chance: float | None
    seconds: float | None
    # How many would find the move that a mistake missed, according to Maia, a model of human play.
    finders: Finders | None = None

    @property
    def mark(self) -> Mark:
        if self.chance is not None:
            return TELLING
        return self.mistake.mark if self.mistake else UNMARKED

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
            times = 1 / max(self.chance, _LEAST_CHANCE_QUOTED)
            about = "at most" if self.chance < _LEAST_CHANCE_QUOTED else "about"
            return f"An honest player finds {kind} {about} 1 time in {times:.0f}."
        if self.mistake and self.mistake.reason:
            return self.mistake.reason
        if not self.best:
            return ""
        if self.finders:
            return f"The engine prefers {self.best}, which {self.finders} would find."
        is_best = self.label.endswith(f" {self.best}")
        return "The engine's move." if is_best else f"The engine prefers {self.best}."


class _Notation(NamedTuple):
    """How one ply is written."""

    move_number: int
    san: str
    fen: str  # of the position before it

    @property
    def is_whites(self) -> bool:
        return self.fen.split()[1] == "w"

    @property
    def label(self) -> str:
        dots = "." if self.is_whites else "..."
        return f"{self.move_number}{dots} {self.san}"

    def board(self, game: Game) -> chess.Board:
        return chess.Board(self.fen, chess960=Played.of(game).is_chess960)


def _notations(game: Game) -> list[_Notation]:
    """Write out a game with the compiled writer, as python-chess would take most of a sweep."""
    table = pa.Table.from_pylist([game], _REPLAYED_COLUMNS)
    written = pa.table(written_plies(table, Replay.of(table)))
    return [_Notation(**row) for row in written.to_pylist()]


def _placements_after(game: Game, notations: list[_Notation]) -> list[str]:
    """Return the first field of the FEN after each ply."""
    last_board = notations[-1].board(game)
    last_board.push_uci(game["moves"][-1])
    fens = [notation.fen for notation in notations[1:]] + [last_board.fen()]
    return [fen.split()[0] for fen in fens]


def _confirmed_choice(annotations: Annotations, at: int) -> str | None:
    """Return the engine's move at a ply in UCI, if it is known and may be quoted."""
    line = annotations.lines[at]
    may_be_quoted = annotations.confirmed[at] or at in annotations.telling
    return line.move if line and may_be_quoted else None


def plies_of(game: Game, annotations: Annotations) -> list[Ply]:
    """Return the game's moves in order of play.

    Only a `confirmed` move can be marked as a mistake. That is one whose scores are from a search
    deep enough to be trusted.
    """
    notations = _notations(game)
    placements = _placements_after(game, notations)
    before, after = scores_of_moves(annotations.lines)
    # Only Lichess searches deeply enough to mark a move by a long mate, or by a score beyond CLAMP.
    clamp = math.inf if annotations.is_from_lichess else CLAMP
    drops = chances_lost(annotations.lines, clamp)
    times = game["move_times"] or [None] * game["plies"]
    plies = []
    for at, uci in enumerate(game["moves"]):
        choice = _confirmed_choice(annotations, at)
        # The engine's own move is never a mistake, whatever the scores around it say.
        is_judged = annotations.confirmed[at] and choice != uci and not math.isnan(drops[at])
        drop = float(drops[at]) if is_judged else 0
        mistake = mistake_by_drop(drop)
        if is_judged and annotations.is_from_lichess:
            mistake = mistake_by_mate(before[at], after[at]) or mistake

        notation = notations[at]
        best = None
        if choice:
            board = notation.board(game)
            best = board.san(board.parse_uci(choice))

        line = annotations.lines[at + 1]
        if line and notation.is_whites:
            line = line._replace(score=-line.score)  # it was Black's, who is now to move
        ply = Ply(
            label=notation.label,
            uci=uci,
            mover="white" if notation.is_whites else "black",
            placement=placements[at],
            line=line,
            best=best,
            drop=drop,
            mistake=mistake,
            chance=annotations.telling.get(at),
            seconds=times[at],
            finders=annotations.finders.get(at),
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


def _pgn_score(line: Line | None) -> chess.engine.PovScore | None:
    """Return White's score for a %eval comment. A checkmate on the board has none."""
    if not line or (line.is_mate and not line.score):
        return None
    score = chess.engine.Mate(line.score) if line.is_mate else chess.engine.Cp(line.score)
    return chess.engine.PovScore(score, chess.WHITE)


def annotated_pgn(game: Game, annotations: Annotations) -> str:
    """Return the game as PGN with its marks, comments, evaluations and clocks."""
    record = _headers(game)
    node: chess.pgn.GameNode = record
    clocks = game["clocks"] or [None] * game["plies"]
    for ply, clock in zip(plies_of(game, annotations), clocks, strict=True):
        nags = [] if ply.mark == UNMARKED else [ply.mark.nag]
        node = node.add_variation(chess.Move.from_uci(ply.uci), nags=nags)
        node.comments = [ply.comment] if ply.comment else []
        node.set_eval(_pgn_score(ply.line))
        node.set_clock(clock)
        node.set_emt(ply.seconds)
    node.comments = [*node.comments, annotations.source]
    return record.accept(chess.pgn.StringExporter(columns=79)) + "\n\n"
