"""Settings of a whole process: its environment, its garbage collector and how it is stopped."""

import contextlib
import gc
import os
import signal
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

STOPPED_STATUS = 130
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SECONDS_TO_STOP = 15
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def collect_rarely() -> None:
    """At its usual rate, Python's garbage collector takes a fifth of the time of imports."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


@contextlib.contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for a while."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def kill_all(processes: Iterable["psutil.Process"]) -> None:
    import psutil

    processes = list(processes)
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(processes, timeout=0.3)


def stop_on_signals() -> None:
    """Make SIGTERM act as Ctrl-C does, and make both final.

    A library can swallow KeyboardInterrupt or hang on its way out, as Ray can while it starts. So
    a thread hears the signal too, and ends the process if that has not stopped soon after.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Python writes the number of each signal to this pipe, whatever the main thread is doing.
    reading_end, writing_end = os.pipe()
    os.set_blocking(writing_end, False)
    signal.set_wakeup_fd(writing_end)

    def enforce() -> None:
        while os.read(reading_end, 1)[0] not in _STOP_SIGNALS:
            pass
        time.sleep(_SECONDS_TO_STOP)
        import psutil

        kill_all(psutil.Process().children(recursive=True))
        os._exit(STOPPED_STATUS)

    threading.Thread(target=enforce, daemon=True).start()


@contextlib.contextmanager
def signals_ignored() -> Iterator[None]:
    """Let a clean-up finish, even if the user presses Ctrl-C again."""
    handlers = {number: signal.signal(number, lambda *_: None) for number in _STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
