"""What the fair-play measures need to know about each move of some games."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.board.replay import Replay, move_codes
from plyscore.games.columns import floats, mask_of, per_ply, whole
from plyscore.games.facts.moves import MoveFacts, move_facts
from plyscore.games.jit import Array
from plyscore.games.scores import engines_moves, scores_around
from plyscore.strength.engine.judge import PREPARED_PLIES, SEARCHES
from plyscore.strength.quality.moves import LEAST_KNOWN_SHARE, cp_loss
from plyscore.strength.sides import SideSums

OPENING_PLIES = 10  # for the style and the times; nothing is judged before PREPARED_PLIES
UNDECIDED = 400  # centipawns
CHOICES_KNOWN = 3
_TIME_TROUBLE = 0.12  # as a share of the clock after the game's first ply


class Scores(NamedTuple):
    """What an engine says of each ply. Scores are the mover's centipawns, and NaN is unknown."""

    judged: Array  # whether the mover had a real choice, after the opening
    before: Array
    loss: Array
    choices: Array  # the engine's first choices as move codes, choices by plies, or -1


class Moves(NamedTuple):
    """A value for each ply of some games."""

    replay: Replay
    facts: MoveFacts
    sides: SideSums
    ply_numbers: Array  # from 0 in each game
    takes_back: Array  # the move takes the piece that has just moved
    clocks: Array  # the mover's, before the move
    seconds: Array  # NaN in time trouble
    judged: Array
    before: Array
    loss: Array
    choices: Array

    @classmethod
    def of(cls, games: pa.Table) -> Self:
        """Take the scores from the judge's SEARCHES if the games have them, else their own."""
        replay = Replay.of(games)
        sides = SideSums.of(replay)
        numbers = replay.ply_numbers()
        last_targets = np.where(numbers > 0, np.roll(_target(replay.codes), 1), -1)
        if SEARCHES.name in games.column_names:
            scores = _judges_scores(games, replay)
        else:
            scores = _own_scores(games, replay, sides, last_targets)

        clocks = per_ply(games["clocks"], replay.plies)
        padded_clocks = np.append(clocks, np.nan)  # the last game may have no moves
        first_clocks = np.repeat(padded_clocks[replay.offsets[:-1]], replay.plies)
        in_time_trouble = clocks < _TIME_TROUBLE * first_clocks
        return cls(
            replay=replay,
            facts=move_facts(replay),
            sides=sides,
            ply_numbers=numbers,
            takes_back=_target(replay.codes) == last_targets,
            clocks=np.where(numbers > 1, np.roll(clocks, 2), np.nan),
            seconds=np.where(in_time_trouble, np.nan, per_ply(games["move_times"], replay.plies)),
            **scores._asdict(),
        )

    @property
    def in_opening(self) -> Array:
        return self.ply_numbers < OPENING_PLIES

    @property
    def best(self) -> Array:
        """The code of the engine's move, or -1 where it is unknown."""
        return self.choices[0]

    def among_choices(self) -> Array:
        """Return whether each judged move is among the first 1, 2 and 3 choices, or NaN."""
        choices = self.choices[:, self.judged]
        is_among = np.logical_or.accumulate(choices == self.replay.codes[self.judged])
        return np.where(choices < 0, np.nan, is_among)


def _target(codes: Array) -> Array:
    """Return the square that each move goes to. `games.board.codes` has the layout."""
    return codes >> 6 & 63


def first_of_each(lists: pa.Array, count: int) -> Array:
    """Return the places of each list's first items among all the items, as `count` by lists.

    A list that is too short repeats its last item.
    """
    lengths = pc.list_value_length(lists).to_numpy()
    starts = np.cumsum(lengths) - lengths
    return starts + np.minimum(np.arange(count)[:, None], lengths - 1)


def _own_scores(games: pa.Table, replay: Replay, sides: SideSums, last_targets: Array) -> Scores:
    """Return the scores that the games were stored with.

    A move is judged if it comes after the opening, in an undecided position, and is neither forced
    nor a plain recapture. `last_targets` has the square that the move before it went to.
    """
    plies = replay.plies
    choices = np.full((CHOICES_KNOWN, plies.sum()), -1, np.int16)
    if games["evals"].null_count == len(games):
        unknown = np.full(plies.sum(), np.nan)
        return Scores(np.zeros(plies.sum(), bool), unknown, unknown, choices)

    choices[0] = engines_moves(games, replay)
    lines = whole(games["line_moves"])
    if lines.null_count < len(lines):
        codes = move_codes(lines.flatten().flatten())
        has_lines = np.repeat(mask_of(lines.is_valid()), plies)
        choices[:, has_lines] = codes[first_of_each(lines.flatten(), CHOICES_KNOWN)]

    centipawn = np.repeat(floats(games["centipawn_scale"]), plies)
    before, after = np.array(scores_around(games, replay)) / centipawn
    loss = cp_loss(before, after)
    # A source that scores only some moves may have chosen them for being good or bad.
    with np.errstate(invalid="ignore"):
        known_share = sides.mean(~np.isnan(loss), np.ones(len(loss), bool))
    is_whole = known_share[sides.of_ply] >= LEAST_KNOWN_SHARE
    is_open = (per_ply(games["eligible"], plies) == 1) & (np.abs(before) <= UNDECIDED)
    best_or_played = np.where(choices[0] < 0, replay.codes, choices[0])
    is_obvious = _target(best_or_played) == last_targets
    is_prepared = replay.ply_numbers() < PREPARED_PLIES
    return Scores(is_whole & is_open & ~is_obvious & ~is_prepared, before, loss, choices)


def loss_by_the_judge(best_score: Array, played_score: Array) -> Array:
    """Return the centipawns lost, scaled down with a large lead since each then means less."""
    return (best_score - played_score) * UNDECIDED / np.maximum(best_score, UNDECIDED)


def _judges_scores(games: pa.Table, replay: Replay) -> Scores:
    """Return the scores of the judge's searches. A move is judged if it was searched."""
    of_each_game = whole(games[SEARCHES.name])
    searches = of_each_game.flatten()
    owners = pc.list_parent_indices(of_each_game).to_numpy()
    plies = replay.offsets[owners] + searches.field("ply").to_numpy()

    judged = np.zeros(len(replay.codes), bool)
    judged[plies] = True
    before = np.full(len(judged), np.nan)
    after = np.full(len(judged), np.nan)
    before[plies] = floats(searches.field("best_score"))
    after[plies] = floats(searches.field("played_score"))
    # The opponent's move is not searched. It lost what the player's score rose by between their
    # own two moves.
    opponents_loss = np.roll(before, -1) - np.roll(after, 1)
    loss = np.where(judged, loss_by_the_judge(before, after), opponents_loss).clip(0)

    # The second and third choices are the short search's first two, other than the best move.
    best = move_codes(searches.field("best_move"))
    short_moves = searches.field("short_moves")
    short = move_codes(short_moves.flatten())[first_of_each(short_moves, CHOICES_KNOWN)]
    best_last = np.argsort(short == best, axis=0, kind="stable")
    others = np.take_along_axis(short, best_last, axis=0)
    choices = np.full((CHOICES_KNOWN, len(judged)), -1, np.int16)
    choices[:, plies] = [best, *others[:-1]]
    return Scores(judged, before, loss, choices)
