"""How the sweep does on honest fields, on a real league's bans and on simulated cheats."""

from collections import Counter
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.stats import binomtest, mannwhitneyu

from plyscore import score_games
from plyscore.games.columns import floats, with_columns
from plyscore.games.parse import read_games
from plyscore.games.people import is_among
from plyscore.games.schema import REJECTION_COLUMNS
from plyscore.jobs.commands.sweep.job import SweepJob
from plyscore.jobs.scored.reader import Scored
from plyscore.jobs.storage.locations import Location
from plyscore.strength.calibration.scales import PawnbookScale
from plyscore.strength.engine.analysis import Analyser
from plyscore.strength.engine.budgets import BUDGETS
from plyscore.strength.engine.process import find_stockfish
from plyscore.strength.fairplay.ranking import ranked
from plyscore.strength.fairplay.table import fit_fields, screen, swept_sides, with_unsettled
from plyscore.strength.fairplay.threshold import LEAST_GAMES, Threshold
from plyscore.strength.quality.moves import add_quality
from tests.bench.cheats import (
    HABITS,
    HELPERS,
    Swaps,
    careers_of,
    helper,
    in_one_run,
    played_out,
)
from tests.bench.weights import baseline_for
from tests.leagues import scored_folder
from tests.support import SHARED, shared_pgn

_ENGINES = "off", "embedded", "quick", "standard"
_FIELDS = "chesscom/test/titled", "test/players", "train/accounts-clocked"
_EVENT_GAMES, _CHEATS, _PLAYERS_IN_A_SWEEP, _PLAYERS_PER_CHEAT = 500, 60, 129, 200


@cache
def scored(name, engine):
    pool = name.split("/")[0] if name.startswith(("chesscom", "fide")) else "lichess"
    return score_games(shared_pgn(name), engine=engine, pool=pool)


def swept(games, engine):
    """The players who have a verdict, and the threshold."""
    sides, baseline = with_unsettled(in_one_run(swept_sides(games))), baseline_for(engine)
    players, threshold = ranked(screen(sides, baseline, fit_fields(sides, baseline)).players)
    return players.filter(players["not_judged"].is_null()).to_pandas(), threshold


def honest_figures(players, threshold):
    means = players.filter(like="z_").mean().dropna()
    worst, chance = means.abs().idxmax(), threshold.by_chance * len(players) / threshold.players
    return (
        f"{len(players)} players, z_level {players.z_level.mean():+.2f} ± "
        f"{players.z_level.std():.2f}, farthest {worst} {means[worst]:+.2f}, "
        f"{players.flagged.sum()} flagged where chance gives {chance:.2f}"
    )


def events(games):
    names = pd.Series(pc.map_lookup(games["tags"], "Event", "last").to_pylist())
    large = (names.value_counts() > _EVENT_GAMES).loc[lambda is_large: is_large].index
    return [games.filter(np.array(names == name)) for name in large]


def fields(_folder, engines=_ENGINES):
    """With Stockfish, this takes some hours."""
    for engine in engines:
        named = {name: scored(name, engine) for name in _FIELDS}
        named |= {f"event {n}": e for n, e in enumerate(events(scored("fide/test/events", engine)))}
        for name, games in named.items():
            players, threshold = swept(games, engine)
            if name.startswith("train"):
                titles = pc.map_lookup(games["tags"], "WhiteTitle", "last")
                titled = players.player.isin(games["white"].filter(titles.is_valid()).to_pylist())
                players = players[titled & (players.time_class == "bullet")]
            yield f"{name}, {engine}: {honest_figures(players, threshold)}"


def _rate(flags):
    low, high = binomtest(int(flags.sum()), len(flags)).proportion_ci()
    return f"{flags.sum()} of {len(flags)}, {flags.mean():.0%} ({low:.0%} to {high:.0%})"


def _auc(cheats, honest):
    return mannwhitneyu(cheats, honest, method="asymptotic").statistic / len(cheats) / len(honest)


def league(_folder, engines=_ENGINES):
    """A ban is timely if it is for cheating, and within three months of the player's last game."""
    games = read_games(shared_pgn("league/games")).select(["white", "black", "played_at"])
    last = games.to_pandas().melt("played_at").groupby("value").played_at.max()
    bans = pd.read_csv(SHARED / "games" / "league" / "bans.tsv", sep="\t")
    months = pd.to_datetime(bans.banned_in).dt.to_period("M").astype(int)
    months -= bans.player.map(last).dt.tz_localize(None).dt.to_period("M").astype(int)
    timely = bans.player[bans.reason.isin(["engine", "site_terms"]) & months.between(0, 3)]
    for engine in engines:
        players, threshold = swept(scored("league/games", engine), engine)
        others, best = players[~players.player.isin(bans.player)], players.groupby("player").max()
        banned, honest = best[best.index.isin(timely)], best[~best.index.isin(bans.player)]
        auc = _auc(banned.score, honest.score)
        yield f"{engine}: AUC {auc:.2f}, banned {_rate(banned.flagged)}"
        yield f"  unlisted: {honest_figures(others, threshold)}"


