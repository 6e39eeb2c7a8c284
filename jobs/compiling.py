"""Making sure that the compiled kernels are those of the installed source.

numba notices a change to a kernel's own file, but not to a constant or a kernel that it imports.
So a stamp beside numba's cache records the source that the whole cache was compiled from.
"""

import hashlib
import logging
import subprocess
import sys
from functools import cache
from importlib import import_module
from pathlib import Path

import numba
from filelock import FileLock
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name
from numba.core.caching import FunctionCache
from numba.extending import is_jitted

from plyscore.games.jit import kernel
from plyscore.jobs.errors import JobError

logger = logging.getLogger(__name__)

# No kernel can import from `jobs`, so these are all the source that compiled code depends on.
_PACKAGES = ("plyscore.games", "plyscore.ratingnet", "plyscore.strength")
_COMPILE = "import plyscore.jobs.warm_up as warm_up; warm_up.compile_now()"


def _source_files() -> dict[str, Path]:
    """Return every source file of the packages that hold kernels, by its module's name."""
    roots = {package: Path(import_module(package).__path__[0]) for package in _PACKAGES}
    return {
        ".".join([package, *file.relative_to(root).with_suffix("").parts]): file
        for package, root in roots.items()
        for file in sorted(root.rglob("*.py"))
    }


def cache_folder() -> Path:
    """Return the folder that numba found it can write to: the installation's, or the user's."""
    return Path(FunctionCache(kernel).cache_path)


def stamp_file() -> Path:
    """Return the stamp's path. Its stem stands for the source, and its suffix for the machine."""
    source = hashlib.sha256()
    for name, file in _source_files().items():
        source.update(name.encode() + file.read_bytes())
    processor = get_host_cpu_name(), get_host_cpu_features().flatten()
    machine = hashlib.sha256(ascii([numba.__version__, sys.version, processor]).encode())
    name = f"compiled-{source.hexdigest()[:16]}.{machine.hexdigest()[:16]}"
    return cache_folder() / name


def discard_stale_code(stamp: Path) -> None:
    """Empty numba's cache, unless some machine has compiled this same source into it."""
    stamps = list(stamp.parent.glob("compiled-*"))
    if any(other.stem == stamp.stem for other in stamps):
        return
    for other in stamps:
        other.unlink()
    for name in _source_files():
        module = import_module(name.removesuffix(".__init__"))
        for function in filter(is_jitted, vars(module).values()):
            FunctionCache(function.py_func).flush()


@cache
def compile_once() -> None:
    """Compile the kernels if need be. Call this before running any of them.

    One process of a machine does the work, and the others wait for it.
    """
    stamp = stamp_file()
    if stamp.exists():
        return
    with FileLock(stamp.with_name("compiling.lock")):
        if not stamp.exists():
            logger.warning("Compiling, once for this installation. It takes about a minute.")
            if subprocess.run([sys.executable, "-P", "-c", _COMPILE]).returncode:
                raise JobError(f"compiling into {stamp.parent} failed")
