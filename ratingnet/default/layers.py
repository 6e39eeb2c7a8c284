"""The steps between the default network's matrix products.

Each is defined in torch, for training and GPUs. Inference on a CPU uses a kernel from `fused`.
"""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad, relu

from plyscore.ratingnet.default import fused
from plyscore.ratingnet.default.fused import PRIOR_MOVES
from plyscore.ratingnet.hardware import is_cpu_inference
from plyscore.ratingnet.sequences import after_each_ply
from plyscore.ratingnet.tensors import kernel_arrays, linear_without_bias


def joined_inputs(numbers: Tensor, centre: Tensor, features: Tensor, dtype: torch.dtype) -> Tensor:
    """Return a row for each ply, with its centred numbers and then its features.

    `numbers` has a row for each ply, but `features` has a column for each.
    """
    if not is_cpu_inference(numbers):
        return torch.cat([(numbers - centre).to(dtype), features.T.to(dtype)], dim=1)
    inputs = torch.empty((len(numbers), len(centre) + len(features)), dtype=dtype)
    fused.write_inputs(*kernel_arrays(numbers, centre, features, inputs))
    return inputs


def relu_with_labels(values: Tensor, bias: Tensor, labels: Tensor, table: Tensor) -> Tensor:
    """Return relu(values + bias + the rows of `table` that each ply's `labels` name).

    `values` may be overwritten.
    """
    if not is_cpu_inference(values):
        return relu(values + bias + embedding_bag(labels, table, mode="sum"))
    assert labels.shape[1] == fused.LABELS_OF_A_PLY
    fused.add_labels_and_activate(*kernel_arrays(values, bias, labels, table))
    return values


def relu_with_residual(values: Tensor, bias: Tensor, residuals: Tensor) -> Tensor:
    """Return relu(values + bias) + residuals. `values` may be overwritten."""
    if not is_cpu_inference(values):
        return relu(values + bias) + residuals
    fused.activate_and_add(*kernel_arrays(values, bias, residuals))
    return values


def running_means(embeddings: Tensor) -> Tensor:
    """Return the mean of each colour's activated embeddings after 0, 1, 2... of its moves.

    The embeddings are games x plies x units, and the result is games x moves x colours x units.
    """
    if not is_cpu_inference(embeddings):
        by_move = relu(embeddings).float().unflatten(1, (-1, 2))
        from_no_moves = pad(by_move, (0, 0, 0, 0, 1, 0))  # This puts zeros before the first move.
        moves = torch.arange(from_no_moves.shape[1], device=embeddings.device)[:, None, None]
        return from_no_moves.cumsum(1) / (moves + PRIOR_MOVES)
    games, plies, units = embeddings.shape
    means = torch.empty((games, 2 + plies, units))
    fused.write_running_means(*kernel_arrays(embeddings, means))
    return means.unflatten(1, (-1, 2))


def paired(roles: Tensor, bias: Tensor) -> Tensor:
    """Return each colour's units as the player, plus the other's as the opponent, plus the bias.

    `roles` is ... x colours x (2 * units), with a colour's units as the player before its units as
    the opponent. The result is ... x colours x units.
    """
    as_player, as_opponent = roles.chunk(2, dim=-1)
    other_colour_as_opponent = as_opponent.flip(-2)
    return as_player + other_colour_as_opponent + bias


def evidence_by_ply(roles: Tensor, bias: Tensor, weight: Tensor) -> Tensor:
    """Apply `weight` to the ReLU of the `paired` roles after each ply.

    `roles` is games x moves x colours x (2 * units), and the result is games x plies x colours x 4.
    """
    if not is_cpu_inference(roles):
        hidden = relu(paired(after_each_ply(roles), bias))
        return linear_without_bias(hidden, weight)
    games, moves, colours, _ = roles.shape
    plies = 2 * (moves - 1)
    evidence = torch.empty((games, plies, colours, len(weight)))
    fused.write_evidence(*kernel_arrays(roles.flatten(1, 2), bias, weight, evidence))
    return evidence
