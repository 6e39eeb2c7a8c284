"""The base of everything that a strength-model.json holds."""

from pydantic import BaseModel


class Stored(BaseModel, frozen=True, allow_inf_nan=False):
    """Checked when it is read, so that a damaged file gives an error and never a rating."""


def short(value: float) -> float:
    return float(f"{value:.6g}")
