"""Sharing a Ray cluster's GPUs among the workers that rate on its CPUs.

Each GPU has one actor, which runs a network and nothing else. A worker prepares the inputs, and
sends them there if the actor has room. Otherwise it runs the network itself, so it never waits.
"""

import contextlib
import logging
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from plyscore.jobs.compiling import compile_once
from plyscore.jobs.errors import CallError
from plyscore.jobs.execution.devices import usable_gpu
from plyscore.jobs.execution.layout import NO_GPU, Machine
from plyscore.jobs.execution.pipeline import Compute, StartCompute

logger = logging.getLogger(__name__)

_PLACES = 3  # one batch runs while others are on their way
_SECONDS_OF_A_PLACE = 30  # a worker may die before it uses its place
_SECONDS_TO_ANSWER, _SECONDS_TO_PROBE = 1, 120
_FIRST_REST = 4  # batches, after the GPU has let a worker down; each later rest is twice as long


class _GpuActor:
    def __init__(self, find_gpu: Callable[[], str | None]) -> None:
        compile_once()
        self._device, self._places = find_gpu(), deque[float]()
        self._compute: Compute | None = None
        self._turn = threading.Lock()

    def is_usable(self) -> bool:
        return self._device is not None

    def take_place(self) -> bool:
        now = time.monotonic()
        if has_room := len(self._places) < _PLACES or now > self._places[0] + _SECONDS_OF_A_PLACE:
            self._places = deque([*self._places, now], _PLACES)
        return has_room

    def compute(self, start: list[Any], inputs: object) -> object:
        """`start` is a reference in a list, so that Ray sends its weights only on request."""
        assert self._device
        with self._turn:
            try:
                self._compute = self._compute or ray.get(start[0])(self._device)
                return self._compute(inputs)
            finally:
                with contextlib.suppress(IndexError):
                    self._places.popleft()


class _Gpu(NamedTuple):
    actor: Any
    machine: str


class _Offloading:
    """One worker's network, which runs on a GPU whenever that is quicker or is required."""

    def __init__(self, start: StartCompute, actor: Any, is_required: bool) -> None:
        self._own, self._start = start("cpu"), [ray.put(start)]
        self._actor, self._is_required = actor, is_required
        self._is_usable = actor.is_usable.remote()
        self._own_pace, self._rest = 0.0, 1  # the first batch shows the worker's own pace
        self._next_rest = _FIRST_REST

    def _has_place(self) -> bool:
        if self._rest > 0 or not ray.wait([self._is_usable], timeout=0)[0]:
            return False
        if not ray.get(self._is_usable):
            return False
        return ray.get(self._actor.take_place.remote(), timeout=_SECONDS_TO_ANSWER)

    def _on_the_gpu(self, inputs: Any, seconds: float | None = None) -> object:
        return ray.get(self._actor.compute.remote(self._start, inputs), timeout=seconds)

    def __call__(self, inputs: Any) -> object:
        if self._is_required and ray.get(self._is_usable):
            return self._on_the_gpu(inputs)
        try:
            if self._has_place():
                return self._on_the_gpu(inputs, self._own_pace * len(inputs))
        except RayError as error:  # it is late, lost or out of memory
            logger.info("The GPU is left alone for a while: %r", error)
            self._rest, self._next_rest = self._next_rest, 2 * self._next_rest
        start, outputs = time.perf_counter(), self._own(inputs)
        self._own_pace, self._rest = (time.perf_counter() - start) / len(inputs), self._rest - 1
        return outputs


class SharedGpus(NamedTuple):
    """A Placement that gives each worker one GPU to ask, on its own machine if there is one."""

    gpus: list[_Gpu]
    is_required: bool

    def __call__(self, start: StartCompute) -> Compute:
        here = ray.get_runtime_context().get_node_id()
        gpu = random.choice([gpu for gpu in self.gpus if gpu.machine == here] or self.gpus)
        return _Offloading(start, gpu.actor, self.is_required)


def _start_actor(machine: str, is_required: bool) -> _Gpu:
    """A required GPU may be replaced. Any other must not make an autoscaler buy one."""
    tries = -1 if is_required else 0
    actor = ray.remote(_GpuActor).options(
        num_cpus=0,
        num_gpus=1,
        max_concurrency=_PLACES + 1,
        max_restarts=tries,
        max_task_retries=tries,
        scheduling_strategy=NodeAffinitySchedulingStrategy(machine, soft=is_required)
        if machine
        else None,
    )
    return _Gpu(actor.remote(usable_gpu), machine)


@contextlib.contextmanager
def shared_gpus(machines: Sequence[str], is_required: bool) -> Iterator[SharedGpus]:
    """Hold a GPU on each of these machines. An empty id stands for one that is yet to join."""
    gpus = [_start_actor(machine, is_required) for machine in machines]
    warned = threading.Lock()

    def warn_if_unusable(answer: Any) -> None:
        if not answer.exception() and not answer.result() and warned.acquire(blocking=False):
            logger.warning("Ray counts a GPU that torch cannot use, so CPUs do its work.")

    for gpu in gpus:
        gpu.actor.is_usable.remote().future().add_done_callback(warn_if_unusable)
    try:
        yield SharedGpus(gpus, is_required)
    finally:
        for gpu in gpus:
            ray.kill(gpu.actor)


def settled_device(machines: Sequence[Machine], device: str) -> str:
    """Return "cpu" in place of "auto" unless torch can use all the GPUs that Ray counts."""
    if device == "cpu":
        return device
    probe = ray.remote(num_cpus=0, num_gpus=0.01)(lambda: usable_gpu())
    answers = [
        probe.options(label_selector={"ray.io/node-id": machine.id}).remote()
        for machine in machines
        if machine.gpus
    ]
    ready, busy = ray.wait(answers, num_returns=len(answers), timeout=_SECONDS_TO_PROBE)
    for answer in busy:
        ray.cancel(answer)
    are_usable = all(ray.get(ready))
    if device == "cuda" and not are_usable:
        raise CallError(NO_GPU)
    return device if device == "cuda" or (are_usable and not busy) else "cpu"
