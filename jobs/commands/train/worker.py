"""The adapter between our training loop and Ray Train."""

import os
import time
from collections.abc import Iterable
from typing import Any, NamedTuple
from unittest.mock import patch

import psutil
import pyarrow as pa
import ray.train
import ray.train.torch
import torch
from ray.data import Dataset
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.queue import Queue
from torch.nn.parallel import DistributedDataParallel

from plyscore.jobs.errors import JobError, explained
from plyscore.jobs.execution.layout import Pool
from plyscore.jobs.storage.locations import Location
from plyscore.ratingnet.catalogue import ModelFile
from plyscore.ratingnet.models import Model, load_model, new_network
from plyscore.ratingnet.training.loop import Learner
from plyscore.ratingnet.training.recipes import Schedule
from plyscore.ratingnet.training.tasks import Task

_GAMES_IN_MEMORY = 16_384
_SECONDS_BETWEEN_REPORTS = 1


class Assignment(NamedTuple):
    kind: str
    start: ModelFile | None
    course: Task
    schedule: Schedule
    validation: pa.Table
    seed: int
    provenance: dict[str, Any]
    model_file: Location
    checkpoint_file: Location
    reports: Queue  # of the step, and the validation errors so far
    meeting_file: str | None  # where the workers of a local Ray find each other


def _meet_on_loopback(meeting_file: str, device: torch.device) -> None:
    """Ray Train's own way opens a port on every interface."""
    context = ray.train.get_context()
    loopback = next(name for name in psutil.net_if_addrs() if name.startswith("lo"))
    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = loopback
    torch.distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo",
        f"file://{meeting_file}",
        rank=context.get_world_rank(),
        world_size=context.get_world_size(),
    )


def _learner(task: Assignment, device: torch.device) -> Learner:
    torch.manual_seed(task.seed)
    network = new_network(task.kind, task.schedule.recipe.dropout)
    if task.start:
        network.load_state_dict(load_model(task.start).network.state_dict())
    learner = Learner(task.course, Model(task.kind, network), not task.start, task.schedule, device)
    if task.checkpoint_file.info():
        learner.restore(task.checkpoint_file.read())
    torch.manual_seed(hash((task.seed, learner.step, ray.train.get_context().get_world_rank())))
    return learner


def _tables() -> Iterable[pa.Table]:
    shard = ray.train.get_dataset_shard("train")
    return shard.iter_batches(batch_size=_GAMES_IN_MEMORY, batch_format="pyarrow")


def _shared(objective: torch.nn.Module) -> torch.nn.Module:
    if ray.train.get_context().get_world_size() == 1:
        return objective
    # Every worker starts from the same weights, and gloo cannot send the book's small integers.
    return DistributedDataParallel(objective, init_sync=False, broadcast_buffers=False)


def _train_on_worker(config: dict[str, Any]) -> None:
    task: Assignment = config["task"]
    context, device = ray.train.get_context(), ray.train.torch.get_device()
    if task.meeting_file and context.get_world_size() > 1:
        _meet_on_loopback(task.meeting_file, device)
    learner, is_first, reported = _learner(task, device), context.get_world_rank() == 0, 0.0
    for ends_round in learner.learn(_tables, task.validation, _shared):
        if is_first and ends_round:
            with explained(f"write {task.checkpoint_file}", JobError):
                task.checkpoint_file.write(learner.checkpoint())
        if is_first and (ends_round or time.monotonic() - reported > _SECONDS_BETWEEN_REPORTS):
            task.reports.put((learner.step, learner.round_errors))
            reported = time.monotonic()
    if is_first:
        model = learner.finished(task.validation, task.provenance)
        with explained(f"write {task.model_file}", JobError):
            task.model_file.write(model)


def run_workers(task: Assignment, examples: Dataset, workers: Pool, ray_folder: str) -> None:
    kind = DataParallelTrainer if task.meeting_file else ray.train.torch.TorchTrainer
    trainer = kind(
        _train_on_worker,
        train_loop_config={"task": task},
        scaling_config=ray.train.ScalingConfig(
            num_workers=workers.size,
            use_gpu=bool(workers.gpus),
            resources_per_worker={"CPU": workers.cpus},
        ),
        run_config=ray.train.RunConfig(storage_path=ray_folder),
        datasets={"train": examples},
    )
    # Its own handler of Ctrl-C would let training go on for seconds, and then exit with 0.
    with patch.object(trainer, "_register_sigint_handler", create=True):
        trainer.fit()
