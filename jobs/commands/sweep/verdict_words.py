"""The sentences that a sweep says about one player, in the report and in their case file alike."""

from collections.abc import Iterator

import numpy as np

from plyscore.games.time_control import CORRESPONDENCE
from plyscore.jobs.commands.sweep.detection import help_caught_for
from plyscore.jobs.commands.sweep.findings import Findings
from plyscore.jobs.commands.sweep.words import (
    OBSTACLES,
    SIGNALS,
    STATUSES,
    Player,
    half_up,
    how_many_of,
    is_notable,
    kind_of_games,
    percent,
)
from plyscore.jobs.views.phrases import counted
from plyscore.strength.calibration.references import TIMING
from plyscore.strength.fairplay import single_game
from plyscore.strength.fairplay.move_inputs import RATINGS
from plyscore.strength.fairplay.table import NO_ENGINE
from plyscore.strength.fairplay.threshold import Threshold, p_values
from plyscore.strength.fairplay.verdicts import (
    FLAGGED,
    LEAST_JUDGED_MOVES,
    NO_REFERENCE,
    NOT_JUDGED,
    SCREENED,
)

_NOT_PROOF = (
    "A flag is a reason to look, not proof of cheating. An underrated or returning player, or a "
    "shared account, looks the same as a player who has help."
)
_SAYS_NOTHING = "This does not clear them, or count against them."
_NARROW_MARGIN = 0.5  # above the threshold
_GAMES_OF_A_YEAR = 50  # a round number, to show what picking one game does


def status_words(findings: Findings, player: Player) -> str:
    """Return the status for a list, with its reason or with how it has changed."""
    status = STATUSES[player["status"]]
    if findings.is_of_one_game:
        return f"{status}: one game"
    if player["not_judged"]:
        status += f": {OBSTACLES[player['not_judged']].in_short}"
    if player["is_new"]:
        return f"{status} (new)"
    if player["was_flagged"]:
        return f"{status} (as before)" if player["flagged"] else f"{status} (flagged before)"
    return status


def score_text(score: float, threshold: Threshold) -> str:
    """Return a score with two decimals, which never round up to a threshold that it is under."""
    shown = half_up(score, 2)
    if score < threshold.score:
        shown = min(shown, half_up(threshold.score, 2) - 0.01)
    return f"{shown:.2f}"


def threshold_text(threshold: Threshold) -> str:
    return f"{half_up(threshold.score, 2):.2f}"


def false_flag_odds(threshold: Threshold) -> str:
    """Return words such as "at most 1 honest player in 250"."""
    return f"at most 1 honest player in {threshold.players / threshold.by_chance:,.0f}"


def game_share(player: Player) -> float | None:
    """Return the share of honest games that are like this player's one game, if it is known."""
    if player["judged_moves"] < single_game.LEAST_MOVES:
        return None
    return single_game.share_of_honest_games(player["z_level"])


def _verdict_on_one_game(player: Player) -> str:
    name = player["player"]
    share = game_share(player)
    if share is not None:
        games = how_many_of(share, "honest game", single_game.SMALLEST_SHARE)
        return f"Play as close to an engine's as {name}'s turns up in {games} at this rating."
    if player["elo"] is None:
        cause = "it gives them no rating"
    elif player["pool"] is None and not player["judged_games"]:
        cause = "it does not say which rating list it uses"
    elif player["time_class"] == CORRESPONDENCE and not player["judged_games"]:
        cause = OBSTACLES[NO_REFERENCE].cause
    elif player["stage"] == NO_ENGINE and player["positions"]:
        cause = "no engine judged it"
    else:
        cause = f"an engine could judge fewer than {single_game.LEAST_MOVES} of their moves"
    return f"The sweep cannot say how rare {name}'s game is, because {cause}."


def _why_only_screened(player: Player) -> str:
    if player["stage"] == NO_ENGINE:
        return "no engine judged the moves"
    if player["counted_moves"] < LEAST_JUDGED_MOVES:
        return "an engine could judge too few of the moves"
    return "no engine judged the moves thoroughly enough for this rating"


def verdict(findings: Findings, player: Player) -> str:
    if findings.is_of_one_game:
        return _verdict_on_one_game(player)
    name = player["player"]
    games = kind_of_games(player["pool"])
    if player["status"] == NOT_JUDGED:
        cause = OBSTACLES[player["not_judged"]].cause
        return f"The sweep could not judge {name} in {games}, because {cause}."
    if player["status"] == SCREENED:
        return f"{name} was only screened in {games}, because {_why_only_screened(player)}."
    score = (
        f"Their score is {score_text(player['score'], findings.threshold)}, and a flag needs "
        f"{threshold_text(findings.threshold)}."
    )
    if player["status"] == FLAGGED:
        return f"{name} is flagged: their play in {games} is unlike honest players'. {score}"
    return f"{name} is not flagged in {games}. {score}"


