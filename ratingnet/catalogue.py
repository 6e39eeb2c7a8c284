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
        return cls(name, (files("ratingnet") / "weights" / f"{name}.safetensors").read_bytes())

    @property
    def version(self) -> str:
        return hashlib.sha256(self.data).hexdigest()[:16]
