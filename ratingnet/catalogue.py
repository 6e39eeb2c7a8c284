"""The shipped models, and a model as it travels to workers. Light enough for the command line."""

import hashlib
from importlib.resources import files
from typing import NamedTuple

DEFAULT, PAPER, PAPER_NOCLOCK, PUZZLES = "default", "paper", "paper-noclock", "puzzles"
GAME_MODELS = (DEFAULT, PAPER, PAPER_NOCLOCK)


class ModelError(Exception):
    """A file is not a model that can be used."""


class ModelFile(NamedTuple):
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

    def check_start(self) -> None:
        """Most wrong files can be told without torch, whose own are zip files or pickles."""
        if not (self.is_safetensors or self.data.startswith((b"PK", b"\x80"))):
            raise self.refusal()

    def refusal(self) -> ModelError:
        return ModelError(
            f"{self.name} is not a model: give one from plyscore train, or a RatingNet .pth "
            "that holds only tensors and plain values"
        )

    @property
    def version(self) -> str:
        return hashlib.sha256(self.data).hexdigest()[:16]
