"""The `plyscore` program, with made-up searches in place of the sweep's Stockfish.

Everything else in a sweep is real, so this measures its memory on millions of games.
"""

import random
from unittest import mock

import chess
import pyarrow as pa

from plyscore.games.schema import COLOURS
from plyscore.jobs.cli.main import main
from plyscore.jobs.commands.sweep.searching import Searcher
from plyscore.jobs.storage.tables import ipc_bytes
from plyscore.strength.engine.judge import PREPARED_PLIES, SEARCHES, Search

_JUDGED_SHARE = 0.7
_MATCHED_SHARE = 0.25  # low, so that few players are flagged
_MEAN_LOSS = 120


def _made_up_searches(moves, colour):
    rng = random.Random(" ".join(moves))
    board = chess.Board()
    for ply, move in enumerate(moves):
        is_theirs = ply >= PREPARED_PLIES and COLOURS[ply % 2] == colour
        if is_theirs and rng.random() < _JUDGED_SHARE:
            best = move if rng.random() < _MATCHED_SHARE else next(iter(board.legal_moves)).uci()
            loss = 0 if best == move else int(rng.expovariate(1 / _MEAN_LOSS))
            yield Search(ply, best, 0, -loss, 0.5, 0.5, [best], [0])._asdict()
        board.push(chess.Move.from_uci(move))


def _search(_searcher, left, _nodes):
    for file, side in left:
        searches = pa.array([list(_made_up_searches(**side))], SEARCHES.type)
        file.write(ipc_bytes(pa.table({SEARCHES.name: searches})))


if __name__ == "__main__":
    confirming = "plyscore.jobs.commands.sweep.library._MOST_TO_CONFIRM"
    with mock.patch.object(Searcher, "_search", _search), mock.patch(confirming, 0):
        main()
