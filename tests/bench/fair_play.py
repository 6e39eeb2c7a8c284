"""How the default `sweep` does on honest fields, on real cheats and on simulated ones.

Most of these take a core-hour for the sweep, and as long again to score the games.
"""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.stats import binomtest, mannwhitneyu

from plyscore import score_games
from plyscore.games.columns import in_slices
from plyscore.games.parse import read_games
from plyscore.games.schema import COLOURS
from tests.bench.cheats import Ethereal, Helper, played_out_pgn, swapped_moves
from tests.leagues import scored_folder
from tests.support import SHARED, in_process, shared_pgn

_FIELDS = "fide/test/events", "test/players", "chesscom/test/titled"
_CHEATS = 10
_PLAYERS_IN_AN_EVENT = 125
_GAMES_IN_AN_EVENT = 500  # the file also has fragments of other events
_GAMES_IN_A_CHECKPOINT = 200


def _pool(name):
    return name.split("/")[0] if name.startswith(("chesscom", "fide")) else "lichess"


def _scored(folder, name, engine):
    """Score a shared file. The pieces are kept, so that a stopped benchmark goes on."""
    if not (unscored := folder / f"{name}-off.parquet").exists():
        unscored.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(score_games(shared_pgn(name), engine="off", pool=_pool(name)), unscored)
    if engine == "off":
        return pq.read_table(unscored)
    texts = pa.table({"text": shared_pgn(name).decode().split("\n[Event ")})
    pieces = []
    for number, some in enumerate(in_slices(texts, _GAMES_IN_A_CHECKPOINT)):
        if not (file := folder / f"{name}-{engine}-{number}.parquet").exists():
            text = "\n[Event " * (number > 0) + "\n[Event ".join(some["text"].to_pylist())
            pq.write_table(score_games(text, engine=engine, pool=_pool(name)), file)
        pieces.append(pq.read_table(file))
    games = pa.concat_tables(pieces)
    return games.set_column(2, "source_index", pa.array(np.arange(len(games))))


def _swept(folder, games, engine, *options):
    """Return the sweep's players, and its record."""
    if not (folder / "in").exists():
        scored_folder(folder / "in", games, engine=engine)
    in_process("sweep", folder / "in", "--out", folder / "out", *options)
    record = json.loads((folder / "out" / "sweep.json").read_text())
    return pd.read_parquet(folder / "out" / "players.parquet"), record


def _rate(flags):
    low, high = binomtest(int(flags.sum()), len(flags)).proportion_ci()
    return f"{flags.sum()} of {len(flags)} ({low:.0%} to {high:.0%})"


def _levels(players):
    return f"z_level {players.z_level.mean():+.2f} ± {players.z_level.std():.2f}"


def _honest_figures(players, record):
    ranked = players[players["rank"].notna()]
    chance = record["threshold"]["by_chance"] * len(ranked) / record["threshold"]["players"]
    yield (
        f"  {len(ranked)} honest players: {_levels(ranked)}, "
        f"{ranked.flagged.sum()} flagged where chance gives "
        f"{chance:.2f}, {(ranked.status == 'screened').sum()} only screened"
    )
    for nodes, some in ranked.groupby(ranked.nodes.fillna(0)):
        yield f"    {len(some)} at {nodes:,.0f} nodes: {_levels(some)}"


def _named(names):
    return [f"--player={name}" for name in names]


def fields(folder, names=_FIELDS):
    for name in names:
        yield name
        games = _scored(folder, name, "standard")
        yield from _honest_figures(*_swept(folder / name, games, "standard"))


def rounds(folder, options=("--deep", 0)):
    """Sweep each honest event after every day of play. A search would take hours for each."""
    games = _scored(folder, "fide/test/events", "standard")
    days = games.select(["event", "played_at"]).to_pandas()
    sweeps = []
    for event, of_the_event in days.groupby("event"):
        if len(of_the_event) < _GAMES_IN_AN_EVENT:
            continue
        for day in sorted(of_the_event.played_at.dt.date.unique()):
            chosen = "--event", event, "--until", day
            players, _ = _swept(folder / "rounds", games, "standard", *chosen, *options)
            sweeps.append(players[players.q_value.notna()].assign(event=event, day=day))
    sweeps = pd.concat(sweeps)
    last = sweeps[sweeps.day == sweeps.groupby("event").day.transform("max")]
    ever = sweeps.groupby(["event", "player"]).agg({"score": "max", "flagged": "any"})
    yield f"{len(ever)} players, in {sweeps.groupby(['event', 'day']).ngroups} sweeps"
    for when, players in {"after the last round": last, "after any round": ever}.items():
        counts = [f"{(players.score >= score).sum()} reach {score}" for score in (1.5, 2, 2.5)]
        yield f"  {when}: {players.flagged.sum()} flagged, {', '.join(counts)}"


def league(folder, engine="standard"):
    """A ban is timely if it is for cheating, and within three months of the player's last game."""
    games = read_games(shared_pgn("league/games")).select(["white", "black", "played_at"])
    last_games = games.to_pandas().melt("played_at").groupby("value").played_at.max()
    bans = pd.read_csv(SHARED / "games" / "league" / "bans.tsv", sep="\t")
    months = pd.to_datetime(bans.banned_in).dt.to_period("M").astype(int)
    months -= bans.player.map(last_games).dt.tz_localize(None).dt.to_period("M").astype(int)
    timely = bans.player[bans.reason.isin(["engine", "site_terms"]) & months.between(0, 3)]

    games = _scored(folder, "league/games", engine)
    players, record = _swept(folder / f"league-{engine}", games, engine)
    ranked = players[players["rank"].notna()]
    banned = ranked[ranked.player.isin(timely)]
    unlisted = ranked[~ranked.player.isin(bans.player)]
    for games in (1, 5):
        cheats, honest = (some.score[some.games >= games] for some in (banned, unlisted))
        auc = mannwhitneyu(cheats, honest, nan_policy="omit").statistic
        auc /= cheats.count() * honest.count()
        yield f"AUC with {games} or more games: {auc:.2f}, on {len(cheats)} and {len(honest)}"
    yield f"banned and flagged: {_rate(banned.flagged)}"
    yield from _honest_figures(unlisted, record)


