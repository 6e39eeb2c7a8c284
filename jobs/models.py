"""What --model and --start name: a shipped model, or a file."""

from jobs.errors import CallError
from jobs.files.chosen import read_chosen_file
from jobs.files.storage import Location
from ratingnet.catalogue import (
    DEFAULT,
    GAME_MODELS,
    PAPER,
    PAPER_NOCLOCK,
    PUZZLES,
    ModelError,
    ModelFile,
)


def find_model(given: str, flag: str = "--model") -> tuple[str, ModelFile]:
    """The name of the shipped model that it is built like, and its file."""
    if given in (*GAME_MODELS, PUZZLES):
        return given, ModelFile.shipped(given)
    location = Location.of(given)
    file = ModelFile(str(location), read_chosen_file(flag, location, (*GAME_MODELS, PUZZLES)))
    try:
        file.check_start()
        from ratingnet.models import load_model  # torch is slow to import

        return load_model(file).kind, file
    except ModelError as error:
        raise CallError(str(error)) from None


def choose_model(given: str, for_puzzles: bool = False) -> tuple[str, ModelFile]:
    kind, file = find_model(given)
    if for_puzzles != (kind == PUZZLES):
        raise CallError(
            f"--model {file.name} does not rate {'puzzles' if for_puzzles else 'games'}"
        )
    return kind, file


def choose_start(kind: str | None, start: str | None) -> tuple[str, ModelFile | None]:
    """What to train, and the weights to start from."""
    if not start:
        return kind or DEFAULT, None
    start_kind, file = find_model(start, "--start")
    if kind not in (None, start_kind) and {kind, start_kind} != {PAPER, PAPER_NOCLOCK}:
        raise CallError(
            f"--start {file.name} is a {start_kind} model, not {kind}: leave out --model"
        )
    return kind or start_kind, file
