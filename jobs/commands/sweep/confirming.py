"""Asking a deep search whether it chooses a move. Each answer is kept under OUT/_work."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from plyscore.jobs.storage.fingerprints import digest
from plyscore.jobs.storage.locations import Location, read_all
from plyscore.strength.engine.review import Played, Reviewer


class Confirmer(NamedTuple):
    reviewer: Reviewer
    folder: Location  # of the answers of this reviewer's Stockfish

    def are_first_choices(self, moves: Sequence[tuple[Played, int]]) -> list[bool]:
        """Return whether the search chooses each move, which is given as a game and a ply."""
        files = [self.folder / digest(game.moves[: ply + 1]) for game, ply in moves]
        answered = self.folder.files()
        left = {file: move for file, move in zip(files, moves, strict=True) if file not in answered}
        answers = self.reviewer.are_first_choices(list(left.values()))
        for file, answer in zip(left, answers, strict=True):
            file.write(json.dumps(answer).encode())
        return [json.loads(data) for data in read_all(files)]
