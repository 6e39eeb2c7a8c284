"""Each worker of the tests' cluster imports this first."""

import sys
from pathlib import Path

import ray

from plyscore.jobs.execution import devices
from plyscore.jobs.execution.process import collect_rarely

collect_rarely()


def _pretend_gpu():
    """A CPU stands in for a GPU that Ray has given to this worker. Each use leaves a note."""
    if not ray.get_gpu_ids() or (Path.home() / "gpus-are-unusable").exists():
        return None
    (Path.home() / f"gpu-used-on-{ray.get_runtime_context().get_node_id()}").touch()
    return "cpu"


def _refuse_work_on_a_spared_head():
    """Whatever reads, rates or publishes for `score` imports one of these, and would now fail."""
    if (Path.home() / f"spared-{ray.get_runtime_context().get_node_id()}").exists():
        sys.modules["plyscore.jobs.scored.publishing"] = None
        sys.modules["plyscore.jobs.scored.checkpoints"] = None


def _notice_new_nodes_at_once():
    """Ray Data looks for them every 20 seconds, and has no setting for that."""
    from ray.data._internal.cluster_autoscaler import default_autoscaling_coordinator

    default_autoscaling_coordinator._AutoscalingCoordinatorActor.TICK_INTERVAL_S = 1


devices.usable_gpu = _pretend_gpu
_refuse_work_on_a_spared_head()
_notice_new_nodes_at_once()
