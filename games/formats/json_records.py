"""Games from Lichess's API and chess.com's monthly archives, written out as PGN entries."""

import json
import re
import time
from collections.abc import Iterable, Iterator
from typing import Any

from plyscore.games.faults import CUT_OFF, MAX_GAME_BYTES, DamagedFileError, Fault
from plyscore.games.formats.entries import Entry, make_entry

Record = dict[str, Any]

_REMARK = r"(?:#|//|```)[^\r\n]*+"  # a line that someone added, or that came with a paste
JSON_START = re.compile(
    rb"(\xef\xbb\xbf)?(?:\s|%b)*" % _REMARK.encode() + rb'(\[\s*)?\{\s*"[^"\n]*"\s*:'
)
_BETWEEN_RECORDS = re.compile(r'(?:[\s,\[\]}\ufeff]|\{\s*"games"\s*:\s*\[|' + _REMARK + ")*")
_NEXT_LINE_RECORD = re.compile(r"[\r\n]\{")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": " ", "\r": " "})
_DRAWN_WITHOUT_WINNER = {"draw", "stalemate", "outoftime", "timeout", "insufficientMaterialClaim"}
_TERMINATIONS = dict.fromkeys(["outoftime", "timeout"], "Time forfeit")
_TERMINATIONS |= dict.fromkeys(["mate", "resign", "draw", "stalemate"], "Normal")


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


def _time_control(game: Record) -> str | None:
    if clock := game.get("clock"):
        return f"{clock['initial']}+{clock['increment']}"
    if days := game.get("daysPerTurn"):
        return f"1/{86400 * int(days)}"
    return "-" if game.get("speed") == "correspondence" else None


def _eval_comment(ply: Record) -> str:
    if "mate" in ply:
        return f"{{[%eval #{ply['mate']:d}]}}"
    return f"{{[%eval {ply['eval'] / 100}]}}" if "eval" in ply else ""


def _movetext(game: Record) -> str:
    moves = game.get("moves", "").split()
    # Either list can be shorter than the game. Clocks often have one entry more.
    if evals := game.get("analysis"):
        moves[: len(evals)] = map(str.__add__, moves, map(_eval_comment, evals))
    clocks = game.get("clocks", [])[: len(moves)]
    timed = moves[: len(clocks)] * 2
    timed[::2], timed[1::2] = moves[: len(clocks)], clocks
    return "%s {[%%clkc %d]} " * len(clocks) % tuple(timed) + " ".join(moves[len(clocks) :])


def _lichess_pgn(game: Record) -> str:
    drawn = game.get("status") in _DRAWN_WITHOUT_WINNER
    result = {"white": "1-0", "black": "0-1"}.get(
        game.get("winner", ""), "1/2-1/2" if drawn else "*"
    )
    rated = {True: "Rated ", False: "Casual ", None: ""}[game.get("rated")]
    kind = "tournament" if "tournament" in game or "arenaTour" in game else "game"
    tags = _tag("Event", f"{rated}{game.get('speed', 'Lichess')} {kind}")
    tags += _tag("Site", f"https://lichess.org/{game['id']}")
    if "createdAt" in game:
        created = time.gmtime(game["createdAt"] // (1000 if game["createdAt"] > 1e11 else 1))
        tags += time.strftime('[UTCDate "%Y.%m.%d"]\n[UTCTime "%H:%M:%S"]\n', created)
    tags += _player_tags("White", game["players"]["white"])
    tags += _player_tags("Black", game["players"]["black"])
    tags += f'[Result "{result}"]\n' + _tag("TimeControl", _time_control(game))
    tags += _tag("Termination", _TERMINATIONS.get(game.get("status", "")))
    tags += _tag("Variant", game.get("variant")) + _tag("FEN", game.get("initialFen"))
    return f"{tags}\n{_movetext(game)} {result}"


def _enclosed_pgn(game: Record) -> str:
    """The record's own PGN, with what only the record says. Later tags win over earlier ones."""
    rules = game.get("rules")
    tags = _tag("Variant", None if rules == "chess" else rules) + _tag("Link", game.get("url"))
    tags += _tag("Rated", "false" if game.get("rated") is False else None)
    return tags + _tag("TimeControl", game.get("time_control")) + game.get("pgn", "")


def _is_game(record: object) -> bool:
    return isinstance(record, dict) and (
        "pgn" in record or {"players", "id"} <= record.keys() or {"rules", "url"} <= record.keys()
    )


def _game_entry(game: Record) -> Entry:
    try:
        from_fields = "players" in game and ("moves" in game or "pgn" not in game)
        pgn = _lichess_pgn(game) if from_fields else _enclosed_pgn(game)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError, OSError) as error:
        return _unreadable(json.dumps(game), f"a field is missing or malformed: {error!r}")
    return make_entry(pgn.encode(errors="replace"))


def _unreadable(text: str, detail: str) -> Entry:
    return make_entry(text.strip().encode(), Fault("bad_record", detail))


class _Records:
    """Takes JSON values one at a time, from lines, a list or a {"games": [...]} archive."""

    def __init__(self) -> None:
        self.held = ""
        self.has_games = False
        self._in_large_record = False
        self._decode = json.JSONDecoder().raw_decode

    def feed(self, block: bytes) -> Iterator[Entry]:
        text, at = self.held + block.decode(), 0
        while (at := _skip_between(text, at)) < len(text):
            try:
                record, stop = self._decode(text, at)
            except (ValueError, RecursionError):
                if not (following := _NEXT_LINE_RECORD.search(text, at)):
                    break
                stop = following.start()
                yield from self._give_up(text[at:stop])
                self._in_large_record = False
            else:
                yield from self._entries(record, text[at:stop])
            at = stop
        self.held = text[at:]
        if len(self.held) > MAX_GAME_BYTES:
            yield from self._give_up(self.held)
            self.held, self._in_large_record = "?" + self.held[-1], True

    def _entries(self, record: object, text: str) -> Iterator[Entry]:
        if _is_game(record):
            assert isinstance(record, dict)
            self.has_games = True
            yield _game_entry(record)
        elif isinstance(record, dict) and isinstance(games := record.get("games"), list):
            for game in games:
                yield from self._entries(game, json.dumps(game))
        elif self.has_games:
            yield _unreadable(text, "this record is not a game")

    def _give_up(self, text: str) -> Iterator[Entry]:
        if not self._in_large_record and (self.has_games or resembles_game(text)):
            yield _unreadable(text, "this is not valid JSON")


def _skip_between(text: str, at: int) -> int:
    gap = _BETWEEN_RECORDS.match(text, at)
    return gap.end() if gap else at


def resembles_game(text: str) -> bool:
    return any(f'"{key}"' in text for key in ("pgn", "moves", "players", "rated"))


def json_entries(blocks: Iterable[bytes]) -> Iterator[Entry]:
    records = _Records()
    try:
        for block in blocks:
            yield from records.feed(block)
        if records.held and (records.has_games or resembles_game(records.held)):
            raise DamagedFileError("the JSON is cut off or malformed")
    except DamagedFileError:
        if records.held:
            yield make_entry(records.held.encode(), CUT_OFF)
        raise
