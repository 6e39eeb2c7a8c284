"""Starting the workers through Ray Train, and showing their progress."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

import pyarrow.fs
import ray.train
import ray.train.torch
from ray.data import Dataset
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from ray.util.queue import Empty, Queue

from plyscore.jobs.commands.train.worker import Assignment, model_in, train_on_worker
from plyscore.jobs.execution.layout import Machines, Workers
from plyscore.jobs.execution.process import environment
from plyscore.jobs.execution.ray_output import take_over_logs
from plyscore.jobs.execution.ray_session import STALL_MINUTES
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.views.terminal import progress

logger = logging.getLogger(__name__)

# A worker waits until its last report has been collected, by default for up to two seconds.
_QUICK_REPORTS = {"RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2"}
# Ray Train waits a minute for machines in each try, and by default tries for ever.
_TRIES_TO_GET_WORKERS = STALL_MINUTES
_NO_TIMEOUT = -1


class _ForwardReports(ray.train.UserCallback):
    """Ray Train calls this in its controller, which is not the process that has the terminal."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue

    def after_report(
        self, run_context: Any, metrics: list[dict[str, Any]], checkpoint: Any
    ) -> None:
        self._queue.put(metrics[0])


def _reports(queue: Queue, result: Future[Any]) -> Iterator[dict[str, Any]]:
    """Yield the first worker's reports until training has ended."""
    while not (result.done() and queue.empty()):
        with contextlib.suppress(Empty):
            yield queue.get(timeout=0.2)


def _show_progress(reports: Iterator[dict[str, Any]], steps: int) -> None:
    first = next(reports, None)
    if not first:
        return
    if first["step"]:
        logger.warning("Resuming at step %d.", first["step"])
    with progress("steps", first["step"]) as show:
        for report in reports:
            error = report["validation_error"]
            show(report["step"], steps, "" if error is None else f", validation error {error:.1f}")


def _run_config(folder: Location, queue: Queue) -> ray.train.RunConfig:
    """A run with the same folder goes on from its latest checkpoint."""
    system, path = folder.parent.resolved()
    remote_system = pyarrow.fs.PyFileSystem(pyarrow.fs.FSSpecHandler(system))
    # The type checker sees the older of Ray's two versions of these classes.
    failures = ray.train.FailureConfig(controller_failure_limit=_TRIES_TO_GET_WORKERS)  # type: ignore[call-arg]
    return ray.train.RunConfig(
        name=folder.name,
        storage_path=path,
        storage_filesystem=None if folder.is_local else remote_system,
        checkpoint_config=ray.train.CheckpointConfig(num_to_keep=1),
        failure_config=failures,
        callbacks=[_ForwardReports(queue)],  # type: ignore[list-item]
    )


def _in_a_thread(fit: Callable[[], ray.train.Result]) -> Future[ray.train.Result]:
    """In the main thread, Ray Train would catch Ctrl-C, train on for seconds, and exit with 0."""
    result = Future[ray.train.Result]()

    def run() -> None:
        try:
            result.set_result(fit())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result


def run_workers(
    work: Assignment, examples: Dataset, workers: Workers, machines: Machines, folder: Location
) -> bytes:
    """Train, with checkpoints in `folder`, and return the model's file."""
    take_over_logs()
    # Reading stands still while the workers train, which Ray Data would take for a stall.
    examples.context.execution_no_progress_timeout_s = _NO_TIMEOUT
    queue = Queue(actor_options={"num_cpus": 0})
    # Workers that meet by themselves do without the process group that TorchTrainer sets up.
    trainer_class = DataParallelTrainer if work.meeting_file else ray.train.torch.TorchTrainer
    trainer = trainer_class(
        train_on_worker,
        train_loop_config={"work": work},
        scaling_config=ray.train.ScalingConfig(  # type: ignore[call-arg]
            num_workers=workers.size,
            use_gpu=bool(workers.gpus),
            resources_per_worker={"CPU": workers.cpus},
            label_selector=machines.label_selector or None,
        ),
        run_config=_run_config(folder, queue),
        datasets={"train": examples},
    )
    with environment(_QUICK_REPORTS):
        result = _in_a_thread(trainer.fit)
        _show_progress(_reports(queue, result), work.schedule.steps)
    checkpoint = result.result().checkpoint
    assert checkpoint
    return model_in(checkpoint)
