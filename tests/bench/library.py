"""What the `stockfish` package's own search call would add to each position."""

import time

from stockfish import Stockfish

from plyscore.games.parse import read_games
from plyscore.strength.engine.budgets import BUDGETS
from plyscore.strength.engine.process import Engine, find_stockfish
from tests.bench.data import clocked_games


def library(_folder):
    games = read_games("".join(clocked_games(8)))["moves"].to_pylist()
    nodes = BUDGETS["quick"].nodes
    ours = Engine(find_stockfish(), lines=1)
    theirs = Stockfish(find_stockfish(), num_nodes=nodes)
    start = time.perf_counter()
    for moves in games:
        ours.new_game(chess960=False)
        for ply in range(len(moves)):
            ours.search(" ".join(["startpos moves", *moves[:ply]]), nodes)
    middle = time.perf_counter()
    for moves in games:
        theirs.send_ucinewgame_command()
        theirs.make_moves_from_start([])
        for move in moves:
            theirs.get_top_moves(1, num_nodes=nodes)
            theirs.make_moves_from_current_position([move])
    ratio = (time.perf_counter() - middle) / (middle - start)
    yield f"the stockfish package's search at {nodes} nodes: {ratio:.2f} times our time"
