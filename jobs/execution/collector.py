"""Python's garbage collector, which at its usual rate takes a fifth of the time of imports."""

import gc

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def collect_rarely() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
