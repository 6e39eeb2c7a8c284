import numpy as np
import pyarrow as pa
import pytest

from plyscore.strength.history.move_losses import move_losses
from plyscore.strength.history.weak_spots import parts_of
from tests.leagues import QUIET_GAME, pgn, scored


def made_up_moves(games, seed, level=1.0, endgame=1.0):
    """Twenty moves a game with skewed losses. A player has good and bad days."""
    random = np.random.default_rng(seed)
    game = np.repeat(np.arange(games), 20)
    phase = np.tile(np.repeat(["opening", "middlegame", "endgame"], [7, 8, 5]), games)
    means = level * 50 * random.gamma(8, 1 / 8, games)[game]
    means *= np.where(phase == "endgame", endgame, 1)
    return pa.table(
        {
            "game": game,
            "loss": random.exponential(2 * means) * (random.random(len(game)) < 0.5),
            "expected_loss": np.full(len(game), 50.0),
            "variance": np.full(len(game), 3 * 50.0**2),
            "phase": phase,
            "colour": np.array(["white", "black"])[game % 2],
            "opening": random.choice(["Italian Game", "French Defense", "Slav"], games)[game],
            "time_left": pa.nulls(len(game), pa.string()),
        }
    )


def weak_spots(moves):
    return [part.name for part in parts_of(moves) if part.stands_out and part.excess > 0]


@pytest.mark.parametrize("games", [6, 12, 80])
@pytest.mark.parametrize("level", [1.0, 1.6])
def test_chance_and_a_wrong_rating_rarely_make_a_finding(games, level):
    players = [parts_of(made_up_moves(games, seed, level)) for seed in range(60)]
    assert all(any(part.can_be_tested for part in parts) for parts in players)
    assert sum(any(part.stands_out for part in parts) for parts in players) <= 4


def test_a_weak_endgame_is_found_but_not_from_four_games():
    assert weak_spots(made_up_moves(80, 0, endgame=2)) == ["Endgame"]
    assert weak_spots(made_up_moves(4, 0, endgame=10)) == []


def test_one_dreadful_game_is_no_weak_spot():
    moves = made_up_moves(12, 1)
    losses = np.where(moves["game"].to_numpy() == 0, 300, moves["loss"])
    assert weak_spots(moves.set_column(1, "loss", pa.array(losses))) == []


def test_a_players_moves_have_their_loss_phase_opening_and_time_left():
    """Black loses 30 centipawns and 55 seconds with each move, and White loses nothing."""
    words = []
    for ply, move in enumerate(QUIET_GAME.split()[:22]):
        blacks_moves = (ply + 1) // 2
        minutes, seconds = divmod(600 - 55 * (ply // 2) * (ply % 2), 60)
        score = 0.15 + 0.3 * blacks_moves
        words.append(f"{move} {{[%eval {score:.2f}] [%clk 0:{minutes:02}:{seconds:02}]}}")
    games = scored(pgn(1, " ".join(words), Opening="Queen's Gambit Declined: Exchange Variation"))
    games = games.set_column(
        games.column_names.index("centipawn_scale"), "centipawn_scale", pa.array([1.0])
    )
    white, black = (
        move_losses(games, pa.array([colour]), np.array([1500.0])) for colour in ("white", "black")
    )
    assert set(white["loss"].to_pylist()) == {0} and set(black["loss"].to_pylist()) == {30}
    assert len(black) == 8  # moves 3 to 11, without the recapture 4... exd5
    assert set(black["opening"].to_pylist()) == {"Queen's Gambit Declined"}
    assert black["phase"][0].as_py() == "opening"
    assert set(white["time_left"].to_pylist()) == {"Over half"}
    bands = ["Over half"] * 4 + ["A quarter to a half"] * 3 + ["A tenth to a quarter"]
    assert black["time_left"].to_pylist() == bands
    stronger = move_losses(games, pa.array(["black"]), np.array([2300.0]))
    assert (
        stronger["expected_loss"].to_numpy().sum() < 0.7 * black["expected_loss"].to_numpy().sum()
    )
