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
from plyscore.ratingnet.beliefs import Interval
from plyscore.ratingnet.catalogue import (
    DEFAULT,
    PAPER,
    PAPER_NOCLOCK,
    PUZZLES,
    ModelError,
    ModelFile,
)
from plyscore.ratingnet.default.network import CausalNetwork
from plyscore.ratingnet.migration import from_version_1
from plyscore.ratingnet.paper.network import PaperNetwork
from plyscore.ratingnet.puzzles.network import PuzzleNetwork

FORMAT_VERSION = 2
Network = CausalNetwork | PaperNetwork | PuzzleNetwork


class Model(NamedTuple):
    """A network, with the calibrated interval of each scale and a record of how it was trained."""

    kind: str  # the name of the shipped model with the same architecture
    network: Network
    intervals: Mapping[str, Interval] = {}  # a scale with too few games to fit one has none
    provenance: dict[str, Any] | None = None
    scales: tuple[str, ...] = (LICHESS,)  # the pools whose ratings it has learned


def new_network(kind: str, dropout: float = 0.0) -> Network:
    if kind in (PAPER, PAPER_NOCLOCK):
        return PaperNetwork(kind == PAPER, dropout)
    return {DEFAULT: CausalNetwork, PUZZLES: PuzzleNetwork}[kind](dropout=dropout)


def model_bytes(model: Model) -> bytes:
    """Return the model as the contents of a safetensors file."""
    state = {name: values.cpu().contiguous() for name, values in model.network.state_dict().items()}
    for name, _ in model.network.named_parameters():
        if name.startswith(model.network.ROUNDED):
            state[name] = state[name].bfloat16()
    header = model._asdict() | {"format_version": FORMAT_VERSION}
    del header["network"]
    return safetensors.torch.save(state, {"plyscore": json.dumps(header)})


def _own_model(file: ModelFile) -> Model:
    state, header = safetensors.torch.load(file.data), file.header()
    if header["format_version"] > FORMAT_VERSION:
        raise ModelError("was written by a later plyscore: upgrade plyscore to read it")
    network = new_network(header["kind"])
    is_old = header["format_version"] == 1 and header["kind"] == DEFAULT
    network.load_state_dict(from_version_1(state) if is_old else state)
    stored = {LICHESS: header["interval"]} if header["format_version"] == 1 else header["intervals"]
    intervals = {scale: Interval(*ends) for scale, ends in stored.items() if ends}
    return Model(header["kind"], network, intervals, header["provenance"], file.scales)


def _authors_model(data: bytes) -> Model:
    network, checkpoint = PaperNetwork(), torch.load(io.BytesIO(data), "cpu", weights_only=True)
    network.load_state_dict(checkpoint["model_state_dict"])
    return Model(PAPER, network)


def load_model(file: ModelFile) -> Model:
    """Return the model in a file, ready for inference, or raise ModelError."""
    try:
        model = _own_model(file) if file.is_safetensors else _authors_model(file.data)
    except ModelError as error:
        raise ModelError(f"{file.name} {error}") from None
    except (
        SafetensorError,
        pickle.PickleError,
        EOFError,
        LookupError,
        RuntimeError,
        ValueError,
        TypeError,
        OSError,
    ):
        raise file.refusal() from None
    if not all(values.isfinite().all() for values in model.network.parameters()):
        raise ModelError(f"{file.name} has weights that are NaN or infinite: train it again")
    model.network.eval()
    return model
