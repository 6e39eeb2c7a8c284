"""Compile functions with numba. A compiled function is called a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

from plyscore.games.faults import NoCacheError

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    # This turns off reference counting. It is private to numba, so pyproject.toml bounds numba's
    # version.
    "_nrt": False,
    # A division by zero does not raise, so no division needs a test before it.
    "error_model": "numpy",
    # No C code calls a kernel, and an entry point for it would take time to compile.
    "no_cfunc_wrapper": True,
}


def kernel(function: Function, **options: Any) -> Function:
    """Compile `function`, and cache the result on this machine.

    A kernel cannot allocate, so its caller passes every buffer. That lets it run without numba's
    reference counting, which costs more than a small function's work.
    """
    compile_function = numba.njit(**_OPTIONS, **options)
    try:
        return cast(Function, compile_function(function))
    except RuntimeError as error:
        raise NoCacheError(
            "neither the installation nor HOME can be written: set NUMBA_CACHE_DIR to a folder "
            "for compiled code"
        ) from error


def inline_kernel(function: Function) -> Function:
    """Compile a small kernel that is inlined into the kernels that call it."""
    return kernel(function, forceinline=True)


def float_kernel(function: Function) -> Function:
    """Compile an inlined kernel whose floating-point arithmetic may be reordered for speed."""
    return kernel(function, fastmath=True, forceinline=True)
