"""Recognise a JSON game from Lichess's API or chess.com's archives, and write it as PGN."""

import math
from typing import Any

from plyscore.games.control_letters import DAY
from plyscore.games.formats.moments import read_moment

Record = dict[str, Any]

# This is the Termination tag that Lichess's PGN has for each status of its API.
TERMINATIONS = {
    "outoftime": "Time forfeit",
    "timeout": "Time forfeit",
    "mate": "Normal",
    "resign": "Normal",
    "draw": "Normal",
    "stalemate": "Normal",
    "noStart": "Abandoned",
    "aborted": "Abandoned",
    "cheat": "Rules infraction",
}
# A game with one of these statuses was drawn, unless it has a winner.
DRAWN_WITHOUT_WINNER = {"draw", "stalemate", "outoftime", "timeout", "insufficientMaterialClaim"}
# The backslash comes first, so that these can also be applied one after another.
TAG_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": " ", "\r": " "}
_ESCAPE_TABLE = str.maketrans(TAG_ESCAPES)


def is_game(value: Any) -> bool:
    """Return whether a decoded value encloses a PGN, or has the id and players of Lichess's."""
    if not isinstance(value, dict):
        return False
    if isinstance(value.get("pgn"), str):
        return True
    players = value.get("players")
    return "id" in value and isinstance(players, dict) and "white" in players


def has_keys_of_a_game(value: Any) -> bool:
    """Return whether a decoded value is a game, or was meant as one and lacks some of its data."""
    if not isinstance(value, dict):
        return False
    looks_like_lichess = "players" in value and "id" in value
    looks_like_chesscom = "rules" in value and "url" in value
    return "pgn" in value or looks_like_lichess or looks_like_chesscom


def _children(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, list) else []


def holds_games(value: Any) -> bool:
    """Return whether there is a game inside a decoded value, at any depth."""
    unseen = _children(value)
    while unseen:
        item = unseen.pop()
        if has_keys_of_a_game(item):
            return True
        unseen += _children(item)
    return False


def _tag(name: str, value: object) -> str:
    """Return a line of PGN for a tag, or nothing if it has no value."""
    if value is None:
        return ""
    return f'[{name} "{str(value).translate(_ESCAPE_TABLE)}"]\n'


def _player_tags(colour: str, player: Record) -> str:
    name: str | None
    title: str | None
    if "aiLevel" in player:
        name = f"lichess AI level {player['aiLevel']}"
        title = "BOT"
    else:
        user = player.get("user", {})
        name = user.get("name") or player.get("name")
        title = user.get("title")
    tags = _tag(colour, name)
    tags += _tag(f"{colour}Elo", player.get("rating"))
    tags += _tag(f"{colour}RatingDiff", player.get("ratingDiff"))
    tags += _tag(f"{colour}Title", title)
    if player.get("berserk"):
        tags += _tag(f"{colour}Berserk", "true")
    return tags


def _is_imported(game: Record) -> bool:
    return game.get("source") in ("import", "importlive")


def _event(game: Record) -> str:
    if _is_imported(game):
        return "Import"
    rated = {True: "Rated ", False: "Casual ", None: ""}[game.get("rated")]
    speed = game.get("speed", "Lichess")
    kind = "tournament" if "tournament" in game or "arenaTour" in game else "game"
    return f"{rated}{speed} {kind}"


def _date_tags(game: Record) -> str:
    if _is_imported(game):  # Its createdAt says only when it was imported.
        return _tag("Date", game.get("import", {}).get("date"))
    created = game.get("createdAt", "")
    if isinstance(created, dict):  # MongoDB exports a date in this way.
        created = created.get("$date", "")
    moment = read_moment(str(created))
    if moment is None:
        return ""
    return moment.strftime('[UTCDate "%Y.%m.%d"]\n[UTCTime "%H:%M:%S"]\n')


def _time_control(game: Record) -> str | None:
    if _is_imported(game):
        return "-"
    if game.get("clock"):
        base = float(game["clock"]["initial"])
        increment = float(game["clock"]["increment"])
        return f"{base:.10g}+{increment:.10g}"
    if game.get("daysPerTurn"):
        return f"1/{DAY * int(game['daysPerTurn'])}"
    return "-" if game.get("speed") == "correspondence" else None


