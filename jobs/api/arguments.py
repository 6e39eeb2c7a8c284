"""The types of the functions' arguments, and messages that speak of them as Python does."""

import functools
import inspect
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from os import PathLike
from typing import Any, Literal, ParamSpec, TypeVar, get_args

from plyscore.jobs.errors import CallError, JobError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

Path = str | PathLike[str]  # or a URL
Paths = Path | Iterable[Path]
Player = str | int  # a name or a FIDE id
Day = date | str  # such as "2024-01-31"
Engine = Literal["standard", "quick", "deep", "embedded", "off"]
Device = Literal["auto", "cpu", "cuda"]
Pool = Literal["lichess", "chesscom", "fide"]
Method = Literal["default", "pawnbook", "reference"]
TimeClass = Literal["ultrabullet", "bullet", "blitz", "rapid", "classical", "correspondence"]

_CHOICES = "|".join([*get_args(Engine), *get_args(Device), *get_args(Method)])
# An option as the command line spells it, perhaps in quotes, and perhaps with its value.
_OPTION = re.compile(
    r"(?<!\S)'?--(?P<name>[a-z-]+)'?"
    rf"(?: (?:(?P<number>\d+(?:\.\d+)?)|(?P<choice>{_CHOICES}))(?=[,.]?(?:\s|$)))?"
)


def as_list(given: object, name: str) -> list[Any]:
    """Return the values of an argument that takes one or several.

    An empty list is refused, or a filter that came out empty by mistake would choose everything.
    """
    if given is None:
        return []
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        return [given]
    values = list(given)
    if not values:
        raise CallError(f"`{name}` is empty. Give at least one value")
    return values


def in_python_terms(message: str, arguments: Mapping[str, object]) -> str:
    """Reword "--deep 0" as "deep=0", and so on, for the options that are among these arguments."""

    def reworded(option: re.Match[str]) -> str:
        name = option["name"].replace("-", "_")
        if name not in arguments:
            return option[0]
        if option["number"]:
            return f"{name}={option['number']}"
        if option["choice"]:
            return f'{name}="{option["choice"]}"'
        if isinstance(arguments[name], bool):
            return f"{name}=True"
        return f"`{name}`"

    return _OPTION.sub(reworded, message)


def public(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Make a function's errors name its own parameters, and list them after a wrong name."""
    parameters = dict(inspect.signature(function).parameters)
    parameters.pop("self", None)
    defaults = {name: parameter.default for name, parameter in parameters.items()}

    @functools.wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        for name in keywords:
            if name not in parameters:
                raise TypeError(
                    f"{function.__name__}() got an unexpected keyword argument {name!r}. "
                    f"It takes {', '.join(parameters)}"
                )
        try:
            return function(*arguments, **keywords)
        except JobError as error:
            error.args = (in_python_terms(str(error), defaults),)
            raise

    return call


def warn_caller(message: str, category: type[Warning]) -> None:
    """Give a warning that points at the line from which the user called plyscore."""
    level = 1
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("plyscore."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)
