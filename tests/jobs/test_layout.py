"""The rule that takes GPUs, and the workers that a job gets, without Ray."""

import pytest

from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.devices import Work, gpus_to_take
from plyscore.jobs.execution.layout import (
    Machines,
    Workers,
    Workload,
    has_outgrown,
    lay_out,
    lay_out_training,
)
from plyscore.jobs.execution.pipeline import work_of
from plyscore.jobs.scoring.choices import Scoring
from plyscore.jobs.scoring.stages import scoring_stages
from plyscore.ratingnet.catalogue import GAME_MODELS, PUZZLES
from plyscore.ratingnet.costs import COSTS, Cost

MILLION = 1_000_000
HEAVY_BESIDE_STOCKFISH = Work(MILLION, engine_seconds=0.62, network=Cost(0.13, gpu_speedup=20))


def work(model, engine, games=MILLION):
    return work_of(scoring_stages(Scoring.of(engine, model=model)), games)


def test_every_model_declares_its_cost():
    assert COSTS.keys() == {*GAME_MODELS, PUZZLES}


@pytest.mark.parametrize(
    ("model", "engine", "games", "cpus", "free_gpus", "taken"),
    [
        ("paper", "off", MILLION, 8, 1, 1),
        ("paper", "off", MILLION, 8, 8, 2),  # 8 CPUs cannot feed more
        ("paper", "off", MILLION, 8, 0, 0),
        ("paper", "off", MILLION, 64, 1, 0),  # the CPUs are quicker than one card
        ("paper", "off", 10_000, 8, 1, 0),  # it is over before a GPU has started
        ("paper", "quick", MILLION, 8, 8, 0),  # the network is 2% of the work
        ("default", "standard", MILLION, 1000, 64, 0),
        ("default", "off", 100 * MILLION, 4, 1, 1),
        ("default", "off", 100 * MILLION, 32, 1, 0),
    ],
)
def test_auto_takes_gpus_only_where_they_shorten_the_job(
    model, engine, games, cpus, free_gpus, taken
):
    machines = Machines(cpus, gpus=64, free_gpus=free_gpus)
    assert gpus_to_take(work(model, engine, games), machines.offer("auto")) == taken


def test_a_heavy_network_beside_stockfish_takes_only_the_gpus_that_keep_up():
    taken = [
        gpus_to_take(HEAVY_BESIDE_STOCKFISH, Machines(cpus, 16, 16).offer("auto"))
        for cpus in (8, 1000, 100_000)
    ]
    assert taken == [1, 3, 0]


def test_cpu_takes_no_gpu_and_cuda_waits_for_one_where_one_can_come():
    light = work("default", "standard")
    assert gpus_to_take(work("paper", "off"), Machines(8, 8, 8).offer("cpu")) == 0
    assert gpus_to_take(light, Machines(8, 8, 8).offer("cuda")) == 1
    assert gpus_to_take(light, Machines(0, is_elastic=True).offer("cuda")) == 1
    with pytest.raises(CallError, match="needs a GPU"):
        Machines(8).offer("cuda")


def test_a_filtered_job_is_not_known_to_be_large():
    assert Workload(1, 1 << 30).least_games > 100_000
    assert Workload(1, 1 << 30, is_filtered=True).least_games == 0


@pytest.mark.parametrize("cpus", [1, 2, 16, 1000])
@pytest.mark.parametrize("gpus", [0, 1, 8])
@pytest.mark.parametrize("engine", ["off", "standard"])
def test_workers_fit_the_cluster_and_use_it(cpus, gpus, engine):
    workload = Workload(1000, 30 << 30, engine_nodes=0 if engine == "off" else 2_400)
    layout = lay_out(Machines(cpus, gpus, gpus), workload, work("paper", engine), "auto", gpus)
    stages = [workers for workers in layout if workers]
    assert min(workers.size for workers in stages) >= 1
    reserved_cpus = sum(workers.size * workers.cpus for workers in stages)
    assert reserved_cpus == (0 if gpus and engine == "off" else cpus)
    assert sum(workers.size * workers.gpus for workers in stages) == gpus


def test_a_heavier_network_gets_more_raters_beside_the_engines():
    workload = Workload(1000, 30 << 30, engine_nodes=2_400)
    light, heavy = (
        lay_out(Machines(1000), workload, each, "cpu", gpus=0).raters.size
        for each in (work("default", "standard"), HEAVY_BESIDE_STOCKFISH)
    )
    assert light == 8
    assert 1000 * 0.13 / 0.62 < heavy < 1000


def test_only_cuda_lets_an_autoscaler_add_gpus():
    machines = Machines(8, 1, 1, is_elastic=True)
    auto, cuda = (
        lay_out(machines, Workload(9, 1 << 30), work("paper", "off"), device, gpus=1).raters
        for device in ("auto", "cuda")
    )
    assert auto == Workers(4, gpus=0.25)
    assert cuda.most > cuda.size


def test_when_a_cluster_has_outgrown_its_layout():
    off = Workload(9, 1 << 30)
    engine = Workload(9, 1 << 30, engine_nodes=2_400)
    assert [has_outgrown(4, cpus, off) for cpus in (7, 8)] == [False, True]
    assert [has_outgrown(4, cpus, engine) for cpus in (31, 32)] == [False, True]


def test_training_takes_the_free_gpus_and_waits_only_on_a_cluster():
    empty_cluster = Machines(0, is_elastic=True)
    assert lay_out_training(Machines(32, gpus=4, free_gpus=3), "auto", None) == Workers(3, gpus=1)
    assert lay_out_training(Machines(32, gpus=4, free_gpus=0), "auto", None) == Workers(1, cpus=1)
    assert lay_out_training(empty_cluster, "cuda", 2) == Workers(2, gpus=1)
    assert lay_out_training(empty_cluster, "auto", 4) == Workers(4, cpus=1)
    with pytest.raises(CallError, match="more than the 2 CPUs"):
        lay_out_training(Machines(2), "auto", 4)
    with pytest.raises(CallError, match="needs a GPU"):
        lay_out_training(Machines(8), "cuda", None)
