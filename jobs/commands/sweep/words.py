"""The sentences that a sweep says about one player, and its names for the signals."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from plyscore.games import POOL_NAMES
from plyscore.strength.fairplay.table import (
    NO_POOL,
    NO_RATING,
    NO_REFERENCE,
    TOO_FEW_GAMES,
    UNSETTLED,
)
from plyscore.strength.fairplay.threshold import LEAST_GAMES, Threshold

NOTABLE = 2.0  # a z-score that is worth a sentence


class SignalWords(NamedTuple):
    name: str
    topic: str  # in a sentence
    when_high: str

    @property
    def heading(self) -> str:
        """The suffix tells a z-score from the figure that it is about."""
        return f"{self.name} (z)"


SIGNALS = {
    "hard_moves": SignalWords(
        "Hard moves",
        "hard moves",
        "Finds strong moves that honest players of this rating seldom find",
    ),
    "strength": SignalWords(
        "Small errors",
        "errors",
        "Makes smaller errors than honest players would in these positions",
    ),
    "network": SignalWords(
        "Own rating",
        "the network's ratings",
        "The network rates their own moves above those of honest players of this rating",
    ),
    "engine_style": SignalWords(
        "Engine style",
        "kinds of move",
        "Chooses kinds of move that engines like more than people do",
    ),
    "top1": SignalWords(
        "Top 1",
        "the engine's first choices",
        "Plays the engine's first choice more often than these positions explain",
    ),
    "top2": SignalWords(
        "Top 2",
        "the engine's other choices",
        "Plays one of the engine's two first choices more often than honest players",
    ),
    "top3": SignalWords(
        "Top 3",
        "the engine's other choices",
        "Plays one of the engine's three first choices more often than honest players",
    ),
    "results": SignalWords(
        "Results", "results", "Scores more points than the ratings lead one to expect"
    ),
    "two_levels": SignalWords(
        "Two levels", "", "Plays at two levels: some games are far better than the others"
    ),
    "change": SignalWords("Change", "", "Plays better from one game on"),
    "even_times": SignalWords(
        "Even times", "move times", "Takes an unusually even time over moves"
    ),
    "blind_times": SignalWords(
        "Blind times",
        "times on easy moves",
        "Takes as long over opening moves and recaptures as over other moves",
    ),
}

# For each obstacle to judging a player's level: its cause, and what to do.
OBSTACLES = {
    NO_POOL: "the games do not say whose ratings they hold. Score them again with --pool",
    NO_REFERENCE: "no reference covers their pool and time class. Calibrate on honest games of "
    "that kind, and give the result as --calibration",
    NO_RATING: "their games have no ratings. Add WhiteElo and BlackElo tags",
    UNSETTLED: "their ratings were not yet settled. Sweep their later games",
    TOO_FEW_GAMES: f"they have under {LEAST_GAMES} games that are long enough in one time class. "
    "Add more of their games",
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def topics(measures: Sequence[str], conjunction: str = "and") -> str:
    *first, last = dict.fromkeys(SIGNALS[name].topic for name in measures)
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def kind_of_games(pool: str | None, time_class: str | None) -> str:
    words = [POOL_NAMES.get(pool or ""), time_class, "games"]
    return " ".join(filter(None, [*words, None if time_class else "of no known time class"]))


def verdict(player: dict[str, Any], threshold: Threshold) -> str:
    """Return the verdict on one row of `players`."""
    name, games = player["player"], kind_of_games(player["pool"], player["time_class"])
    if player["flagged"] or not player["not_judged"]:
        if player["screen_score"] is None:
            return f"{name} has no verdict in {games}, as Stockfish did not analyse their games."
        digits = 2 if round(player["score"], 2) != round(threshold.score, 2) else 4
        score = (
            f"Their score is {player['score']:.{digits}f}, and the threshold is "
            f"{threshold.score:.{digits}f}."
        )
        if player["flagged"]:
            return f"{name} is flagged: their play in {games} is unlike honest players'. {score}"
        return f"{name} is not flagged in {games}. {score}"
    return (
        f"The sweep could not judge {name} in {games}, because {OBSTACLES[player['not_judged']]}."
    )


def reasons(player: dict[str, Any]) -> Iterator[str]:
    """Yield a sentence for each signal that stands out, and for games that were left out."""
    notable = {name: z for name in SIGNALS if (z := player[f"z_{name}"] or 0) >= NOTABLE}
    since = f", that of {player['changed_at']:%Y-%m-%d}" if player["changed_at"] else ""
    for name in sorted(notable, key=lambda name: -notable[name]):
        sentence = SIGNALS[name].when_high + since * (name == "change")
        yield f"{sentence} (z = {notable[name]:.1f})."
    if not notable and not player["not_judged"]:
        yield "No single signal stands out."
    if player["flagged"] and player["not_judged"]:
        yield f"Their level could not be judged, because {OBSTACLES[player['not_judged']]}."
    if count := player["unsettled_games"]:
        yield (
            f"The rating was not settled in {count:,} of the {player['games']:,} games, so those "
            "are no evidence and were left out."
        )
