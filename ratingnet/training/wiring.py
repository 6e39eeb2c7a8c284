"""Units of the paper's first LSTM layer that are wired in advance, and not trained.

The network is given only the mover's clock, in units of 380 seconds, and not who moved. A second
spent on a move is thus a tiny difference between inputs that are two plies apart, which gradient
descent does not find in any time that we can afford. These units work it out directly. They are
ordinary weights, so the network is still the paper's.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from plyscore.ratingnet.paper.network import CLOCK_MEAN, CLOCK_SD, LSTM_WIDTH

# torch keeps an LSTM's gates one after another, in this order.
INPUT_GATE, FORGET_GATE, CANDIDATE, OUTPUT_GATE = range(4)

_CLOCK = -1  # The clock is the last input.
_OPEN = 20.0  # A gate with this bias is fully open, and with its negative fully shut.
# tanh passes so small a multiple of the clock nearly unchanged: 90 minutes are off by a second.
_SHRINKAGE = 1e-3
_FLIP = 3.0  # A unit that reads itself with minus this weight keeps changing sign.
_MOVER, _THIS_CLOCK, _LAST_CLOCK = range(3)  # These are the places of the first forward units.

# A switch changes sign at its threshold, over about its width. Both are in seconds.
# The clock can rise by an increment, so the time that it lost can be negative.
_THRESHOLDS_AND_WIDTHS_OF_TIME_LOST = (
    (-4, 3),
    (-1, 1),
    (0.5, 1),
    (2, 1.5),
    (5, 3),
    (12, 7),
    (30, 20),
)
# These lie between the usual starting times.
_THRESHOLDS_OF_TIME_LEFT = (8, 20, 45, 90, 150, 240, 420, 750, 1300)
_WIDTH_AS_A_SHARE_OF_TIME_LEFT = 0.3


class _Unit(NamedTuple):
    """A unit with no memory of its own. Its output is tanh(tanh(x)), where x is a weighted sum."""

    bias: float = 0.0
    of_the_clock: float = 0.0
    source: int = 0  # a unit of the same direction, whose output at the ply before is read
    of_the_source: float = 0.0


def _forward_units() -> list[_Unit]:
    """Return a unit that tells who moved, and units that time each move."""
    # This unit reads itself and so changes sign at each ply. Its bias makes it start positive.
    mover = _Unit(bias=_FLIP / 4, source=_MOVER, of_the_source=-_FLIP)
    this_clock = _Unit(of_the_clock=_SHRINKAGE)
    last_clock = _Unit(source=_THIS_CLOCK, of_the_source=1.0)
    units = [mover, this_clock, last_clock]
    # What `last_clock` held a ply ago is the mover's own clock before this move. So a switch's
    # weighted sum is (the clock before - the clock now - threshold) / width, all in seconds.
    for threshold, width in _THRESHOLDS_AND_WIDTHS_OF_TIME_LOST:
        steepness = CLOCK_SD / width
        switch = _Unit(
            bias=-threshold / width,
            of_the_clock=-steepness,
            source=_LAST_CLOCK,
            of_the_source=steepness / _SHRINKAGE,
        )
        units.append(switch)
    return units


def _backward_units() -> list[_Unit]:
    """Return units that tell how much time is left. They need no earlier ply."""
    units = []
    for threshold in _THRESHOLDS_OF_TIME_LEFT:
        width = _WIDTH_AS_A_SHARE_OF_TIME_LEFT * threshold
        units.append(_Unit(bias=(CLOCK_MEAN - threshold) / width, of_the_clock=CLOCK_SD / width))
    return units


def by_gate(parameter: Tensor) -> Tensor:
    """Return a view of an LSTM's parameter, with its first dimension split into gates x units."""
    return parameter.unflatten(0, (4, LSTM_WIDTH))


def _wired_values(parameters: list[nn.Parameter], units: list[_Unit]) -> list[Tensor]:
    """Return the units' part of one direction's parameters, each as gates x units x ..."""
    values = [torch.zeros_like(by_gate(parameter)[:, : len(units)]) for parameter in parameters]
    input_weight, hidden_weight, bias, _ = values
    bias[INPUT_GATE] = _OPEN
    bias[FORGET_GATE] = -_OPEN
    bias[OUTPUT_GATE] = _OPEN
    for index, unit in enumerate(units):
        bias[CANDIDATE, index] = unit.bias
        input_weight[CANDIDATE, index, _CLOCK] = unit.of_the_clock
        hidden_weight[CANDIDATE, index, unit.source] = unit.of_the_source
    return values


class WiredUnits:
    """The first units of each direction of an LSTM's first layer."""

    def __init__(self, lstm: nn.LSTM) -> None:
        forwards, backwards = lstm.all_weights[:2]
        self._parameters = forwards + backwards
        self._values = _wired_values(forwards, _forward_units())
        self._values += _wired_values(backwards, _backward_units())

    def are_present(self) -> bool:
        """Return whether the LSTM has these units. One that the paper's recipe made does not."""
        return all(
            torch.allclose(by_gate(parameter)[:, : values.shape[1]], values)
            for parameter, values in zip(self._parameters, self._values, strict=True)
        )

    @torch.no_grad()
    def restore(self) -> None:
        """Give the units their weights, which an optimiser's decay would wear down."""
        for parameter, values in zip(self._parameters, self._values, strict=True):
            by_gate(parameter)[:, : values.shape[1]] = values

    def clear_gradients(self) -> None:
        """Remove the units' gradients, which are so large that they would drown all others."""
        for parameter, values in zip(self._parameters, self._values, strict=True):
            assert parameter.grad is not None
            by_gate(parameter.grad)[:, : values.shape[1]] = 0
