"""A bidirectional LSTM for inference on a CPU.

torch's own spends most of its time in tanh, which a kernel here approximates. The inputs are packed
as torch packs them: every game's first ply, then every game's second ply, and so on, with the games
from the longest to the shortest.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from plyscore.games.columns import offsets_of
from plyscore.games.jit import Array, float_kernel
from plyscore.ratingnet.tensors import linear_without_bias

# The ninth convergent of Lambert's continued fraction for tanh(x) / x has these coefficients, for
# the powers of x squared.
_NUMERATOR = np.array([34459425, 4729725, 135135, 990, 1], np.float32)
_DENOMINATOR = np.array([34459425, 16216200, 945945, 13860, 45], np.float32)
_LARGEST_ARGUMENT = np.float32(5.7)  # Beyond this, the fraction moves away from tanh.
_HALF = np.float32(0.5)


@float_kernel
def _quartic(terms: Array, x: np.float32) -> np.float32:
    return terms[0] + x * (terms[1] + x * (terms[2] + x * (terms[3] + x * terms[4])))


@float_kernel
def _tanh(x: np.float32) -> np.float32:
    """Return tanh(x) to within 0.00003."""
    x = min(max(x, -_LARGEST_ARGUMENT), _LARGEST_ARGUMENT)
    return x * _quartic(_NUMERATOR, x * x) / _quartic(_DENOMINATOR, x * x)


@float_kernel
def _sigmoid(x: np.float32) -> np.float32:
    return _HALF + _HALF * _tanh(_HALF * x)


@float_kernel
def _update_state(gates: Array, cell: Array, hidden: Array) -> None:
    """Update one game's cell and hidden state, from its four gates before their activations."""
    units = len(cell)
    input_gate = gates
    forget_gate = gates[units:]
    candidate = gates[2 * units :]
    output_gate = gates[3 * units :]
    for unit in range(units):
        remembered = _sigmoid(forget_gate[unit]) * cell[unit]
        added = _sigmoid(input_gate[unit]) * _tanh(candidate[unit])
        cell[unit] = remembered + added
    for unit in range(units):
        hidden[unit] = _sigmoid(output_gate[unit]) * _tanh(cell[unit])


@float_kernel
def _step(from_hidden: Array, from_input: Array, bias: Array, cells: Array, hiddens: Array) -> None:
    """Advance some games' rows of `cells` and `hiddens` by one ply.

    A game's gates are the sum of the first three arguments. `from_hidden` is overwritten with them.
    """
    for game in range(len(from_hidden)):
        gates = from_hidden[game]
        of_the_input = from_input[game]
        for index in range(len(gates)):
            gates[index] += of_the_input[index] + bias[index]
        _update_state(gates, cells[game], hiddens[game])


def _run_direction(inputs: Tensor, plies: list[slice], parameters: list[nn.Parameter]) -> Tensor:
    """Run one direction of one layer. `plies` has the rows of each ply, in the order to take."""
    input_weight, hidden_weight, input_bias, hidden_bias = parameters
    from_input = linear_without_bias(inputs, input_weight).numpy()
    recurrent_weight = hidden_weight.T.contiguous()
    bias = (input_bias + hidden_bias).numpy()

    units = hidden_weight.shape[1]
    all_games = max(rows.stop - rows.start for rows in plies)
    cells = np.zeros((all_games, units), np.float32)
    hiddens = np.zeros((all_games, units), np.float32)
    outputs = np.empty((len(inputs), units), np.float32)
    for rows in plies:
        games = rows.stop - rows.start  # The games that have this ply are the first ones.
        from_hidden = torch.from_numpy(hiddens[:games]) @ recurrent_weight
        _step(from_hidden.numpy(), from_input[rows], bias, cells, hiddens)
        outputs[rows] = hiddens[:games]
    return torch.from_numpy(outputs)


def run_lstm(lstm: nn.LSTM, inputs: Tensor, games_by_ply: Array) -> Tensor:
    """Return the LSTM's output for packed inputs, given how many games have each ply."""
    plies = [slice(start, stop) for start, stop in pairwise(offsets_of(games_by_ply).tolist())]
    values = inputs
    for layer in range(lstm.num_layers):
        forwards = _run_direction(values, plies, lstm.all_weights[2 * layer])
        backwards = _run_direction(values, plies[::-1], lstm.all_weights[2 * layer + 1])
        values = torch.cat([forwards, backwards], dim=1)
    return values
