"""Running `score` in this process as a cluster would: shards out of order, twice, or stopped."""

import itertools
import random
import shutil
from functools import cache

from plyscore.jobs.execution.pipeline import StartedStages
from plyscore.jobs.scoring import stages
from plyscore.jobs.storage.locations import Location
from tests.support import in_process

BAD_GAME = "1. e4 e5 2. Ke3 1-0\n\n"


class Stopped(BaseException):
    pass


def shuffle_shards(monkeypatch):
    """Return the list that will hold the place of each shard that is scored."""
    places, start_network = [], stages.start_network

    def run(_executor, pipeline, sources, _workload=None, device="cpu"):
        shards = [shard for source in sources for shard in pipeline.read(source) if shard]
        started = StartedStages(pipeline.stages)
        if not (shards and hasattr(shards[0].label, "place")):
            yield from map(pipeline.finish, map(started, shards))
            return
        random.Random(len(places)).shuffle(shards)
        for shard in shards:
            receipt = pipeline.finish(started(shard))
            places.append(receipt.place)
            yield from [receipt, receipt]

    networks = {}
    monkeypatch.setattr("plyscore.jobs.execution.in_process.InProcessExecutor.run", run)
    monkeypatch.setattr("plyscore.jobs.commands.score.shards.ShardSizes.next", lambda *_: 5)
    monkeypatch.setattr("plyscore.jobs.scored.publishing.FILE_GAMES", 10)
    monkeypatch.setattr("plyscore.jobs.inputs.splits._MOST_SMALL_FILES", 1)
    monkeypatch.setattr("os.fsync", lambda _: None)
    monkeypatch.setattr(
        stages,
        "start_network",
        lambda model, placement: networks.setdefault(
            model.file.name, cache(lambda: start_network(model, placement))
        )(),
    )
    return places


def every_stop(monkeypatch, folder, *command, start_from=None):
    """Yield an OUT for each write or removal that the command can be stopped before."""
    left = [-1]

    def stopping(method):
        def wrapper(location, *arguments, **options):
            if "/lease/" not in location.url:
                if left[0] == 0:
                    raise Stopped
                left[0] -= left[0] > 0
            return method(location, *arguments, **options)

        return wrapper

    for name in ("write", "remove"):
        monkeypatch.setattr(Location, name, stopping(getattr(Location, name)))
    for steps in itertools.count():
        out = folder / f"stopped-{steps}"
        if start_from:
            shutil.copytree(start_from, out)
        left[0] = steps
        try:
            in_process(*command, "--out", out)
            return
        except Stopped:
            pass
        finally:
            left[0] = -1
        yield steps, out


def stamps(out):
    return {file: file.stat().st_mtime_ns for file in out.glob("games/*")}
