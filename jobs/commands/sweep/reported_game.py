"""Finding the game that --game names, and its players."""

import contextlib

import pyarrow as pa

from plyscore.games.people import player_ids_of
from plyscore.games.schema import COLOURS
from plyscore.jobs.commands.census import Census, some_of
from plyscore.jobs.commands.show.finding import Wanted, find_in_run
from plyscore.jobs.commands.sweep.selection import sweepable
from plyscore.jobs.errors import CallError
from plyscore.jobs.scored.reader import Scored
from plyscore.strength.roster import Person


def find_game(typed: str, scored: Scored) -> pa.Table:
    """Return the scored row of the game with this id, link or number, as `show` reads them."""
    wanted = Wanted.read(typed)
    *first_runs, last_run = scored.runs
    if wanted.number and first_runs:
        raise CallError(f"--game {typed} is a number, but there are several inputs. Give its id")
    for run in first_runs:
        with contextlib.suppress(CallError):
            return find_in_run(run, wanted)[1]
    return find_in_run(last_run, wanted)[1]


def players_of(game: pa.Table, census: Census) -> list[Person]:
    """Return the game's players whom the user named, or both if the user named nobody."""
    game_id = game["game_id"][0].as_py()
    if not len(sweepable(game)):
        raise CallError(
            f"the game {game_id} has a bot, or is Chess960 or from a set position. "
            "A sweep judges only standard games between people"
        )
    game = census.identified(game)
    players = []
    for colour in COLOURS:
        person = {
            "player_id": player_ids_of(game, colour)[0].as_py(),
            "player": game[colour][0].as_py(),
            "fide_id": game[f"{colour}_fide_id"][0].as_py(),
        }
        if person["player_id"]:
            players.append(Person.of(person))
    if not players:
        raise CallError(f"the game {game_id} names no player. Add White and Black tags")

    ids = {person.player_id for person in players}
    strangers = [person for person in census.named if person.player_id not in ids]
    if strangers:
        raise CallError(
            f"{some_of(strangers)} did not play the game {game_id}. It is by {some_of(players)}"
        )
    return census.named or players