def power(games, trials, least_games, highest=9999):
    """Each cheat meets the honest field, and the threshold of a sweep of some hundred players."""
    baseline, threshold = baseline_for("standard"), Threshold.for_sweep(_PLAYERS_IN_A_SWEEP).score
    known = fit_fields(in_one_run(swept_sides(games)), baseline)

    def scores(sides):
        players = screen(sides, baseline, known).players
        is_judged = floats(players["judged_games"]) >= LEAST_GAMES
        return np.where(is_judged, floats(players["score"]), -9)

    for name, start in HELPERS.items():
        with start() as search:
            swaps = Swaps(games, BUDGETS["standard"], search)
            players = swaps.players(least_games, highest)[:_CHEATS]
            for habit, count in trials:
                helped, honest = (
                    scores(swaps.sides(players, count, h)) for h in (HABITS[habit], None)
                )
                figures = f"{_rate(helped >= threshold)}, AUC {_auc(helped, honest):.3f}"
                yield f"{name}, {habit}, {count} games: {figures}"


def cheats(_folder):
    trials = [("a fifth of the moves", 20), ("half of the games", 16)]
    yield from power(scored("test/players", "standard"), trials, 20)
    yield from power(scored("fide/test/events", "standard"), [("half of the games", 9)], 9, 2399)


def with_planted_cheats(games, seed):
    """Return the games, in which some players have all or half of theirs played out, and who."""
    careers = {name: c for name, c in careers_of(games).items() if len(c) >= LEAST_GAMES}
    names = np.random.default_rng(seed).permutation(list(careers))[
        : len(careers) // _PLAYERS_PER_CHEAT
    ]
    places = [place for at, name in enumerate(names) for place in careers[name][:: 1 + at % 2]]
    with helper() as search:
        helped = score_games(played_out(games, places, search), engine="off", pool="lichess")
    kept = ~np.isin(np.arange(len(games)), [row for row, _ in places])
    return pa.concat_tables([games.filter(kept), helped.cast(games.schema)]), list(names)


class _WithoutDeepStage(SweepJob):
    def _deep_scoring(self, *_):
        return None


def recall(findings, analysed, planted):
    """`analysed` has all the games of the `planted` cheats, to show whom all analysis flags."""
    baseline = baseline_for("standard")._replace(rated_with=findings.engine)
    sides = in_one_run(swept_sides(analysed))
    sides = sides.filter(is_among(sides["player"], planted))
    whole = screen(sides, baseline, findings.triage.fields).players
    wanted = set(
        whole.filter(pc.field("score") >= findings.threshold.score)["player_id"].to_pylist()
    )
    flagged = set(findings.players.filter(pc.field("flagged"))["player_id"].to_pylist())
    return Counter(
        planted=len(planted),
        analysed=findings.triage.games,
        wanted=len(wanted),
        found=len(wanted & flagged),
        others=len(flagged - set(planted)),
    )


def _one_planting(folder, shares, seed):
    games, planted = with_planted_cheats(scored("train/rapid-analysed", "off"), seed)
    theirs = games.filter(is_among(games["white"], planted) | is_among(games["black"], planted))
    analysed = Analyser(find_stockfish(), BUDGETS["standard"])(
        with_columns(theirs, {}, REJECTION_COLUMNS)
    )
    analysed = add_quality(analysed, PawnbookScale().estimate)
    runs = Scored.of([str(scored_folder(folder / "in", games, engine="off"))])
    jobs = (_WithoutDeepStage(Location.of(str(folder / "out")), share=share) for share in shares)
    return [recall(job.run(runs), analysed, planted) for job in jobs]


def triage(folder, shares=(0.005, 0.01, 0.02, 0.03), plantings=3):
    """Each planting is a sweep of its own, with other cheats among the same honest players."""
    counts = [_one_planting(folder / f"{seed}", shares, seed) for seed in range(plantings)]
    for share, of_each in zip(shares, zip(*counts, strict=True), strict=True):
        total = sum(of_each, Counter())
        yield (
            f"{share:.1%}, {total['analysed'] / plantings:,.0f} games: flags {total['found']} of "
            f"the {total['wanted']} whom all analysis flags among {total['planted']} cheats, and "
            f"{total['others'] / plantings:.1f} other players in a sweep"
        )
