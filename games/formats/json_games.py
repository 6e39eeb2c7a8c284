"""Write a JSON game from Lichess's API or chess.com's archives as PGN."""

import math
from typing import Any

from plyscore.games.formats.moments import read_moment

Record = dict[str, Any]

# The Termination tag that Lichess's PGN has for each status of its API.
TERMINATIONS = {
    **dict.fromkeys(["outoftime", "timeout"], "Time forfeit"),
    **dict.fromkeys(["mate", "resign", "draw", "stalemate"], "Normal"),
    **dict.fromkeys(["noStart", "aborted"], "Abandoned"),
    "cheat": "Rules infraction",
}
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": " ", "\r": " "})
DRAWN_WITHOUT_WINNER = {"draw", "stalemate", "outoftime", "timeout", "insufficientMaterialClaim"}


def _tag(name: str, value: object) -> str:
    return "" if value is None else f'[{name} "{str(value).translate(_ESCAPES)}"]\n'


def _player_tags(colour: str, player: Record) -> str:
    user = player.get("user", {})
    is_computer = "aiLevel" in player
    name = f"lichess AI level {player['aiLevel']}" if is_computer else user.get("name")
    tags = _tag(colour, name or player.get("name")) + _tag(colour + "Elo", player.get("rating"))
    if is_computer or "title" in user:
        tags += _tag(colour + "Title", "BOT" if is_computer else user["title"])
    return tags + _tag(colour + "Berserk", "true") if player.get("berserk") else tags


def _is_imported(game: Record) -> bool:
    return game.get("source") in ("import", "importlive")


def _event(game: Record) -> str:
    if _is_imported(game):
        return "Import"
    rated = {True: "Rated ", False: "Casual ", None: ""}[game.get("rated")]
    kind = "tournament" if "tournament" in game or "arenaTour" in game else "game"
    return f"{rated}{game.get('speed', 'Lichess')} {kind}"


def _date_tags(game: Record) -> str:
    if _is_imported(game):  # its createdAt is when it was imported
        return _tag("Date", game.get("import", {}).get("date"))
    created = game.get("createdAt", "")
    if isinstance(created, dict):  # as MongoDB exports a date
        created = created.get("$date", "")
    moment = read_moment(str(created))
    return moment.strftime('[UTCDate "%Y.%m.%d"]\n[UTCTime "%H:%M:%S"]\n') if moment else ""


def _time_control(game: Record) -> str | None:
    if _is_imported(game):
        return "-"
    if clock := game.get("clock"):
        return f"{float(clock['initial']):.10g}+{float(clock['increment']):.10g}"
    if days := game.get("daysPerTurn"):
        return f"1/{86400 * int(days)}"
    return "-" if game.get("speed") == "correspondence" else None


def _eval_comment(ply: Record) -> str:
    if "mate" in ply:
        return f"{{[%eval #{int(ply['mate'])}]}}"
    return f"{{[%eval {float(ply['eval']) / 100}]}}" if "eval" in ply else ""


def _movetext(game: Record) -> str:
    moves = game.get("moves", "").split()
    # Either list can be shorter than the game, and the clocks often have one entry too many.
    if evals := game.get("analysis"):
        moves[: len(evals)] = map(str.__add__, moves, map(_eval_comment, evals))
    clocks = game.get("clocks", [])[: len(moves)]
    if clocks and isinstance(clocks[0], str):
        clocks = list(map(int, clocks))
    timed = moves[: len(clocks)] * 2
    timed[::2], timed[1::2] = moves[: len(clocks)], clocks
    return "%s {[%%clkc %d]} " * len(clocks) % tuple(timed) + " ".join(moves[len(clocks) :])


def _lichess_pgn(game: Record) -> str:
    drawn = game.get("status") in DRAWN_WITHOUT_WINNER
    result = {"white": "1-0", "black": "0-1"}.get(
        game.get("winner", ""), "1/2-1/2" if drawn else "*"
    )
    tags = _tag("Event", _event(game)) + _tag("Site", f"https://lichess.org/{game['id']}")
    tags += _date_tags(game)
    tags += _player_tags("White", game["players"]["white"])
    tags += _player_tags("Black", game["players"]["black"])
    tags += f'[Result "{result}"]\n' + _tag("TimeControl", _time_control(game))
    tags += _tag("Termination", TERMINATIONS.get(game.get("status", "")))
    tags += _tag("Variant", game.get("variant")) + _tag("FEN", game.get("initialFen"))
    return f"{tags}\n{_movetext(game)} {result}"


def _enclosed_pgn(game: Record) -> str:
    """Return the record's own PGN, with tags added for what only the record says.

    The added tags come first, so that the PGN's own tags win.
    """
    rules = game.get("rules")
    tags = _tag("Variant", None if rules == "chess" else rules) + _tag("Link", game.get("url"))
    tags += _tag("Rated", "false" if game.get("rated") is False else None)
    if not _is_imported(game):
        tags += _tag("TimeClass", game.get("time_class", game.get("speed")))
    return tags + _tag("TimeControl", game.get("time_control")) + game.get("pgn", "")


def _without_gaps(record: Record) -> Record:
    """Return the fields that have a value. A data frame fills the others with null or NaN."""
    return {
        name: value
        for name, value in record.items()
        if value is not None and not (isinstance(value, float) and math.isnan(value))
    }


def record_pgn(record: Record) -> str:
    """Return a game as PGN. A missing or malformed field raises KeyError, TypeError or the like."""
    game = _without_gaps(record)
    from_fields = "players" in game and ("moves" in game or "pgn" not in game)
    pgn = _lichess_pgn(game) if from_fields else _enclosed_pgn(game)
    if isinstance(players := game.get("players"), dict):
        for colour in ("Black", "White"):
            if players.get(colour.lower(), {}).get("provisional"):
                pgn = _tag(f"{colour}Provisional", "true") + pgn
    return pgn
