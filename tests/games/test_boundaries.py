import numpy as np
import pytest

from plyscore.games.parse import read_games
from plyscore.games.pgn.boundaries import find_games
from plyscore.games.pgn.characters import as_text

THREE_SHORTEST_GAMES = as_text(b"e4*d4*c4*")


def test_a_game_can_be_three_bytes_long():
    spans = np.zeros((3, 2), np.int64)
    count, _ = find_games(THREE_SHORTEST_GAMES, True, spans)
    assert count == 3
    assert spans.tolist() == [[0, 3], [3, 6], [6, 9]]


def test_nothing_is_written_past_the_end_of_the_spans():
    memory = np.zeros((3, 2), np.int64)
    with pytest.raises(IndexError):
        find_games(THREE_SHORTEST_GAMES, True, memory[:2])
    assert memory[2].tolist() == [0, 0]


def test_a_file_of_the_shortest_games_is_read_whole():
    assert len(read_games(b"e4*" * 400)) == 400
