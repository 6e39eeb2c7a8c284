"""The engine settings. Budgets are in nodes, never in time, so that results repeat."""

from typing import NamedTuple

OFF = "off"
EMBEDDED = "embedded"

LEAST_NODES = 100
MOST_NODES = 10**9
# With fewer nodes, a search often misses the simplest reply, and every move looks bad.
_LEAST_NODES_WHILE_UNDECIDED = 450

# A lead is the absolute value of a score, in centipawns. From this lead on, a game is decided.
DECIDED_LEAD = 750
# Each pair is a lead and the share of the budget for positions below it. The share peaks again
# near 600, where the score decides whether a move is eligible.
_SHARE_BY_LEAD = ((80, 0.85), (200, 1.0), (350, 1.15), (480, 0.6), (750, 1.15), (1200, 0.25))
_LEAST_SHARE = 0.1


def _share_of_budget(lead: float) -> float:
    for limit, share in _SHARE_BY_LEAD:
        if lead < limit:
            return share
    return _LEAST_SHARE


class Budget(NamedTuple):
    """How much Stockfish searches in each position."""

    nodes: int  # for a usual position
    lines: int = 1

    def nodes_for(self, lead: float, is_forced: bool = False) -> int:
        """Return the nodes for one position. A decided or forced position gets few."""
        share = _LEAST_SHARE if is_forced else _share_of_budget(lead)
        nodes = round(self.nodes * share)
        if is_forced or lead >= DECIDED_LEAD:
            return max(nodes, LEAST_NODES)
        return max(nodes, _LEAST_NODES_WHILE_UNDECIDED * self.lines)


BUDGETS = {"standard": Budget(2_400), "quick": Budget(400), "deep": Budget(15_000, lines=3)}
ENGINE_SETTINGS = (*BUDGETS, EMBEDDED, OFF)


def budget_of(setting: str, nodes: int | None = None) -> Budget | None:
    """Return the budget of a setting that runs Stockfish, or None for any other.

    If `nodes` is given, it replaces the setting's own number.
    """
    budget = BUDGETS.get(setting)
    if budget and nodes:
        return budget._replace(nodes=nodes)
    return budget
