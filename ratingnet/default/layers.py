"""The steps between the default network's matrix products.

Each is defined in torch, for training and GPUs. Inference on a CPU takes a kernel of `fused`.
"""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, pad, relu

from plyscore.games.jit import Array
from plyscore.ratingnet.default import fused
from plyscore.ratingnet.default.fused import BLANK_MOVES


def is_cpu_inference(values: Tensor) -> bool:
    return values.is_cpu and torch.is_inference_mode_enabled()


def _arrays(*tensors: Tensor) -> list[Array]:
    """They share the tensors' memory."""
    plain = (t.view(torch.uint16) if t.dtype == torch.bfloat16 else t for t in tensors)
    return [tensor.detach().numpy() for tensor in plain]


def product(values: Tensor, weight: Tensor) -> Tensor:
    """A linear layer without its bias. A CPU is quicker with the weights laid out this way."""
    return values @ weight.T.contiguous()


def joined_inputs(numbers: Tensor, centre: Tensor, readings: Tensor, kind: torch.dtype) -> Tensor:
    """Plies by inputs. `readings` has a column for each ply."""
    if not is_cpu_inference(numbers):
        return torch.cat([(numbers - centre).to(kind), readings.T.to(kind)], 1)
    inputs = torch.empty((len(numbers), len(centre) + len(readings)), dtype=kind)
    fused.write_inputs(*_arrays(numbers, centre, readings, inputs))
    return inputs


def relu_with_rows(values: Tensor, bias: Tensor, labels: Tensor, table: Tensor) -> Tensor:
    """Each row of `labels` names the rows of `table` to add. `values` may be overwritten."""
    if not is_cpu_inference(values):
        return relu(values + bias + embedding_bag(labels, table, mode="sum"))
    assert labels.shape[1] == fused.LABELS_OF_A_PLY
    fused.add_rows_and_activate(*_arrays(values, bias, labels, table))
    return values


def relu_plus(values: Tensor, bias: Tensor, others: Tensor) -> Tensor:
    """`values` may be overwritten."""
    if not is_cpu_inference(values):
        return relu(values + bias) + others
    fused.activate_and_add(*_arrays(values, bias, others))
    return values


def running_means(marks: Tensor) -> Tensor:
    """Of each colour's activated marks after 0, 1, 2... of its moves: games x moves x colours."""
    if not is_cpu_inference(marks):
        by_move = pad(relu(marks).float().unflatten(1, (-1, 2)), (0, 0, 0, 0, 1, 0))
        moves = torch.arange(by_move.shape[1], device=marks.device)[:, None, None]
        return by_move.cumsum(1) / (moves + BLANK_MOVES)
    means = torch.empty((len(marks), marks.shape[1] + 2, marks.shape[2]))
    fused.write_running_means(*_arrays(marks, means))
    return means.unflatten(1, (-1, 2))


def views_by_ply(roles: Tensor, bias: Tensor) -> Tensor:
    """Each colour's latest value as the player, plus the other's as the opponent.

    `roles` is laid out as `running_means` gives it, with those two values end to end.
    """
    if not is_cpu_inference(roles):
        white, black = roles.unbind(2)
        player, opponent = white[:, 1:, None].chunk(2, -1)
        rival, rivals_opponent = black.unfold(1, 2, 1).transpose(2, 3).chunk(2, -1)
        return torch.stack([player + rivals_opponent, rival + opponent], 3).flatten(1, 2) + bias
    views = torch.empty((len(roles), 2 * roles.shape[1] - 2, 2, len(bias)))
    fused.write_views(*_arrays(roles.flatten(1, 2), bias, views))
    return views
