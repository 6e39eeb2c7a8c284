"""The steps between the default network's matrix products.

Each is defined in torch, for training and GPUs. Inference on a CPU uses a kernel from `fused`.
"""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad, relu

from plyscore.games.jit import Array
from plyscore.ratingnet.default import fused
from plyscore.ratingnet.default.fused import PRIOR_MOVES
from plyscore.ratingnet.hardware import is_cpu_inference
from plyscore.ratingnet.sequences import after_each_ply


def _arrays(*tensors: Tensor) -> list[Array]:
    """Return arrays that share the tensors' memory."""
    plain = (t.view(torch.uint16) if t.dtype == torch.bfloat16 else t for t in tensors)
    return [tensor.detach().numpy() for tensor in plain]


def product(values: Tensor, weight: Tensor) -> Tensor:
    """Apply a linear layer without its bias. A CPU is faster with the weights transposed."""
    return values @ weight.T.contiguous()


def joined_inputs(numbers: Tensor, centre: Tensor, features: Tensor, kind: torch.dtype) -> Tensor:
    """Return a row of inputs for each ply. `features` has a column for each ply."""
    if not is_cpu_inference(numbers):
        return torch.cat([(numbers - centre).to(kind), features.T.to(kind)], 1)
    inputs = torch.empty((len(numbers), len(centre) + len(features)), dtype=kind)
    fused.write_inputs(*_arrays(numbers, centre, features, inputs))
    return inputs


def relu_with_rows(values: Tensor, bias: Tensor, labels: Tensor, table: Tensor) -> Tensor:
    """Return the ReLU of `values` plus the bias and the rows of `table` that `labels` names.

    `values` may be overwritten.
    """
    if not is_cpu_inference(values):
        return relu(values + bias + embedding_bag(labels, table, mode="sum"))
    assert labels.shape[1] == fused.LABELS_OF_A_PLY
    fused.add_rows_and_activate(*_arrays(values, bias, labels, table))
    return values


def relu_plus(values: Tensor, bias: Tensor, others: Tensor) -> Tensor:
    """Return relu(values + bias) + others. `values` may be overwritten."""
    if not is_cpu_inference(values):
        return relu(values + bias) + others
    fused.activate_and_add(*_arrays(values, bias, others))
    return values


def running_means(embeddings: Tensor) -> Tensor:
    """Return the mean of each colour's activated embeddings after 0, 1, 2... of its moves.

    The result is games x moves x colours x width.
    """
    if not is_cpu_inference(embeddings):
        by_move = pad(relu(embeddings).float().unflatten(1, (-1, 2)), (0, 0, 0, 0, 1, 0))
        moves = torch.arange(by_move.shape[1], device=embeddings.device)[:, None, None]
        return by_move.cumsum(1) / (moves + PRIOR_MOVES)
    means = torch.empty((len(embeddings), embeddings.shape[1] + 2, embeddings.shape[2]))
    fused.write_running_means(*_arrays(embeddings, means))
    return means.unflatten(1, (-1, 2))


def views(roles: Tensor, bias: Tensor) -> Tensor:
    """Return each colour's value as the player plus the other's as the opponent.

    The last two dimensions of `roles` are the colours, and those two values end to end.
    """
    as_player, as_opponent = roles.chunk(2, -1)
    return as_player + as_opponent.flip(-2) + bias


def evidence_by_ply(roles: Tensor, bias: Tensor, weight: Tensor) -> Tensor:
    """Return the product of `weight` and the activated views after each ply.

    `roles` is laid out as the result of `running_means` is.
    """
    if not is_cpu_inference(roles):
        return product(relu(views(after_each_ply(roles), bias)), weight)
    evidence = torch.empty((len(roles), 2 * roles.shape[1] - 2, 2, len(weight)))
    fused.write_evidence(*_arrays(roles.flatten(1, 2), bias, weight, evidence))
    return evidence