def sanctioned(folder):
    games = _scored(folder, "fide/test/sanctioned", "standard")
    names = _named(f"case{number}" for number in range(1, 5))
    players, _ = _swept(folder / "sanctioned", games, "standard", *names)
    columns = ["player", "games", "judged_moves", "z_level", "z_results", "score", "status"]
    yield players.sort_values("player")[[*columns, "rating_needed"]].to_string(index=False)


def _sides(games):
    """Return each player's sides in order, with the row of each one's game."""
    halves = [
        games.select([colour, f"{colour}_elo", "game_id", "plies"])
        .to_pandas()
        .set_axis(["player", "elo", "game_id", "plies"], axis=1)
        .assign(colour=colour)
        for colour in COLOURS
    ]
    sides = pd.concat(halves).rename_axis("row").reset_index()
    return sides.dropna().sort_values(["player", "row"])


def _drawn(sides, games, count, ratings=(0, 9999)):
    """Draw players who have so many games or more. Return their first games, and their others."""
    careers = sides.groupby("player").elo.agg(["size", "mean"])
    careers = careers[(careers["size"] >= games) & careers["mean"].between(*ratings)]
    theirs = sides[sides.player.isin(careers.sample(count, random_state=0).index)]
    theirs = theirs.assign(number=theirs.groupby("player").cumcount())
    return theirs[theirs.number < games], theirs[theirs.number >= games]


def _without(games, rows):
    return games.filter(~np.isin(np.arange(len(games)), rows))


def _played_out(folder, games, helped, helper, engine):
    if not (file := folder / "played-out.pgn").exists():
        folder.mkdir(exist_ok=True)
        file.write_text(played_out_pgn(games.take(helped.row.to_numpy()), helped.colour, helper))
    return score_games(file.read_text(), engine=engine, pool="lichess").cast(games.schema)


def played_out(folder):
    """The helper plays out every other one of some players' 16 Lichess games."""
    games = _scored(folder, "test/players", "quick")
    kept, dropped = _drawn(_sides(games), 16, _CHEATS)
    helped = kept[kept.number % 2 == 1]
    helper = Helper(50_000)
    new_games = _played_out(folder / "played-out", games, helped, helper, "quick")
    games = pa.concat_tables([_without(games, [*helped.row, *dropped.row]), new_games])
    players, record = _swept(folder / "played-out", games, "quick")
    is_cheat = players.player.isin(kept.player)
    yield f"{helper}: {_rate(players.flagged[is_cheat])}"
    yield f"  their median detectable_help was {players.detectable_help[is_cheat].median():.2f}"
    yield from _honest_figures(players[~is_cheat], record)


def boards(folder, trials=((9, 2, (0, 2399)), (5, 1, (2550, 2700)))):
    """The helper's moves are swapped into FIDE games, whose players are then named.

    A trial has each player's games, how often one of them has help, and the range of ratings.
    """
    helper = Helper(250_000)
    everything = _scored(folder, "fide/test/events", "off")
    for count, step, ratings in trials:
        kept, dropped = _drawn(_sides(everything), count, _CHEATS, ratings)
        helped = kept[kept.number % step == step - 1]
        games = _without(everything, np.setdiff1d(dropped.row, kept.row))
        options = *_named(kept.player.unique()), "--among", _PLAYERS_IN_AN_EVENT
        trial = folder / f"boards-{count}"
        honest, _ = _swept(trial, games, "off", *options)
        with swapped_moves(set(zip(helped.game_id, helped.colour, strict=True)), helper):
            cheats, _ = _swept(trial, games, "off", *options)
        yield f"{helper}, in {len(helped) / _CHEATS:g} of {count} games at {kept.elo.mean():.0f}:"
        yield f"  {_rate(cheats.flagged)}, with a mean score of {cheats.score.mean():.2f}"
        yield f"  the median detectable_help was {honest.detectable_help.median():.2f}"
        yield f"  without help, {honest.flagged.sum()} flagged and {_levels(honest)}"


def site(folder, shares=(0.01, 0.02)):
    """Ethereal plays out all or half of some players' games, among 49,000 with no scores."""
    games = _scored(folder, "train/rapid-analysed", "off")
    kept, dropped = _drawn(_sides(games), 12, _CHEATS)
    steps = 1 + pd.factorize(kept.player)[0] % 2
    helped = kept[kept.number % steps == 0]
    helper = Ethereal(depth=13)
    yield str(helper)
    new_games = _played_out(folder / "site", games, helped, helper, "off")
    helper.stop()
    games = pa.concat_tables([_without(games, [*helped.row, *dropped.row]), new_games])
    for share in shares:
        players, record = _swept(folder / "site", games, "off", "--analyse", share)
        is_cheat = players.player.isin(kept.player)
        others = players.flagged[~is_cheat].sum()
        yield f"  --analyse {share}: {_rate(players.flagged[is_cheat])}, and {others} others"
    missed = players.player[is_cheat & ~players.flagged]
    if len(missed):
        among = "--among", record["threshold"]["players"]
        players, _ = _swept(folder / "site", games, "off", *_named(missed), *among)
        yield f"  of those missed, the deepest search flags {_rate(players.flagged)}"
