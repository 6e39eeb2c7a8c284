"""Reading and writing models: safetensors, and the checkpoints of the paper's authors."""

import io
import json
import pickle
from collections.abc import Mapping
from typing import Any, NamedTuple

import safetensors.torch
import torch
from safetensors import SafetensorError

from plyscore.games import LICHESS
from plyscore.ratingnet.catalogue import (
    CAUSAL_MODELS,
    DEFAULT,
    LARGE,
    PAPER,
    PAPER_NOCLOCK,
    PUZZLES,
    ModelError,
    ModelFile,
)
from plyscore.ratingnet.default.network import CausalNetwork, Shape
from plyscore.ratingnet.estimates import Interval
from plyscore.ratingnet.migration import from_version_1
from plyscore.ratingnet.paper.network import PaperNetwork
from plyscore.ratingnet.puzzles.network import PuzzleNetwork

FORMAT_VERSION = 3
Network = CausalNetwork | PaperNetwork | PuzzleNetwork

_NEW_SHAPES = {
    DEFAULT: Shape(width=96, embedding=48, summary=40, head=40, reads_maia=False),
    LARGE: Shape(width=192, embedding=96, summary=64, head=64, reads_maia=True),
}

# Reading a damaged or foreign file can fail in any of these ways.
_READING_ERRORS = (
    SafetensorError,
    pickle.PickleError,
    EOFError,
    LookupError,
    RuntimeError,
    ValueError,
    TypeError,
    OSError,
)


class Model(NamedTuple):
    """A network, with the calibrated interval of each scale and a record of how it was trained."""

    kind: str  # the name of the shipped model with the same architecture
    network: Network
    intervals: Mapping[str, Interval] = {}  # by `interval_names`, if there were enough games
    provenance: dict[str, Any] | None = None
    scales: tuple[str, ...] = (LICHESS,)  # the pools whose ratings it has learned


def new_network(kind: str, dropout: float = 0.0) -> Network:
    """Return an untrained network with the architecture of a shipped model."""
    if kind in CAUSAL_MODELS:
        return CausalNetwork(_NEW_SHAPES[kind], dropout)
    if kind in (PAPER, PAPER_NOCLOCK):
        return PaperNetwork(uses_clocks=kind == PAPER, dropout=dropout)
    if kind == PUZZLES:
        return PuzzleNetwork(dropout=dropout)
    raise ValueError(f"{kind} is not a kind of model")


def network_with(state: dict[str, torch.Tensor], kind: str, dropout: float = 0.0) -> Network:
    """Return a network with these weights. A causal one's layers take their sizes from them."""
    if kind in CAUSAL_MODELS:
        network: Network = CausalNetwork(Shape.of(state), dropout)
    else:
        network = new_network(kind, dropout)
    network.load_state_dict(state)
    return network


def model_bytes(model: Model) -> bytes:
    """Return the model as the contents of a safetensors file."""
    network = model.network
    state = {name: values.cpu().contiguous() for name, values in network.state_dict().items()}
    for name, _ in network.named_parameters():
        if name.startswith(network.ROUNDED):
            state[name] = state[name].bfloat16()
    header = {
        "kind": model.kind,
        "intervals": model.intervals,
        "provenance": model.provenance,
        "scales": model.scales,
        "format_version": FORMAT_VERSION,
    }
    return safetensors.torch.save(state, metadata={"plyscore": json.dumps(header)})


def _own_model(file: ModelFile) -> Model:
    """Read a file that `model_bytes` wrote, in this release or an earlier one."""
    state = safetensors.torch.load(file.data)
    header = file.header()
    if header["format_version"] > FORMAT_VERSION:
        raise ModelError(
            f"{file.name} was written by a later plyscore: upgrade plyscore to read it"
        )
    kind = header["kind"]
    if header["format_version"] == 1:
        header["intervals"] = {LICHESS: header["interval"]}
        if kind == DEFAULT:
            state = from_version_1(state)

    network = network_with(state, kind)
    intervals = {
        scale: Interval(*fields) for scale, fields in header["intervals"].items() if fields
    }
    return Model(kind, network, intervals, header["provenance"], file.scales)


def _authors_model(file: ModelFile) -> Model:
    """Read a checkpoint in the format of the paper's authors, without running any code in it."""
    checkpoint = torch.load(io.BytesIO(file.data), map_location="cpu", weights_only=True)
    network = PaperNetwork()
    network.load_state_dict(checkpoint["model_state_dict"])
    return Model(PAPER, network)


def load_model(file: ModelFile) -> Model:
    """Return the model in a file, ready for inference, or raise ModelError."""
    try:
        model = _own_model(file) if file.is_safetensors else _authors_model(file)
    except _READING_ERRORS:
        raise file.refusal() from None
    if not all(values.isfinite().all() for values in model.network.parameters()):
        raise ModelError(f"{file.name} has weights that are NaN or infinite: train it again")
    model.network.eval()
    return model
