"""The engine settings. Budgets are in nodes, never in time, so that results repeat."""

from typing import NamedTuple

OFF, EMBEDDED = "off", "embedded"
LEAST_NODES, MOST_NODES = 100, 10**9
# With fewer nodes, a search often misses the simplest reply, and every move looks bad.
_LEAST_WHILE_UNDECIDED = 450
# Each pair is a lead in centipawns and the share of the budget for positions below it. The share
# peaks again near 600, where the score decides whether a move is eligible.
_SHARE_BY_LEAD = ((80, 0.85), (200, 1.0), (350, 1.15), (480, 0.6), (750, 1.15), (1200, 0.25))
_LEAST_SHARE, DECIDED_LEAD = 0.1, 750


class Budget(NamedTuple):
    """How much Stockfish searches in each position."""

    nodes: int  # for a usual position
    lines: int = 1

    def nodes_for(self, lead: float, is_forced: bool = False) -> int:
        """Return the nodes for one position. A decided or forced position gets few."""
        share = next((share for most, share in _SHARE_BY_LEAD if lead < most), _LEAST_SHARE)
        if is_forced or lead >= DECIDED_LEAD:
            return max(round(self.nodes * (_LEAST_SHARE if is_forced else share)), LEAST_NODES)
        return max(round(self.nodes * share), _LEAST_WHILE_UNDECIDED * self.lines)


BUDGETS = {"standard": Budget(2_400), "quick": Budget(400), "deep": Budget(15_000, lines=3)}
ENGINE_SETTINGS = (*BUDGETS, EMBEDDED, OFF)


def budget_of(setting: str, nodes: int | None = None) -> Budget | None:
    """Return the budget of a setting that runs Stockfish, or None for any other."""
    budget = BUDGETS.get(setting)
    return budget._replace(nodes=nodes) if budget and nodes else budget
