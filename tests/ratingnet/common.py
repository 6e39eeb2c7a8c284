"""The models, devices and games that the tests of several networks use."""

import pytest

from plyscore.jobs.execution.devices import usable_gpu
from plyscore.ratingnet.catalogue import ModelFile
from plyscore.ratingnet.models import load_model
from tests.support import SAMPLE, random_game, rated_pgn

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not usable_gpu(), reason="needs a GPU")),
]
# These are real games, games with clocks, a very long game, and a game of one ply.
MIXED_PGN = f"{SAMPLE.read_text()}\n{rated_pgn(12)}{random_game(5, 400)}\n\n1. e4 *"


def shipped(name):
    return load_model(ModelFile.shipped(name))
