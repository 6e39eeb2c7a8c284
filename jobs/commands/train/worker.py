"""What each of Ray Train's workers does: our training loop, with reports and checkpoints."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import pyarrow as pa
import ray.train
import ray.train.torch
import torch
from torch.nn.parallel import DistributedDataParallel

from plyscore.jobs.storage.file_names import WEIGHTS_FILE
from plyscore.ratingnet.catalogue import ModelFile
from plyscore.ratingnet.models import Model, load_model, network_with, new_network
from plyscore.ratingnet.training.loop import Trainer
from plyscore.ratingnet.training.recipes import Schedule
from plyscore.ratingnet.training.tasks import Task

# Every checkpoint has the trainer's state. The last has the finished model too.
_STATE_FILE = "state.pt"
_GAMES_IN_MEMORY = 16_384
_STEPS_BETWEEN_REPORTS = 50


class Assignment(NamedTuple):
    """All that a worker needs to know, besides its examples."""

    kind: str
    start: ModelFile | None
    task: Task
    schedule: Schedule
    validation: pa.Table
    seed: int
    provenance: dict[str, Any]
    meeting_file: str | None  # where the workers of a private Ray find each other


def _meet_on_loopback(meeting_file: str, device: torch.device) -> None:
    """Join the other workers. Ray Train's own way would open a port on every interface."""
    context = ray.train.get_context()
    loopback = next(name for name in psutil.net_if_addrs() if name.startswith("lo"))
    os.environ["GLOO_SOCKET_IFNAME"] = loopback
    os.environ["NCCL_SOCKET_IFNAME"] = loopback
    torch.distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo",
        f"file://{meeting_file}",
        rank=context.get_world_rank(),
        world_size=context.get_world_size(),
    )


def _file_of(checkpoint: ray.train.Checkpoint, name: str) -> bytes:
    with checkpoint.as_directory() as folder:
        return Path(folder, name).read_bytes()


def model_in(last_checkpoint: ray.train.Checkpoint) -> bytes:
    return _file_of(last_checkpoint, WEIGHTS_FILE)


def _trainer(work: Assignment, device: torch.device) -> Trainer:
    """Return a trainer that is at its start, or at the latest checkpoint."""
    torch.manual_seed(work.seed)  # every worker starts from the same weights
    dropout = work.schedule.recipe.dropout
    if work.start:
        network = network_with(load_model(work.start).network.state_dict(), work.kind, dropout)
    else:
        network = new_network(work.kind, dropout)
    model = Model(work.kind, network)
    trainer = Trainer(
        work.task, model, is_new=not work.start, schedule=work.schedule, device=device
    )
    checkpoint = ray.train.get_checkpoint()
    if checkpoint:
        trainer.restore(_file_of(checkpoint, _STATE_FILE))
    # From here on, each worker and each resumed run draws random numbers of its own.
    rank = ray.train.get_context().get_world_rank()
    torch.manual_seed(hash((work.seed, trainer.step, rank)))
    return trainer


def _tables() -> Iterable[pa.Table]:
    examples = ray.train.get_dataset_shard("train")
    return examples.iter_batches(batch_size=_GAMES_IN_MEMORY, batch_format="pyarrow")


def _synchronised(objective: torch.nn.Module) -> torch.nn.Module:
    if ray.train.get_context().get_world_size() == 1:
        return objective
    # Only gradients are sent. The weights start equal, and gloo cannot send the small integers of
    # the network's opening book.
    return DistributedDataParallel(objective, init_sync=False, broadcast_buffers=False)


def _report(trainer: Trainer, files: dict[str, bytes]) -> None:
    """Every worker must report at the same steps. Any files become a checkpoint."""
    latest_error = trainer.round_errors[-1] if trainer.round_errors else None
    metrics = {"step": trainer.step, "validation_error": latest_error}
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        checkpoint = ray.train.Checkpoint.from_directory(folder) if files else None
        ray.train.report(metrics, checkpoint)


def train_on_worker(config: dict[str, Assignment]) -> None:
    work = config["work"]
    context = ray.train.get_context()
    device = ray.train.torch.get_device()
    # The paper's network is scored without TF32, which cannot hold a clock to the second.
    torch.backends.cudnn.allow_tf32 = False
    if work.meeting_file and context.get_world_size() > 1:
        _meet_on_loopback(work.meeting_file, device)
    trainer = _trainer(work, device)
    is_first_worker = context.get_world_rank() == 0  # it alone saves checkpoints

    _report(trainer, {})
    for ends_round in trainer.learn(_tables, work.validation, _synchronised):
        if ends_round and is_first_worker:
            _report(trainer, {_STATE_FILE: trainer.checkpoint()})
        elif ends_round or trainer.step % _STEPS_BETWEEN_REPORTS == 0:
            _report(trainer, {})
    if is_first_worker:
        model = trainer.finished(work.validation, work.provenance)
        _report(trainer, {_STATE_FILE: trainer.checkpoint(), WEIGHTS_FILE: model})
    else:
        _report(trainer, {})
