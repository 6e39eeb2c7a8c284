"""The one rule that decides whether a job's network runs on CPUs or on GPUs."""

from functools import cache
from typing import NamedTuple

from plyscore.jobs.errors import CallError
from plyscore.ratingnet.costs import Cost

NO_GPU = "--device cuda needs a GPU that this torch can use, and there is none. Use --device cpu"
RULES = {
    "auto": "takes the fewest free GPUs that bring the time within a tenth of the shortest",
    "cpu": "takes no GPU",
    "cuda": "takes at least one GPU, and more where they shorten the time by over a tenth",
}
# While one worker's batch is on the GPU, the others prepare theirs.
WORKERS_PER_GPU = 4
_TOLERANCE = 1.1
_SECONDS_TO_START_GPUS = 10
_SECONDS_TO_READ_A_GAME = 0.00007


class Work(NamedTuple):
    """What the rule knows of a job."""

    games: int
    engine_seconds: float  # for each game
    network: Cost


class Offer(NamedTuple):
    """What the rule may choose from."""

    device: str  # the value of --device
    cpus: int
    free_gpus: int


def _expected_seconds(work: Work, cpus: int, gpus: int) -> float:
    """Estimate a job's time. Either all the CPUs set the pace, or the GPUs' few workers do."""
    other_seconds = work.games * (_SECONDS_TO_READ_A_GAME + work.engine_seconds)
    network_seconds = work.games * work.network.seconds
    if not gpus:
        return (other_seconds + network_seconds) / cpus
    network_seconds /= work.network.gpu_speedup
    limit_of_cpus = (other_seconds + network_seconds) / cpus
    limit_of_gpus = network_seconds / (gpus * WORKERS_PER_GPU)
    return _SECONDS_TO_START_GPUS + max(limit_of_cpus, limit_of_gpus)


def gpus_to_take(work: Work, offer: Offer) -> int:
    """Return the fewest GPUs with which the job takes little longer than it has to."""
    if offer.device == "cpu":
        return 0
    least = 1 if offer.device == "cuda" else 0
    counts = range(least, max(offer.free_gpus, least) + 1)
    seconds = {count: _expected_seconds(work, offer.cpus, count) for count in counts}
    acceptable = _TOLERANCE * min(seconds.values())
    return min(count for count in counts if seconds[count] <= acceptable)


@cache
def usable_gpu() -> str | None:
    """Return torch's name for this process's GPU, if torch can use it."""
    from plyscore.ratingnet.hardware import runs_kernels  # torch is slow to import

    return "cuda" if runs_kernels("cuda") else None


def torch_device(device: str) -> str:
    """Return torch's device for a value of --device, in a process that may use a GPU."""
    gpu = None if device == "cpu" else usable_gpu()
    if device == "cuda" and not gpu:
        raise CallError(NO_GPU)
    return gpu or "cpu"
