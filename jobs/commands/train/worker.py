"""The adapter between our training loop and Ray Train, which keeps the reports and checkpoints."""

import contextlib
import logging
import os
import tempfile
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from pathlib import Path
from typing import Any, NamedTuple

import psutil
import pyarrow as pa
import pyarrow.fs
import ray.train
import ray.train.torch
import torch
from ray.data import Dataset
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.queue import Empty, Queue
from torch.nn.parallel import DistributedDataParallel

from plyscore.jobs.execution.layout import Workers
from plyscore.jobs.execution.process import environment
from plyscore.jobs.execution.ray_session import take_over_logs
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.views.terminal import progress
from plyscore.ratingnet.catalogue import ModelFile
from plyscore.ratingnet.models import Model, load_model, new_network
from plyscore.ratingnet.training.loop import Trainer
from plyscore.ratingnet.training.recipes import Schedule
from plyscore.ratingnet.training.tasks import Task

logger = logging.getLogger(__name__)

_STATE_FILE, _MODEL_FILE = "state.pt", "model.safetensors"  # in a checkpoint; the last has both
_GAMES_IN_MEMORY = 16_384
_STEPS_BETWEEN_REPORTS = 50
# A worker waits until its last report has been collected, by default for up to two seconds.
_QUICK_REPORTS = {"RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2"}


class Assignment(NamedTuple):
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
    os.environ["GLOO_SOCKET_IFNAME"] = os.environ["NCCL_SOCKET_IFNAME"] = loopback
    torch.distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo",
        f"file://{meeting_file}",
        rank=context.get_world_rank(),
        world_size=context.get_world_size(),
    )


def _file_of(checkpoint: ray.train.Checkpoint, name: str) -> bytes:
    with checkpoint.as_directory() as folder:
        return Path(folder, name).read_bytes()


def _trainer(work: Assignment, device: torch.device) -> Trainer:
    torch.manual_seed(work.seed)
    network = new_network(work.kind, work.schedule.recipe.dropout)
    if work.start:
        network.load_state_dict(load_model(work.start).network.state_dict())
    trainer = Trainer(work.task, Model(work.kind, network), not work.start, work.schedule, device)
    if checkpoint := ray.train.get_checkpoint():
        trainer.restore(_file_of(checkpoint, _STATE_FILE))
    torch.manual_seed(hash((work.seed, trainer.step, ray.train.get_context().get_world_rank())))
    return trainer


def _tables() -> Iterable[pa.Table]:
    examples = ray.train.get_dataset_shard("train")
    return examples.iter_batches(batch_size=_GAMES_IN_MEMORY, batch_format="pyarrow")


def _synchronised(objective: torch.nn.Module) -> torch.nn.Module:
    if ray.train.get_context().get_world_size() == 1:
        return objective
    # Every worker starts from the same weights, and gloo cannot send the book's small integers.
    return DistributedDataParallel(objective, init_sync=False, broadcast_buffers=False)


def _report(trainer: Trainer, files: dict[str, bytes]) -> None:
    """Every worker must report at the same steps. Any files become a checkpoint."""
    metrics = {"step": trainer.step, "validation_error": next(reversed(trainer.round_errors), None)}
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).write_bytes(data)
        ray.train.report(metrics, ray.train.Checkpoint.from_directory(folder) if files else None)


def _train_on_worker(config: dict[str, Assignment]) -> None:
    work, context, device = config["work"], ray.train.get_context(), ray.train.torch.get_device()
    if work.meeting_file and context.get_world_size() > 1:
        _meet_on_loopback(work.meeting_file, device)
    trainer, saves = _trainer(work, device), context.get_world_rank() == 0
    _report(trainer, {})
    for ends_round in trainer.learn(_tables, work.validation, _synchronised):
        if ends_round or trainer.step % _STEPS_BETWEEN_REPORTS == 0:
            _report(trainer, {_STATE_FILE: trainer.checkpoint()} if saves and ends_round else {})
    files = {}
    if saves:
        model = trainer.finished(work.validation, work.provenance)
        files = {_STATE_FILE: trainer.checkpoint(), _MODEL_FILE: model}
    _report(trainer, files)


class _ForwardReports(ray.train.UserCallback):
    """Ray Train calls this in its controller, which is not the process that has the terminal."""

    def __init__(self, reports: Queue) -> None:
        self._reports = reports

    def after_report(
        self, run_context: Any, metrics: list[dict[str, Any]], checkpoint: Any
    ) -> None:
        self._reports.put(metrics[0])


def _next_report(reports: Queue, result: Future[Any]) -> dict[str, Any] | None:
    """Wait for a report, or return None once training has ended."""
    while not (result.done() and reports.empty()):
        with contextlib.suppress(Empty):
            return reports.get(timeout=0.2)
    return None


def _show_progress(reports: Queue, result: Future[Any], steps: int) -> None:
    if not (first := _next_report(reports, result)):
        return
    if first["step"]:
        logger.warning("Resuming at step %d.", first["step"])
    with progress("steps", first["step"]) as show:
        while report := _next_report(reports, result):
            error = report["validation_error"]
            show(report["step"], steps, "" if error is None else f", validation error {error:.1f}")


def _run_config(folder: Location, reports: Queue) -> ray.train.RunConfig:
    """A run with the same folder goes on from its latest checkpoint."""
    system, path = folder.parent.resolved()
    return ray.train.RunConfig(
        name=folder.name,
        storage_path=path,
        storage_filesystem=None
        if folder.is_local
        else pyarrow.fs.PyFileSystem(pyarrow.fs.FSSpecHandler(system)),
        checkpoint_config=ray.train.CheckpointConfig(num_to_keep=1),
        callbacks=[_ForwardReports(reports)],  # type: ignore[list-item]  # Ray has two RunConfigs
    )


def run_workers(work: Assignment, examples: Dataset, workers: Workers, folder: Location) -> bytes:
    """Train, with checkpoints in `folder`, and return the model's file."""
    take_over_logs()
    reports, result = Queue(actor_options={"num_cpus": 0}), Future[ray.train.Result]()
    kind = DataParallelTrainer if work.meeting_file else ray.train.torch.TorchTrainer
    trainer = kind(
        _train_on_worker,
        train_loop_config={"work": work},
        scaling_config=ray.train.ScalingConfig(
            num_workers=workers.size,
            use_gpu=bool(workers.gpus),
            resources_per_worker={"CPU": workers.cpus},
        ),
        run_config=_run_config(folder, reports),
        datasets={"train": examples},
    )

    def fit() -> None:
        try:
            result.set_result(trainer.fit())
        except BaseException as error:
            result.set_exception(error)

    # In the main thread, Ray Train would take Ctrl-C over, train on for seconds, and exit with 0.
    with environment(_QUICK_REPORTS):
        threading.Thread(target=fit, daemon=True).start()
        _show_progress(reports, result, work.schedule.steps)
    checkpoint = result.result().checkpoint
    assert checkpoint
    return _file_of(checkpoint, _MODEL_FILE)
