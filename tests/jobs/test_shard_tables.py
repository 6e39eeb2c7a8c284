"""The tables that a shard is sent and saved as."""

import pickle

import pytest

from plyscore.games.columns import with_columns
from plyscore.games.parse import read_games
from plyscore.jobs.commands.score.filters import Filters
from plyscore.jobs.commands.score.shards import ShardCutter, ShardSizes
from plyscore.jobs.inputs.finding import find_inputs
from plyscore.jobs.inputs.splits import ReadOptions, plan_splits
from plyscore.jobs.scored.publishing import FinishedShards
from plyscore.jobs.scored.schema import SCORED_COLUMNS, scored_and_rejected

LEGAL = '[Event "?"]\n\n1. e4 {a remark} e5 *\n\n'
ILLEGAL = '[Event "?"]\n\n1. e5 {a slip} e4 *\n\n'


def test_a_shard_carries_only_the_texts_of_rejected_games(tmp_path):
    path = tmp_path / "games.pgn"
    path.write_text(LEGAL + ILLEGAL + LEGAL)
    (split,) = plan_splits(find_inputs([str(path)], lambda *_: True).files)
    cutter = ShardCutter(
        split,
        FinishedShards(),
        ShardSizes(least=10, most=10, divisor=1),
        Filters(),
        ReadOptions(),
        keeps_text=False,
        longest_silence=600,
    )
    (shard,) = cutter.shards()
    assert shard.table["text"].to_pylist() == [None, ILLEGAL.strip(), None]
    assert b"a remark" not in pickle.dumps(shard)


@pytest.mark.parametrize("illegal", [[], [0], [3, 4, 39], range(0, 40, 2), range(40)])
def test_each_game_is_either_scored_or_rejected(illegal):
    parsed = read_games("".join(ILLEGAL if row in illegal else LEGAL for row in range(40)))
    scored, rejected = scored_and_rejected(with_columns(parsed, parsed, SCORED_COLUMNS))
    assert scored["source_index"].to_pylist() == [row for row in range(40) if row not in illegal]
    assert rejected["source_index"].to_pylist() == list(illegal)
