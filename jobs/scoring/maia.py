"""Finding Maia's files: in a folder that the user names, in the cache, or at their authors'."""

import logging
import os

import platformdirs

from plyscore.jobs.errors import CallError, StorageError
from plyscore.jobs.inputs.option_files import read_option_file
from plyscore.jobs.storage.locations import Location
from plyscore.ratingnet.maia.files import RATINGS, MaiaFiles, file_name, is_genuine

logger = logging.getLogger(__name__)

VARIABLE = "MAIA_PATH"
RELEASE = "https://github.com/CSSLab/maia-chess/releases/download/v1.0"
_BY_HAND = (
    f"Download {' and '.join(map(file_name, RATINGS))} from {RELEASE}/ into a folder, "
    f"and name it with --maia or {VARIABLE}"
)


def _cache() -> Location:
    return Location.of(platformdirs.user_cache_path("plyscore") / "maia")


def _in_named_folder(folder: Location, named_by: str) -> MaiaFiles:
    files = []
    for rating in RATINGS:
        location = folder / file_name(rating)
        file = read_option_file(f"{named_by}:", location)
        if not is_genuine(rating, file):
            raise CallError(f"{location} is not Maia's {rating} network, or is damaged. {_BY_HAND}")
        files.append(file)
    return tuple(files)


def _in_cache() -> MaiaFiles | None:
    """A damaged copy counts as none, so that it is fetched again."""
    files = []
    for rating in RATINGS:
        try:
            file = (_cache() / file_name(rating)).read()
        except StorageError:
            return None
        if not is_genuine(rating, file):
            return None
        files.append(file)
    return tuple(files)


def _fetched() -> MaiaFiles:
    logger.warning("Fetching Maia (2.6 MB, GPL-3.0) from %s into %s.", RELEASE, _cache())
    files = []
    for rating in RATINGS:
        location = Location.of(RELEASE) / file_name(rating)
        try:
            file = location.read()
        except StorageError as error:
            raise CallError(f"Maia could not be fetched: {error}. {_BY_HAND}") from error
        if not is_genuine(rating, file):
            raise CallError(f"{location} did not give Maia's {rating} network. {_BY_HAND}")
        files.append(file)
    return tuple(files)


def _keep(files: MaiaFiles) -> None:
    try:
        for rating, file in zip(RATINGS, files, strict=True):
            (_cache() / file_name(rating)).write(file)
    except StorageError as error:
        logger.warning("Maia was not cached, and will be fetched again: %s.", error)


def maia_at_hand(folder: str | None) -> MaiaFiles | None:
    """Return Maia's files if they need no fetching. `folder` is the value of --maia."""
    if folder:
        return _in_named_folder(Location.of(folder), "--maia")
    if os.environ.get(VARIABLE):
        return _in_named_folder(Location.of(os.environ[VARIABLE]), VARIABLE)
    return _in_cache()


def find_maia(folder: str | None) -> MaiaFiles:
    """Return Maia's files, and fetch them if they are not at hand."""
    files = maia_at_hand(folder)
    if not files:
        files = _fetched()
        _keep(files)
    return files
