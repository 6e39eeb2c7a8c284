"""Reading a network's weights from Leela Chess Zero's format, a gzipped protocol buffer."""

import gzip
import struct
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import torch
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from torch import Tensor

_BATCH_NORM_EPSILON = 1e-5
_LARGEST_UINT16 = 0xFFFF

# A message is the values of each of its fields, by the field's number.
_Message = dict[int, list[Any]]


class Layer(NamedTuple):
    """A convolution or a linear layer, in the shapes that torch takes."""

    weight: Tensor
    bias: Tensor


class Block(NamedTuple):
    """A residual block with squeeze-and-excitation."""

    first: Layer
    second: Layer
    squeeze: Layer
    excite: Layer


class Weights(NamedTuple):
    input: Layer
    blocks: list[Block]
    policy_hidden: Layer
    policy: Layer
    value_squares: Layer
    value_hidden: Layer
    value: Layer


def _message(data: bytes) -> _Message:
    """Read a message without its schema. To an empty message, every field is an unknown one."""
    fields = defaultdict(list)
    for field in UnknownFieldSet(Empty.FromString(data)):
        fields[field.field_number].append(field.data)
    return fields


def _part(message: _Message, number: int) -> _Message:
    return _message(message[number][0])


def _as_float(bits: int) -> float:
    (number,) = struct.unpack("<f", struct.pack("<I", bits))
    return number


def _array(message: _Message, number: int) -> Tensor:
    """Return a field's floats, which are stored as uint16s from their least to their greatest."""
    array = _part(message, number)
    least = _as_float(array[1][0])
    greatest = _as_float(array[2][0])
    shares = np.frombuffer(array[3][0], "<u2") / _LARGEST_UINT16
    return torch.tensor(least + shares * (greatest - least), dtype=torch.float32)


def _linear(message: _Message, weight: int, bias: int) -> Layer:
    biases = _array(message, bias)
    return Layer(_array(message, weight).view(len(biases), -1), biases)


def _convolution(message: _Message, number: int, size: int = 3) -> Layer:
    """Return a convolution, with its batch normalisation folded in if it has one."""
    convolution = _part(message, number)
    weight = _array(convolution, 1)
    has_batch_norm = 3 in convolution
    if not has_batch_norm:
        bias = _array(convolution, 2)
        return Layer(weight.view(len(bias), -1, size, size), bias)

    means = _array(convolution, 3)
    variances = _array(convolution, 4)
    gammas = _array(convolution, 5)
    betas = _array(convolution, 6)
    scales = gammas / (variances + _BATCH_NORM_EPSILON).sqrt()
    weight = weight.view(len(scales), -1, size, size)
    return Layer(weight * scales[:, None, None, None], betas - means * scales)


def _block(data: bytes) -> Block:
    block = _message(data)
    excitation = _part(block, 3)
    return Block(
        first=_convolution(block, 1),
        second=_convolution(block, 2),
        squeeze=_linear(excitation, weight=1, bias=2),
        excite=_linear(excitation, weight=3, bias=4),
    )


def read_weights(file: bytes) -> Weights:
    """Return the weights in one of Maia's files. The numbers are those of Leela's `net.proto`."""
    weights = _part(_message(gzip.decompress(file)), 10)
    return Weights(
        input=_convolution(weights, 1),
        blocks=[_block(data) for data in weights[2]],
        policy_hidden=_convolution(weights, 11),
        policy=_convolution(weights, 3),
        value_squares=_convolution(weights, 6, size=1),
        value_hidden=_linear(weights, weight=7, bias=8),
        value=_linear(weights, weight=9, bias=10),
    )
