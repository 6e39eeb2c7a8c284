"""Checking the GPUs that Ray counts, which include Apple's and cards too old for this torch."""

import logging

import ray

from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.devices import NO_GPU, WORKERS_PER_GPU, Work, gpus_to_take, usable_gpu
from plyscore.jobs.execution.layout import Machines

logger = logging.getLogger(__name__)

# Another job may have taken the GPU since it was counted as free.
_SECONDS_TO_ANSWER = 120


@ray.remote(num_cpus=0, num_gpus=1 / WORKERS_PER_GPU)
def _is_usable() -> bool:
    return usable_gpu() is not None


def settled_device(machines: Machines, device: str) -> str:
    """Return `device`, but "cpu" in place of "auto" unless a free GPU runs a tiny kernel."""
    if_untested = "cuda" if device == "cuda" else "cpu"
    if device == "cpu" or not machines.free_gpus:
        return if_untested
    answer = _is_usable.options(label_selector=machines.label_selector).remote()
    try:
        if ray.get(answer, timeout=_SECONDS_TO_ANSWER):
            return device
    except ray.exceptions.GetTimeoutError:
        ray.cancel(answer)
        return if_untested
    if device == "cuda":
        raise CallError(NO_GPU)
    logger.warning("Ray counts a GPU that torch cannot use, so CPUs do its work.")
    return "cpu"


def gpus_on_ray(work: Work, machines: Machines, device: str) -> int:
    """Return how many GPUs a job takes. None is touched unless the rule wants one."""
    wanted = gpus_to_take(work, machines.offer(device))
    if wanted and settled_device(machines, device) != "cpu":
        return wanted
    return 0
