"""The moves that a case file shows: its most unusual games in full, and the telling moves."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import chess
import chess.svg

from plyscore.jobs.commands.sweep.library import HARD, OpenedCase, OpenedGame, is_match
from plyscore.jobs.commands.sweep.player_views import matches_sentence
from plyscore.jobs.commands.sweep.words import half_up, is_notable
from plyscore.jobs.views.moves import plies_of
from plyscore.jobs.views.phrases import counted
from plyscore.strength.engine.review import Played

_MOST_DIAGRAMS = 6


class WrittenMove(NamedTuple):
    text: str
    style: str  # "match" or "judged" for the player's judged moves, and otherwise ""


def _written_moves(opened: OpenedGame) -> Iterator[WrittenMove]:
    styles = {move["ply"]: "match" if is_match(move) else "judged" for move in opened.judged_moves}
    for number, ply in enumerate(plies_of(opened.game, opened.annotations), 1):
        move_number, san = ply.label.split(" ")
        text = f"{move_number}{san}" if ply.mover == "white" else san
        mark = "" if ply.chance is None else "!"
        yield WrittenMove(text + mark, styles.get(number, ""))


def highest_games(opened: OpenedCase, places: dict[int, int]) -> list[dict[str, Any]]:
    """Return the games whose level stands out, or else the highest one, with their moves."""
    by_level = [opened.games[row] for row in opened.case.unusual_rows]
    judged = [game for game in by_level if game.judged_moves]
    unusual = [game for game in judged if is_notable(game.side["z_level"])]
    return [
        {
            "number": game.side["game_number"],
            "link": f"#game-{places[game.side['game_number']]}",
            "colour": game.side["colour"].capitalize(),
            "level": f"{half_up(game.side['z_level'], 1):.1f}",
            "about_matches": matches_sentence(game),
            "moves": list(_written_moves(game)),
        }
        for game in unusual or judged[:1]
    ]


class _Telling(NamedTuple):
    chance: float
    row: int
    ply: int  # from 0


def _telling_moves(opened: OpenedCase) -> list[_Telling]:
    return [
        _Telling(chance, row, ply)
        for row, game in enumerate(opened.games)
        for ply, chance in game.annotations.telling.items()
    ]


def diagrams(opened: OpenedCase, places: dict[int, int]) -> Iterator[dict[str, Any]]:
    """Yield the least likely of the telling moves, each with the position before it."""
    least_likely = sorted(_telling_moves(opened))[:_MOST_DIAGRAMS]
    for _, row, ply in sorted(least_likely, key=lambda move: (move.row, move.ply)):
        side, game, annotations, _ = opened.games[row]
        board = Played.of(game).board(ply)
        move = chess.Move.from_uci(game["moves"][ply])
        arrow = (move.from_square, move.to_square)
        yield {
            "number": side["game_number"],
            "link": f"#game-{places[side['game_number']]}-{ply + 1}",
            "ply": plies_of(game, annotations)[ply],
            "svg": chess.svg.board(board, orientation=board.turn, arrows=[arrow]),
        }


def _about_the_diagrams(found: int, confirmed: int, most_tried: int) -> str:
    if not confirmed and not most_tried:
        return "None is shown as a diagram, because no longer search was run to check them."
    which = f"{confirmed or 'none'} of those {found}"
    if confirmed == found:
        which = "each of them"
    elif found > most_tried > 0:
        which += f", and it tries only the hardest {most_tried}"
    sentence = f"A long search by the engine agrees with {which}."
    if confirmed > _MOST_DIAGRAMS:
        return f"{sentence} Such telling moves are marked !, and here are the hardest."
    return f"{sentence} Such telling moves are marked !, and shown here." if confirmed else sentence


def about_the_hard_moves(opened: OpenedCase, most_tried: int) -> str:
    """Every count here is one that the list of games adds up to."""
    hard = opened.hard_positions
    wanted_move = "the engine's move"
    if not all(move["best_move"] for move in hard):
        wanted_move = "a move about as good as the engine's"
    sentences = [
        f"A position is hard if an honest player of this rating finds {wanted_move} there at most "
        f"1 time in {1 / HARD:.0f}."
    ]
    if not hard:
        return f"{sentences[0]} The listed games have none."
    found = sum(map(is_match, hard))
    expected = sum(move["chance"] for move in hard)
    usual = f"about {expected:.0f}" if expected >= 1 else "1 or none"
    sentences.append(
        f"The listed games have {counted(len(hard), 'hard position')}. The player found the move "
        f"in {found:,}, and an honest player would in {usual}."
    )
    if found:
        sentences.append("Unlike the score, this count does not allow for a strong field.")
        sentences.append("Honest players find such moves too, so no one move is evidence.")
        sentences.append(_about_the_diagrams(found, len(_telling_moves(opened)), most_tried))
    return " ".join(sentences)
