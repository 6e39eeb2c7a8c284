"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

from plyscore.games.faults import NoCacheError

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **options: Any) -> Function:
    """Compile `function`, once per machine. It cannot allocate: callers pass every buffer.

    That turns off numba's reference counting, which costs more than a small function's work.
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
    """A small kernel for other kernels to call, which costs them no call."""
    return kernel(function, forceinline=True)


def float_kernel(function: Function) -> Function:
    """A kernel whose floating-point arithmetic may be reordered, and so vectorised."""
    return kernel(function, fastmath=True, forceinline=True)
