"""The table of verdicts: a row for each person and pool, from the last stage that they reached."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import ndtri

from plyscore.games.columns import floats, mask_of, numbers, with_columns
from plyscore.games.jit import Array
from plyscore.strength.engine.judge import JUDGE_NODES
from plyscore.strength.fairplay.move_inputs import RATINGS
from plyscore.strength.fairplay.signals import level_for_score
from plyscore.strength.fairplay.table import GAINS, SEARCH, places_in
from plyscore.strength.fairplay.threshold import Threshold, q_values

# These are the statuses.
FLAGGED = "flagged"
NOT_FLAGGED = "not_flagged"
SCREENED = "screened"
NOT_JUDGED = "not_judged"

# These say why a player could not be judged.
TOO_FEW_GAMES = "too_few_games"
NO_RATING = "no_rating"
NO_POOL = "no_pool"
NO_REFERENCE = "no_reference"

LEAST_JUDGED_MOVES = 40  # for a verdict
LEAST_MOVES_PLAYED = 50  # after the opening; fewer would hardly ever give so many judged ones
STRONGER = 2.5  # a judge is stronger than another if it has so many times the nodes
_RATINGS_FOR_A_DEEPER_JUDGE = (1800, 2300)  # from each, the next of JUDGE_NODES is needed
_POWER = 0.8  # the chance of a flag at which help counts as detectable


def _rating_needed(player: dict[str, list[float]], threshold: float) -> float:
    """Return the lowest rating at which a flagged player's score would be under the threshold."""
    scores = np.minimum.accumulate(player["score_by_gain"])
    # `interp` needs rising values, and the scores fall as the gain rises.
    # The gain is infinite if even the last of the GAINS leaves the player flagged.
    gain = np.interp(threshold, scores[::-1], GAINS[::-1], left=np.inf)
    rounded_up = np.ceil((player["judged_elo"] + gain) / 10) * 10
    return min(rounded_up, RATINGS[1])


class Verdicts(NamedTuple):
    players: pa.Table
    threshold: Threshold

    @classmethod
    def of(cls, players: pa.Table, among: int = 0) -> Self:
        """Start from the first stage's rows. They may have been picked from `among` people."""
        candidates = players["not_judged"].null_count
        return cls(players, Threshold.for_sweep(max(candidates, among)))

    def revised(self, rows: pa.Table) -> Self:
        """Put a later stage's columns in place of these people's earlier ones."""
        places = places_in(rows, self.players)
        columns = {
            name: pc.if_else(places.is_valid(), rows[name].take(places), self.players[name])
            for name in rows.column_names
        }
        return self._replace(players=with_columns(self.players, columns))

    @property
    def is_candidate(self) -> Array:
        """Whether each player has played enough, and has a rating and a reference."""
        return mask_of(self.players["not_judged"].is_null())

    @property
    def has_evidence(self) -> Array:
        """Whether an engine has judged enough of each player's moves for a flag."""
        return self.is_candidate & (floats(self.players["counted_moves"]) >= LEAST_JUDGED_MOVES)

    @property
    def was_judged_well_enough(self) -> Array:
        """Whether each player's last judge was strong enough for their level.

        A judge is enough unless the one that their rating calls for is STRONGER than it.
        """
        bands = np.digitize(floats(self.players["judged_elo"]), _RATINGS_FOR_A_DEEPER_JUDGE)
        nodes_needed = np.take(JUDGE_NODES, bands)
        return self.has_evidence & (STRONGER * floats(self.players["depth"]) > nodes_needed)

    @property
    def is_flagged(self) -> Array:
        return self.has_evidence & (floats(self.players["score"]) >= self.threshold.score)

    @property
    def was_searched_in_vain(self) -> Array:
        """Whether the judge found too few of a candidate's moves to be real choices."""
        was_searched = mask_of(pc.equal(self.players["stage"], SEARCH))
        return was_searched & self.is_candidate & ~self.has_evidence

    @np.errstate(divide="ignore")
    def detectable_help(self) -> Array:
        """Return the share of each player's judged moves that an engine must make for a flag.

        It is the minimum detectable effect of the level's test. Over 1, no help would be enough.
        It is NaN for a player whom no strong enough engine has judged.
        """
        level_needed = level_for_score(self.threshold.score) + ndtri(_POWER)
        shares = level_needed / floats(self.players["level_with_help"])
        # Each game's z-score is capped, so a few games may not reach that level with any help.
        share_of_highest = level_needed / floats(self.players["highest_level"])
        shares = np.where(share_of_highest > 1, np.maximum(shares, share_of_highest), shares)
        return np.where(self.was_judged_well_enough | self.is_flagged, shares, np.nan)

    @property
    def _is_ranked(self) -> Array:
        return self.is_candidate & ~self.was_searched_in_vain

    def _statuses(self) -> pa.Array:
        """Return the first status whose condition each player meets."""
        conditions = [self.is_flagged, self.was_judged_well_enough, self._is_ranked]
        places = np.select(conditions, range(len(conditions)), default=len(conditions))
        return pa.array([FLAGGED, NOT_FLAGGED, SCREENED, NOT_JUDGED]).take(places)

    def _order(self) -> Array:
        """Return the rows by rank. A score that rests on an engine comes before any other."""
        keys = {
            "is_unranked": ~self._is_ranked,
            "lacks_evidence": ~self.has_evidence,
            "minus_score": -np.nan_to_num(floats(self.players["score"])),
            "player_id": self.players["player_id"],
            "pool": self.players["pool"],
        }
        return pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys]).to_numpy()

    def _ratings_needed(self) -> Array:
        ratings = np.full(len(self.players), np.nan)
        flagged = self.players.select(["judged_elo", "score_by_gain"]).filter(self.is_flagged)
        ratings[self.is_flagged] = [
            _rating_needed(player, self.threshold.score) for player in flagged.to_pylist()
        ]
        return ratings

    def final(self) -> tuple[pa.Table, Array]:
        """Return the players with their status and rank, and the order of their rows by rank."""
        players = self.players
        order = self._order()
        ranks = np.argsort(order) + 1
        tested_scores = np.where(self.has_evidence, floats(players["score"]), np.nan)
        obstacles = pc.if_else(self.was_searched_in_vain, TOO_FEW_GAMES, players["not_judged"])
        columns = {
            "rank": pa.array(ranks, mask=~self._is_ranked),
            "status": self._statuses(),
            "flagged": self.is_flagged,
            "not_judged": obstacles,
            "threshold": np.full(len(players), round(self.threshold.score, 3)),
            "q_value": numbers(q_values(tested_scores, self.threshold.players), pa.float64()),
            "detectable_help": numbers(self.detectable_help().round(2), pa.float64()),
            "rating_needed": numbers(self._ratings_needed(), pa.int16()),
        }
        return with_columns(players, columns), order
