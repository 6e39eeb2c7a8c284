"""Where work runs on a cluster whose machines come and go, and whose GPUs Ray only counts.

In each of these tests, and in test_faults.py, work that lands on the head fails: see worker_setup.
"""

import contextlib
import json
import re
import subprocess
import sys

import psutil
import pytest

from plyscore import score_games
from plyscore.jobs.commands.score.filters import Filters
from tests.cluster.commands import running, searching
from tests.support import (
    assert_same_scores,
    games_in,
    in_process,
    plyscore,
    puzzles_csv,
    rated_pgn,
)

pytestmark = pytest.mark.slow

# A stand-in for a heavy network says where each shard ran.
WITH_AUTO = """
import json, os, pathlib, sys, time
import pyarrow as pa
from plyscore.jobs.execution.executors import Executors
from plyscore.jobs.execution.layout import Workload
from plyscore.jobs.execution.pipeline import Needs, Pipeline, Stage, table_of, unlabelled, work_of
from plyscore.ratingnet.costs import COSTS

def start(device):
    import ray
    context = ray.get_runtime_context()
    share = context.get_assigned_resources().get("GPU", 0)
    place = {"node": context.get_node_id(), "share": share, "pid": os.getpid()}
    # No worker takes a shard until four have started, so all four must fit at once.
    (pathlib.Path.home() / f"rater-{os.getpid()}").touch()
    while share and len(list(pathlib.Path.home().glob("rater-*"))) < 4:
        time.sleep(0.1)
    return lambda table: pa.Table.from_pylist([place])

stages = [Stage("network", Needs.DEVICE, start, COSTS["paper"])]
pipeline = Pipeline(lambda _: unlabelled([pa.table({"a": [1]})] * 8), stages, table_of)
workload = Workload(splits=1, text_bytes=100 << 20)
with Executors(sys.argv[1], stall_minutes=5) as executors:
    executor = executors.for_workload(workload)
    import ray
    from plyscore.jobs.execution.gpus import gpus_on_ray
    from plyscore.jobs.execution.ray_executor import live_machines

    def gpus_taken_once_free(free):
        while live_machines().free_gpus != free:
            time.sleep(0.1)
        return gpus_on_ray(work_of(stages, workload.least_games), live_machines(), "auto")

    seen = {}
    other_job = ray.util.placement_group([{"GPU": 2}])
    seen["busy"] = gpus_taken_once_free(0)
    ray.util.remove_placement_group(other_job)
    note = pathlib.Path.home() / "gpus-are-unusable"
    note.touch()
    seen["unusable"] = gpus_taken_once_free(2)
    note.unlink()
    seen["free"] = gpus_taken_once_free(2)
    seen["places"] = pa.concat_tables(executor.run(pipeline, [0], workload, "auto")).to_pylist()
print(json.dumps(seen))
"""
# Small shards that the driver takes slowly until the cluster has grown, so that work is left then.
SLOW_SHARDS = """
import time
import plyscore.jobs.commands.score.shards as shards
import plyscore.jobs.execution.executors as executors
shards.ShardSizes.of = lambda *_, **__: shards.ShardSizes(2, 2, 1)
start_ray = executors.Executors._start_ray

def start_slow_executor(self):
    executor = start_ray(self)
    import plyscore.jobs.execution.ray_executor as on_ray
    on_ray._SECONDS_BETWEEN_LOOKS = 0
    look = executor.has_outgrown_layout
    def slow_look():
        time.sleep(1 if on_ray.live_machines().cpus == 1 else 0)
        return look()
    executor.has_outgrown_layout = slow_look
    return executor
executors.Executors._start_ray = start_slow_executor
"""


def test_auto_shares_one_free_gpu_and_leaves_busy_or_unusable_ones_alone(nodes):
    with nodes.added(cpus=1, gpus=2) as gpu_node:
        command = [sys.executable, "-c", WITH_AUTO, nodes.address]
        done = subprocess.run(
            command, env=nodes.environment, capture_output=True, text=True, timeout=900
        )
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout.splitlines()[-1])
    assert (seen["busy"], seen["unusable"], seen["free"]) == (0, 0, 1)
    assert done.stderr.count("torch cannot use") == 1
    assert len(seen["places"]) == 8
    assert {(place["node"], place["share"]) for place in seen["places"]} == {(gpu_node, 0.25)}
    assert len({place["pid"] for place in seen["places"]}) > 1


def test_a_gpu_that_never_comes_ends_the_run(nodes, tmp_path):
    source = tmp_path / "in.pgn"
    source.write_text(rated_pgn(1))
    options = "--engine", "off", "--device", "cuda", "--stall-minutes", 0.03
    with running(nodes, "score", source, "--out", tmp_path / "out", *options) as score:
        assert "nothing was finished in" in score.finish(status=1)


def test_a_machine_that_joins_gives_its_gpu_and_its_cpu(nodes, tmp_path):
    text = rated_pgn(40)
    source = tmp_path / "in.pgn"
    source.write_text(text)
    out = tmp_path / "out"
    with running(
        nodes, "score", source, "--out", out, "--nodes", 1500, "--device", "cuda"
    ) as score:
        first_engines_actor = score.wait_for(lambda: searching(nodes))[0].parent()
        first_engines_actor.suspend()  # so that work is left for the node that joins
        assert "another run is writing" in plyscore("score", source, "--out", out, status=1).stderr
        with nodes.added(cpus=1, gpus=1) as joined:
            score.wait_for(lambda: joined in nodes.engines().values())
            with contextlib.suppress(psutil.Error):
                first_engines_actor.resume()
            assert "Waiting for the cluster to add or free a GPU" in score.finish()
    assert nodes.has_used_a_gpu(joined)
    assert games_in(out)["source_index"].to_pylist() == list(range(40))
    assert_same_scores(games_in(out)[:12], score_games(rated_pgn(12), nodes=1500))


def test_the_workers_are_laid_out_again_when_the_cluster_grows(nodes, tmp_path):
    text = rated_pgn(100)
    source = tmp_path / "in.pgn"
    source.write_text(text)
    out = tmp_path / "out"
    arguments = "score", source, "--out", out, "--engine", "off", "--sample", 0.8, "--verbose"
    with running(nodes, *arguments, first=SLOW_SHARDS) as score:
        score.wait_for(lambda: list(out.glob("_work/shards-*/*.json")))
        with nodes.added(cpus=3):
            said = score.finish()
    assert re.findall(r"laid out for (\d+) CPUs", said) == ["1", "4"]
    everything = score_games(text, engine="off")
    expected = everything.filter(Filters(sample=0.8).passes(everything))
    assert games_in(out)["source_index"].equals(expected["source_index"])
    assert_same_scores(games_in(out), expected)
    assert json.loads((out / "run.json").read_text())["counts"]["read"] == 100


def test_training_waits_for_the_machines_that_its_workers_need(nodes, tmp_path):
    source = tmp_path / "puzzles.csv"
    source.write_text(puzzles_csv(200))
    options = "--model", "puzzles", "--batch-size", 4, "--epochs", 10, "--workers", 2
    with running(nodes, "train", source, "--out", tmp_path, *options) as train:
        train.wait_for(lambda: "Training on" in train.said())
        with nodes.added():
            assert "Waiting for CPUs: the cluster has 1 of 2" in train.finish()
    in_process("evaluate", source, "--model", tmp_path / "model.safetensors", "--out", tmp_path)
    assert json.loads((tmp_path / "evaluation.json").read_text())["all"]["share"]["value"] < 0.5
