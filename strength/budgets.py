"""The engine settings. Budgets are in nodes, never in time, so that results repeat."""

from typing import NamedTuple

OFF, EMBEDDED = "off", "embedded"
LEAST_NODES, MOST_NODES = 100, 10**9


class Budget(NamedTuple):
    nodes: int  # for each position
    lines: int = 1


BUDGETS = {"standard": Budget(5_000), "quick": Budget(1_000), "deep": Budget(200_000, lines=3)}
ENGINE_SETTINGS = (*BUDGETS, EMBEDDED, OFF)


def budget_of(setting: str, nodes: int | None = None) -> Budget | None:
    """The budget of a setting that runs Stockfish, and None for the others."""
    budget = BUDGETS.get(setting)
    return budget._replace(nodes=nodes) if budget and nodes else budget
