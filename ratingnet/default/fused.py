"""Kernels that each do the work of several torch operations in one pass over memory.

`layers` has the same steps in torch. An array that is read with `load` or written with `store` may
hold bfloat16. Every innermost loop goes along one row of units, so that it vectorises.
"""

import numpy as np

from plyscore.games.jit import Array, float_kernel
from plyscore.ratingnet.bfloat16 import load, store

PRIOR_MOVES = 6  # A running mean starts with this many zeros, so that early moves count less.
LABELS_OF_A_PLY = 6
_ZERO = np.float32(0)  # A plain 0.0 would make a kernel compute in float64.


@float_kernel
def _relu(value: np.float32) -> np.float32:
    return max(value, _ZERO)


@float_kernel
def write_inputs(numbers: Array, centre: Array, features: Array, out: Array) -> None:
    """Write a row of `out` for each ply: its `numbers` minus `centre`, and then its features.

    `numbers` has a row for each ply, but `features` has a column for each.
    """
    for ply in range(len(out)):
        given_numbers = numbers[ply]
        out_numbers = out[ply]
        out_features = out[ply][len(centre) :]
        given_features = features[:, ply]
        for index in range(len(centre)):
            centred = np.int8(given_numbers[index] - centre[index])  # Bytes vectorise best.
            store(out_numbers, index, load(centred))
        for index in range(len(features)):
            store(out_features, index, given_features[index])


@float_kernel
def add_labels_and_activate(values: Array, bias: Array, labels: Array, table: Array) -> None:
    """Replace each ply's row of `values` by relu(row + bias + the table's rows for its labels).

    The LABELS_OF_A_PLY are written out, because a loop over them would take a pass for each.
    """
    for ply in range(len(values)):
        row = values[ply]
        ply_labels = labels[ply]
        origin = table[ply_labels[0]]
        target = table[ply_labels[1]]
        capture = table[ply_labels[2]]
        tactics = table[ply_labels[3]]
        timing = table[ply_labels[4]]
        opening = table[ply_labels[5]]
        for unit in range(len(row)):
            total = load(row[unit]) + load(bias[unit])
            total += load(origin[unit])
            total += load(target[unit])
            total += load(capture[unit])
            total += load(tactics[unit])
            total += load(timing[unit])
            total += load(opening[unit])
            store(row, unit, _relu(total))


@float_kernel
def activate_and_add(values: Array, bias: Array, residuals: Array) -> None:
    """Replace `values` (plies x units) by relu(values + bias) + residuals."""
    for ply in range(len(values)):
        row = values[ply]
        residual = residuals[ply]
        for unit in range(len(row)):
            activated = _relu(load(row[unit]) + load(bias[unit]))
            store(row, unit, activated + load(residual[unit]))


@float_kernel
def _write_next_mean(mean: Array, embedding: Array, moves: int, out: Array) -> None:
    """Write a side's running mean after `moves` moves, from the one before and the last move."""
    share = np.float32(1 / (moves + PRIOR_MOVES))
    for unit in range(len(out)):
        activated = _relu(load(embedding[unit]))
        out[unit] = mean[unit] + share * (activated - mean[unit])


@float_kernel
def write_running_means(embeddings: Array, out: Array) -> None:
    """Write the mover's running mean of the activated `embeddings` (games x plies x units).

    `out` is games x (2 + plies) x units. Its first two rows are each colour's before any move. So
    the mover's mean before a ply is in row `ply`, and the mean after it is in row `ply + 2`.
    """
    for game in range(len(embeddings)):
        means = out[game]
        means[:2] = 0
        for ply in range(embeddings.shape[1]):
            moves = ply // 2 + 1
            _write_next_mean(means[ply], embeddings[game, ply], moves, means[ply + 2])


@float_kernel
def _write_colours_evidence(
    own_roles: Array, opponents_roles: Array, bias: Array, weight: Array, out: Array
) -> None:
    """Write weight @ relu(one colour as the player + the other as the opponent + bias).

    The four outputs are written out, so that their sums stay in registers.
    """
    units = len(bias)
    as_player = own_roles  # Only its first half is read.
    as_opponent = opponents_roles[units:]
    to_skill = weight[0]
    to_skill_precision = weight[1]
    to_lead = weight[2]
    to_lead_precision = weight[3]

    skill = _ZERO
    skill_precision = _ZERO
    lead = _ZERO
    lead_precision = _ZERO
    for unit in range(units):
        hidden = _relu(as_player[unit] + as_opponent[unit] + bias[unit])
        skill += hidden * to_skill[unit]
        skill_precision += hidden * to_skill_precision[unit]
        lead += hidden * to_lead[unit]
        lead_precision += hidden * to_lead_precision[unit]

    out[0] = skill
    out[1] = skill_precision
    out[2] = lead
    out[3] = lead_precision


@float_kernel
def write_evidence(roles: Array, bias: Array, weight: Array, out: Array) -> None:
    """Write each colour's evidence after each ply into `out`, as games x plies x colours x 4.

    `roles` has the same rows as the output of `write_running_means`. A row holds one colour's
    units as the player, and then its units as the opponent.
    """
    for game in range(len(out)):
        for ply in range(out.shape[1]):
            mover = ply % 2
            movers_roles = roles[game, ply + 2]
            others_roles = roles[game, ply + 1]
            evidence = out[game, ply]
            _write_colours_evidence(movers_roles, others_roles, bias, weight, evidence[mover])
            _write_colours_evidence(others_roles, movers_roles, bias, weight, evidence[1 - mover])
