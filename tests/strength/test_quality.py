import json
import math
import statistics

import numpy as np
import pyarrow as pa
import pytest

from plyscore.games.parse import read_games
from plyscore.strength.calibration.scales import PawnbookScale
from plyscore.strength.engine.analysis import use_embedded
from plyscore.strength.quality.moves import add_quality
from tests.support import SHARED, needs_shared, on_lichess

SHUFFLE = ["Nf3", "Nf6", "Ng1", "Ng8"] * 20


def with_quality(text):
    return add_quality(on_lichess(use_embedded(read_games(text))), PawnbookScale().estimate)


def quality(evals, moves=SHUFFLE):
    notes = [
        f"{{[%eval {e if isinstance(e, str) else e / 100}]}}" if e is not None else ""
        for e in evals
    ]
    text = " ".join(f"{move} {note}" for move, note in zip(moves, notes, strict=False))
    return with_quality(text + " *").to_pylist()[0]


def win(cp):
    return 100 / (1 + math.exp(-0.00368208 * max(-1000, min(cp, 1000))))


@pytest.mark.parametrize("seed", range(5))
def test_figures_against_the_formulas_written_out(seed):
    evals = np.random.default_rng(seed).normal(0, 350, 60).astype(int).tolist()
    game, scores = quality(evals), [15, *evals]
    windows = [scores[:6]] * 4 + [scores[at : at + 6] for at in range(len(scores) - 5)]
    for first, colour, sign in [(0, "white", 1), (1, "black", -1)]:
        pairs = [(sign * scores[ply], sign * scores[ply + 1]) for ply in range(first, 60, 2)]
        assert game["cp_loss"][first::2] == [max(a - b, 0) for a, b in pairs]
        errors = [math.log(1 + min(max(a - b, 0), 300) / 100) for a, b in pairs if abs(a) <= 600]
        ase, sd = statistics.mean(errors), statistics.stdev(errors)
        assert game[f"{colour}_eligible_plies"] == len(errors)
        assert (game[f"{colour}_ase"], game[f"{colour}_ase_sd"]) == pytest.approx((ase, sd))
        assert game[f"{colour}_strength"] == round(
            min(max(1600 - 6500 * (ase - 0.2638), 600), 2900)
        )
        assert game[f"{colour}_strength_se"] == round(6500 * sd / math.sqrt(len(errors)))

        clamped = np.clip(pairs, -1000, 1000)
        assert game[f"{colour}_acpl"] == pytest.approx(
            (clamped[:, 0] - clamped[:, 1]).clip(0).mean()
        )
        raw = [103.1668 * math.exp(-0.0435442 * (win(a) - win(b))) - 2.1669 for a, b in pairs]
        moves = np.clip(raw, 0, 100)
        weights = np.clip([statistics.pstdev(map(win, w)) for w in windows[first::2]], 0.5, 12)
        means = np.average(moves, weights=weights), statistics.harmonic_mean(moves.clip(1).tolist())
        assert game[f"{colour}_accuracy"] == pytest.approx(sum(means) / 2, abs=0.01)


def test_a_strength_inside_pawnbooks_clamp():
    game = quality([-15, 15] * 12)  # each move loses 30
    assert game["white_strength"] == round(1600 - 6500 * (math.log(1.3) - 0.2638)) == 1609


def test_eligibility_is_judged_before_the_move():
    assert quality([600, 601, 0, "#3", 0, 0])["eligible"] == [True, True, False, True, False, True]
    forced = quality([0] * 4, ["e4", "f6", "Qh5+", "g6"])
    assert forced["eligible"] == [True, True, True, False]


def test_under_twelve_eligible_plies_there_is_no_estimate():
    game = quality([0] * 23)
    assert (game["white_eligible_plies"], game["black_eligible_plies"]) == (12, 11)
    assert game["white_strength"] is not None
    assert game["black_strength"] is game["black_ase"] is None


def test_missing_scores_give_nulls():
    assert quality([None] * 40)["white_eligible_plies"] is None
    assert quality([None] * 30 + [0, 300] * 5)["white_accuracy"] is None


def test_the_mating_move_loses_nothing():
    game = quality([-50, -60, "#-1", None], ["f3", "e5", "g4", "Qh4#"])
    assert (game["mates"], game["cp_loss"][2:]) == ([None, None, -1, 0], [940, 0])


def test_acpl_leaves_out_the_mating_move_and_accuracy_keeps_it():
    evals, moves = [-50, -20, "#-1", None], ["f3", "e5", "g4", "Qh4#"]
    mate, resigned = quality(evals, moves), quality(evals[:3], moves)
    assert (mate["white_acpl"], mate["black_acpl"]) == ((65 + 980) / 2, 30)
    assert mate["black_accuracy"] > resigned["black_accuracy"]


@needs_shared
def test_acpl_is_lichesss_own():
    data = (SHARED / "wild/files/lichess-ndjson/blitz-clocks-a.ndjson").read_bytes()
    games = with_quality(data).to_pylist()
    games = {game["game_id"]: game for game in games}
    records = [record for record in map(json.loads, data.splitlines()) if "analysis" in record]
    assert sum(record["status"] == "mate" for record in records) == 3
    for record in records:
        for colour, player in record["players"].items():
            ours = games[f"lichess:{record['id']}"][f"{colour}_acpl"]
            assert ours == pytest.approx(player["analysis"]["acpl"], abs=0.5)


def test_a_game_does_not_depend_on_its_neighbours():
    texts = [
        " ".join(f"{m} {{[%eval {n * i % 3}]}}" for i, m in enumerate(SHUFFLE)) + " *"
        for n in (1, 2)
    ]
    together = with_quality("\n\n".join(texts))
    alone = pa.concat_tables(with_quality(t) for t in texts)
    assert together.drop_columns("source_index").equals(alone.drop_columns("source_index"))
