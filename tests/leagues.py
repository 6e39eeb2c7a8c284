"""Made-up leagues whose embedded scores follow the players' ratings, and their scored output."""

from datetime import date, timedelta
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from plyscore import score_games
from plyscore.jobs.scored.record import Counts, Record
from plyscore.jobs.scoring.choices import Scoring
from plyscore.strength.engine.judge import PREPARED_PLIES

HOSTILE = '=1+1</script><img src=x onerror="document.title=1">\\ {é}'
QUIET_GAME = (
    "d4 d5 c4 e6 Nc3 Nf6 cxd5 exd5 Bg5 c6 e3 Be7 Bd3 O-O Qc2 h6 Bh4 Re8 Nge2 Nbd7 O-O a5 f3 b5 Rad1"
)
CHEATS = (HOSTILE, "../plain")
_SHUFFLE = ["Nf3", "Nf6", "Ng1", "Ng8"] * 25


def pgn(number, movetext="1. e4 e5", **tags):
    tags = {
        "Site": f"https://lichess.org/{number:08}",
        "TimeControl": "600+0",
        "Result": "1-0",
    } | tags
    escaped = {
        name: str(value).replace("\\", "\\\\").replace('"', '\\"') for name, value in tags.items()
    }
    return "".join(f'[{name} "{value}"]\n' for name, value in escaped.items()) + f"\n{movetext}\n\n"


def _movetext(rng, skills, quiet_plies):
    """Each move after the quiet ones loses a random amount."""
    score, words = 15, []
    for ply, move in enumerate(_SHUFFLE[: rng.integers(40, 100)]):
        usual = 50 * np.exp(-(skills[ply % 2] - 1500) / 900)
        loss = rng.exponential(usual) * (rng.random() < 0.6) * (ply >= quiet_plies)
        score += loss * (1 if ply % 2 else -1)
        words.append(f"{move} {{[%eval {score / 100:.2f}]}}")
    return " ".join(words)


@cache
def league(players=200, rounds=10, seed=0, cheats=(), first_game=0):
    """`cheats` name the first players, who play at 3500 in every other game."""
    rng, texts = np.random.default_rng(seed), []
    names = [*cheats, *(f"p{seed}-{number}" for number in range(len(cheats), players))]
    ratings = np.where(
        np.arange(players) < len(cheats), 1300, rng.normal(1600, 330, players).astype(int)
    )
    styles = ratings + rng.normal(0, 80, players)
    # A cheat's game would otherwise be decided before any move is judged.
    quiet_plies = PREPARED_PLIES if cheats else 0
    for round_ in range(rounds):
        skills = np.where((np.arange(players) < len(cheats)) & (round_ % 2 == 1), 3500, styles)
        pairs = np.argsort(ratings + rng.normal(0, 100, players)).reshape(-1, 2)
        for white, black in rng.permuted(pairs, axis=1):
            tags = {
                "White": names[white],
                "Black": names[black],
                "Result": rng.choice(["1-0", "0-1"]),
            }
            tags |= {
                "WhiteElo": ratings[white],
                "BlackElo": ratings[black],
                "Date": date(2025, 1, 1) + timedelta(round_),
            }
            movetext = _movetext(rng, skills[[white, black]], quiet_plies)
            texts.append(pgn(first_game + len(texts), movetext, **tags))
    return "".join(texts)


@cache
def _scored(text, options):
    return score_games(text, **dict(options))


def scored(text, **options):
    return _scored(text, tuple(({"engine": "embedded"} | options).items()))


def scored_folder(folder, games, files=1, complete=True, scale=None, **options):
    """What `score` would write, without the wait for Ray. `games` is PGN or a scored table."""
    games = games if isinstance(games, pa.Table) else scored(games, scale=scale, **options)
    (folder / "games").mkdir(parents=True)
    for number, rows in enumerate(np.array_split(np.arange(len(games)), files)):
        pq.write_table(games.take(rows), folder / "games" / f"part-{number:06}.parquet")
    record = Record(
        settings={}, complete=complete, **Scoring.of(**{"engine": "embedded"} | options).record()
    )
    record = record.replace(counts=Counts.of(len(games), 0, 0))
    record = record.with_progress(parts={"games": files, "rejected": 0})
    (folder / "run.json").write_text(record.model_dump_json())
    return folder


def in_many_groups(monkeypatch):
    """Make a league's players fall into several groups. The driver alone reads these sizes."""
    for name in ("BYTES_PER_GROUP", "BYTES_PER_TASK"):
        monkeypatch.setattr(f"plyscore.jobs.commands.grouping.{name}", 150_000)
