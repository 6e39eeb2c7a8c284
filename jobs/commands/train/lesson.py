"""What `train` is to learn from its input. This imports neither Ray nor torch."""

from collections.abc import Mapping
from typing import NamedTuple

from plyscore.games.pools import Population
from plyscore.jobs.storage.locations import Location
from plyscore.ratingnet.catalogue import ModelFile
from plyscore.ratingnet.maia.files import MaiaFiles


class MaiaPlan(NamedTuple):
    """How Maia reads the games, for a large model or a large teacher."""

    files: MaiaFiles
    most_games: int
    cache: Location | None  # Without one, the views are kept only until training has finished.


class Lesson(NamedTuple):
    kind: str
    references: list[str]
    populations: Mapping[str, Population]
    teacher: ModelFile | None
    maia: MaiaPlan | None
    pool: str | None = None  # that --pool gives to the games that name none
