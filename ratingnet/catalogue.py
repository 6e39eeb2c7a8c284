"""The names of the shipped models, and model files as bytes. This does not import torch."""

import hashlib
import json
from importlib.resources import files
from typing import Any, NamedTuple

from plyscore.games import LICHESS

DEFAULT = "default"
LARGE = "large"
PAPER = "paper"
PAPER_NOCLOCK = "paper-noclock"
PUZZLES = "puzzles"
GAME_MODELS = (DEFAULT, LARGE, PAPER, PAPER_NOCLOCK)
CAUSAL_MODELS = (DEFAULT, LARGE)  # These have one architecture, but `large` also reads Maia.

# A safetensors file starts with the length of its header, and then the header as a JSON object.
_HEADER_START = 8
# A checkpoint from torch is a zip file or a pickle.
_CHECKPOINT_SIGNATURES = (b"PK", b"\x80")


class ModelError(Exception):
    """A file is not a model that can be used."""


class ModelFile(NamedTuple):
    """The name and contents of a model's file, in the form that is sent to workers."""

    name: str
    data: bytes

    @classmethod
    def shipped(cls, name: str) -> "ModelFile":
        """Return one of the models that are installed with plyscore."""
        path = files("plyscore.ratingnet") / "weights" / f"{name}.safetensors"
        return cls(name, path.read_bytes())

    @property
    def is_safetensors(self) -> bool:
        return self.data.startswith(b"{", _HEADER_START)

    def header(self) -> dict[str, Any]:
        """Return our metadata, which the safetensors library reads only from a path."""
        length = int.from_bytes(self.data[:_HEADER_START], "little")
        whole_header = json.loads(self.data[_HEADER_START : _HEADER_START + length])
        return json.loads(whole_header["__metadata__"]["plyscore"])

    @property
    def scales(self) -> tuple[str, ...]:
        """The pools whose ratings the model has learned. A file that names none has Lichess's."""
        header = self.header() if self.is_safetensors else {}
        return tuple(header.get("scales", [LICHESS]))

    def check_start(self) -> None:
        """Raise ModelError unless the file starts as safetensors or a checkpoint does.

        This finds most wrong files without importing torch.
        """
        if not (self.is_safetensors or self.data.startswith(_CHECKPOINT_SIGNATURES)):
            raise self.refusal()

    def refusal(self) -> ModelError:
        """Return the error for a file that is not a model."""
        return ModelError(
            f"{self.name} is not a model: give one from plyscore train, or a RatingNet .pth "
            "that holds only tensors and plain values"
        )

    @property
    def version(self) -> str:
        """A short hash of the contents."""
        return hashlib.sha256(self.data).hexdigest()[:16]
