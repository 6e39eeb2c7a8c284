"""Compile functions with numba. A compiled function is called a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

from plyscore.games.faults import NoCacheError

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **options: Any) -> Function:
    """Compile `function`, and cache the result on this machine.

    A kernel cannot allocate, so its caller passes every buffer. That lets it run without numba's
    reference counting, which costs more than a small function's work.
    """
    options |= {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **options)(function))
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
