"""The names of the shipped models, and model files as bytes. This does not import torch."""

import hashlib
import json
from importlib.resources import files
from typing import Any, NamedTuple

from plyscore.games import LICHESS

DEFAULT, PAPER, PAPER_NOCLOCK, PUZZLES = "default", "paper", "paper-noclock", "puzzles"
GAME_MODELS = (DEFAULT, PAPER, PAPER_NOCLOCK)


class ModelError(Exception):
    """A file is not a model that can be used."""


class ModelFile(NamedTuple):
    """The name and contents of a model's file, in the form that is sent to workers."""

    name: str
    data: bytes

    @classmethod
    def shipped(cls, name: str) -> "ModelFile":
        return cls(
            name, (files("plyscore.ratingnet") / "weights" / f"{name}.safetensors").read_bytes()
        )

    @property
    def is_safetensors(self) -> bool:
        return self.data[8:9] == b"{"

    def header(self) -> dict[str, Any]:
        """Return our metadata, which the safetensors library reads only from a path."""
        size = int.from_bytes(self.data[:8], "little")
        return json.loads(json.loads(self.data[8 : 8 + size])["__metadata__"]["plyscore"])

    @property
    def scales(self) -> tuple[str, ...]:
        """The pools whose ratings the model has learned. A file that names none has Lichess's."""
        return tuple((self.header() if self.is_safetensors else {}).get("scales", [LICHESS]))

    def check_start(self) -> None:
        """Raise ModelError unless the file starts as safetensors, a zip file or a pickle does.

        This finds most wrong files without importing torch.
        """
        if not (self.is_safetensors or self.data.startswith((b"PK", b"\x80"))):
            raise self.refusal()

    def refusal(self) -> ModelError:
        """Return the error for a file that is not a model."""
        return ModelError(
            f"{self.name} is not a model: give one from plyscore train, or a RatingNet .pth "
            "that holds only tensors and plain values"
        )

    @property
    def version(self) -> str:
        return hashlib.sha256(self.data).hexdigest()[:16]