def _meaning_of_one_game(player: Player) -> Iterator[str]:
    yield "One game flags nobody, and it clears nobody."
    share = game_share(player)
    if share is None:
        return
    chance = single_game.chance_among(share, _GAMES_OF_A_YEAR)
    if chance > 0.99:
        how_often = "almost surely has one like it"
    elif share > single_game.SMALLEST_SHARE:
        how_often = f"has about a {percent(chance)} chance of one like it"
    else:
        how_often = f"has up to a {percent(chance)} chance of one like it"
    yield (
        "A game is reported because it looks odd, so it is no fair sample of a player's games. "
        f"An honest player who plays {_GAMES_OF_A_YEAR} games {how_often}."
    )
    if share == single_game.SMALLEST_SHARE:
        yield "The sweep limits what one game can show, so it cannot tell the rarest games apart."
    yield "A sweep of all the player's games says far more."


def _about_the_rating(player: Player) -> str:
    judged = f"They were judged as a player rated {player['judged_elo']} on average"
    if player["rating_needed"] >= RATINGS[1]:
        return f"{judged}, and this play would be flagged at any rating that people reach."
    return (
        f"{judged}. If their true strength is {player['rating_needed']} or more, this play would "
        "not be flagged."
    )


def _meaning_of_a_flag(findings: Findings, player: Player) -> Iterator[str]:
    threshold = findings.threshold
    yield _NOT_PROOF
    odds = f"A sweep like this is set to flag {false_flag_odds(threshold)}."
    is_held_to_a_longer_list = threshold.players > findings.everyone  # by --among
    if findings.scope.census.named and not is_held_to_a_longer_list:
        odds += " The chance is higher for one who was singled out because of these same games."
    yield odds
    if player["score"] < threshold.score + _NARROW_MARGIN:
        yield "The flag is a narrow one. One more game, or another engine, could take it away."
    yield _about_the_rating(player)


def meaning(findings: Findings, player: Player) -> Iterator[str]:
    """Yield what follows from a verdict, and what does not."""
    if findings.is_of_one_game:
        yield from _meaning_of_one_game(player)
    elif player["flagged"]:
        yield from _meaning_of_a_flag(findings, player)
    elif player["status"] == SCREENED:
        score = score_text(player["score"], findings.threshold)
        yield f"{_SAYS_NOTHING} Their score of {score} only ranks them."
    elif player["status"] == NOT_JUDGED:
        yield _SAYS_NOTHING
    else:
        yield f"This does not clear them. {help_caught_for(player)}"

    if player["was_flagged"] and not findings.is_of_one_game:
        also = "also " if player["flagged"] else ""
        yield (
            f"An earlier sweep {also}flagged them. It may have had some of the same games, and two "
            "sweeps of the same games are not two pieces of evidence."
        )
    if player["unsettled_games"]:
        yield (
            f"The rating was not settled in {player['unsettled_games']:,} of the "
            f"{counted(player['games'], 'game')}. Such a game is judged at the highest that the "
            "rating may really have been, and its result does not count."
        )


def _reason(player: Player, signal: str) -> str:
    sentence = SIGNALS[signal].when_high
    if signal in TIMING:
        return f"{sentence}. This has no part in the score."
    if signal == "change" and player["changed_at"]:
        sentence += f", that of {player['changed_at']:%Y-%m-%d}"
    share = float(p_values(np.array(player[f"z_{signal}"])))
    how_many = how_many_of(share, "honest player").capitalize()
    sentence += f". {how_many} shows this so strongly."
    if signal == "results":
        sentence += " Results alone never make a flag."
    return sentence


def reasons(player: Player) -> Iterator[str]:
    """Yield a sentence for each signal that stands out, the strongest first."""
    if player["status"] == NOT_JUDGED:
        return
    notable = [signal for signal in SIGNALS if is_notable(player[f"z_{signal}"])]
    for signal in sorted(notable, key=lambda signal: -player[f"z_{signal}"]):
        yield _reason(player, signal)
    if not notable:
        yield "Nothing in the games as a whole stands out from honest play."
    elif player["status"] == SCREENED:
        yield "This is only a first impression, which a deeper look may not bear out."
    elif not player["flagged"]:
        yield "Taken together, this is not enough for a flag."