def _result(game: Record) -> str:
    winner = game.get("winner", "")
    without_winner = "1/2-1/2" if game.get("status") in DRAWN_WITHOUT_WINNER else "*"
    return {"white": "1-0", "black": "0-1"}.get(winner, without_winner)


def _eval_comment(analysis: Record) -> str:
    if analysis.get("mate") is not None:
        return f"{{[%eval #{int(analysis['mate'])}]}}"
    if analysis.get("eval") is not None:
        return f"{{[%eval {float(analysis['eval']) / 100}]}}"
    return ""


def _with_clock_comments(moves: list[str], centiseconds: list[Any]) -> str:
    """Return movetext in which each move is followed by its clock.

    One format for the whole game is much quicker than one for each move.
    """
    template = "%s {[%%clkc %d]} " * len(moves)
    alternating: list[Any] = [None] * (2 * len(moves))
    alternating[0::2] = moves
    alternating[1::2] = centiseconds
    return template % tuple(alternating)


def _movetext(game: Record) -> str:
    moves = game.get("moves", "").split()
    # The analysis and the clocks can be shorter than the game, and there is often a clock too many.
    analyses = game.get("analysis") or []
    for ply, analysis in zip(range(len(moves)), analyses, strict=False):
        moves[ply] += _eval_comment(analysis)
    clocks = game.get("clocks", [])[: len(moves)]
    if clocks and isinstance(clocks[0], str):
        clocks = [int(clock) for clock in clocks]
    timed_moves = moves[: len(clocks)]
    untimed_moves = moves[len(clocks) :]
    return _with_clock_comments(timed_moves, clocks) + " ".join(untimed_moves)


def _lichess_pgn(game: Record) -> str:
    result = _result(game)
    tags = [
        _tag("Event", _event(game)),
        _tag("Site", f"https://lichess.org/{game['id']}"),
        _date_tags(game),
        _player_tags("White", game["players"]["white"]),
        _player_tags("Black", game["players"]["black"]),
        _tag("Result", result),
        _tag("TimeControl", _time_control(game)),
        _tag("Termination", TERMINATIONS.get(game.get("status", ""))),
        _tag("Variant", game.get("variant")),
        _tag("FEN", game.get("initialFen")),
    ]
    return f"{''.join(tags)}\n{_movetext(game)} {result}"


def _enclosed_pgn(game: Record) -> str:
    """Return the record's own PGN, with tags added for what only the record says.

    The added tags come first, so that the PGN's own tags win.
    """
    tags = ""
    if game.get("rules") != "chess":
        tags += _tag("Variant", game.get("rules"))
    tags += _tag("Link", game.get("url"))
    if game.get("rated") is False:
        tags += _tag("Rated", "false")
    if not _is_imported(game):
        tags += _tag("TimeClass", game.get("time_class", game.get("speed")))
    tags += _tag("TimeControl", game.get("time_control"))
    return tags + game.get("pgn", "")


def _provisional_tags(game: Record) -> str:
    players = game.get("players")
    if not isinstance(players, dict):
        return ""
    tags = ""
    for colour in ("White", "Black"):
        if players.get(colour.lower(), {}).get("provisional"):
            tags += _tag(f"{colour}Provisional", "true")
    return tags


def _without_gaps(record: Record) -> Record:
    """Return the fields that have a value, in inner records too.

    A data frame fills the others with null or NaN.
    """
    fields = {}
    for name, value in record.items():
        if isinstance(value, dict):
            fields[name] = _without_gaps(value)
        elif value is not None and not (isinstance(value, float) and math.isnan(value)):
            fields[name] = value
    return fields


def record_pgn(record: Record) -> str:
    """Return a game as PGN. A missing or malformed field raises KeyError, TypeError or the like."""
    game = _without_gaps(record)
    # A Lichess record may enclose a PGN too. That is used only if the moves are nowhere else.
    has_moves_only_in_pgn = "pgn" in game and "moves" not in game
    is_built_from_fields = "players" in game and not has_moves_only_in_pgn
    pgn = _lichess_pgn(game) if is_built_from_fields else _enclosed_pgn(game)
    return _provisional_tags(game) + pgn
