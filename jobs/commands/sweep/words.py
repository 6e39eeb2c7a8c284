"""The sentences that a sweep says about one player, and its names for the signals."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from plyscore.games import POOL_NAMES
from plyscore.strength.fairplay.move_inputs import RATINGS
from plyscore.strength.fairplay.table import NO_ENGINE
from plyscore.strength.fairplay.threshold import Threshold
from plyscore.strength.fairplay.verdicts import (
    FLAGGED,
    LEAST_JUDGED_MOVES,
    NO_POOL,
    NO_RATING,
    NO_REFERENCE,
    NOT_FLAGGED,
    NOT_JUDGED,
    SCREENED,
    TOO_FEW_GAMES,
)

NOTABLE = 2.0  # a z-score that is worth a sentence


class SignalWords(NamedTuple):
    name: str
    when_high: str

    @property
    def heading(self) -> str:
        """The suffix tells a z-score from the figure that it is about."""
        return f"{self.name} (z)"


SIGNALS = {
    "level": SignalWords("Level", "Plays better than honest players of this rating"),
    "results": SignalWords("Results", "Scores more points than the ratings lead one to expect"),
    "two_levels": SignalWords(
        "Two levels", "Plays at two levels: some games are far better than the others"
    ),
    "change": SignalWords("Change", "Plays better from one game on"),
    "even_times": SignalWords(
        "Even times", "Takes an unusually even time over moves, which has no part in the score"
    ),
    "blind_times": SignalWords(
        "Blind times",
        "Takes as long over opening moves and recaptures as over other moves, which has no part "
        "in the score",
    ),
}
STATUSES = {
    FLAGGED: "flagged",
    NOT_FLAGGED: "not flagged",
    SCREENED: "only screened",
    NOT_JUDGED: "not judged",
}
# For each obstacle to judging a player: its cause, and what to do.
OBSTACLES = {
    NO_POOL: "the games do not say whose ratings they hold. Score them again with --pool",
    NO_REFERENCE: "no reference covers their pool and time class. Calibrate on honest games of "
    "that kind, and give the result as --calibration",
    NO_RATING: "their games have no ratings. Add WhiteElo and BlackElo tags",
    TOO_FEW_GAMES: f"they have too few moves: a verdict needs {LEAST_JUDGED_MOVES} real choices "
    "after move 10. Add more of their games",
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_a_row(items: Sequence[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def core_time(hours: float) -> str:
    return f"{hours:,.0f} core-hours" if hours > 3 else f"{max(60 * hours, 0.1):.1f} core-minutes"


def kind_of_games(pool: str | None, *time_classes: str | None) -> str:
    known = [name for name in time_classes if name]
    words = [POOL_NAMES.get(pool or ""), in_a_row(known) if known else None, "games"]
    return " ".join(filter(None, words))


def verdict(player: dict[str, Any], threshold: Threshold) -> str:
    """Return the verdict on one row of `players`."""
    name = player["player"]
    games = kind_of_games(player["pool"])
    if player["status"] == NOT_JUDGED:
        obstacle = OBSTACLES[player["not_judged"]]
        return f"The sweep could not judge {name} in {games}, because {obstacle}."
    if player["status"] == SCREENED:
        how = "them" if player["stage"] == NO_ENGINE else "them deeply enough for this level"
        return f"{name} was only screened, and has no verdict in {games}: no engine judged {how}."
    digits = 2 if round(player["score"], 2) != round(threshold.score, 2) else 4
    score = (
        f"Their score is {player['score']:.{digits}f}, and the threshold is "
        f"{threshold.score:.{digits}f}."
    )
    if player["status"] == FLAGGED:
        return f"{name} is flagged: their play in {games} is unlike honest players'. {score}"
    return f"{name} is not flagged in {games}. {score}"


def _about_the_rating(player: dict[str, Any]) -> str:
    judged = f"They were judged as a player rated {player['judged_elo']}"
    if player["rating_needed"] >= RATINGS[1]:
        return f"{judged}, and this play would be flagged at any rating that people reach."
    return (
        f"{judged}. If their true rating is {player['rating_needed']} or more, this play would not "
        "be flagged."
    )


def reasons(player: dict[str, Any]) -> Iterator[str]:
    """Yield a sentence for each signal that stands out, and for the rating that was assumed."""
    notable = {name: z for name in SIGNALS if (z := player[f"z_{name}"] or 0) >= NOTABLE}
    for name in sorted(notable, key=lambda name: -notable[name]):
        sentence = SIGNALS[name].when_high
        if name == "change" and player["changed_at"]:
            sentence += f", that of {player['changed_at']:%Y-%m-%d}"
        yield f"{sentence} (z = {notable[name]:.1f})."
    if not notable and player["status"] != NOT_JUDGED:
        yield "No single signal stands out."
    if player["status"] == FLAGGED:
        yield _about_the_rating(player)
    if count := player["unsettled_games"]:
        yield (
            f"The rating was not settled in {count:,} of the {player['games']:,} games, so those "
            "were judged against the highest that it may really have been."
        )
