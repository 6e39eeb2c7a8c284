"""Timing whole programs, start-up included."""

import contextlib
import subprocess
import sys
import time

import psutil

from tests.support import PLYSCORE


def seconds(*command, statuses=(0,)):
    start = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode in statuses, done.stderr
    return time.perf_counter() - start


def plyscore_seconds(*arguments, **options):
    return seconds(PLYSCORE, *arguments, **options)


def python_seconds(program, *arguments, **options):
    return seconds(sys.executable, "-c", program, *arguments, **options)


def seconds_and_memory(*command):
    """The peak memory is that of all the command's processes."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as job:
        while job.poll() is None:
            with contextlib.suppress(psutil.Error):
                processes = [job, *job.children(recursive=True)]
                peak = max(peak, sum(process.memory_full_info().pss for process in processes))
            with contextlib.suppress(psutil.TimeoutExpired):
                assert job.wait(2) == 0
    assert job.returncode == 0
    return time.perf_counter() - start, peak
