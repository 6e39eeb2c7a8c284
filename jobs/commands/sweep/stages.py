"""The loop of a sweep: choose who goes on, search their games more deeply, and judge them again."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import floats, with_columns
from plyscore.games.jit import Array
from plyscore.jobs.commands.sweep.inheritance import Inheritance
from plyscore.jobs.commands.sweep.screening import Screening
from plyscore.jobs.commands.sweep.searching import Searcher
from plyscore.jobs.commands.sweep.words import core_time
from plyscore.jobs.storage.fingerprints import digest
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import ipc_bytes, ipc_table
from plyscore.jobs.views.phrases import counted
from plyscore.jobs.views.terminal import emit, warn
from plyscore.strength.careers import Careers
from plyscore.strength.fairplay import choosing
from plyscore.strength.fairplay.choosing import (
    GAMES_IN_A_GLANCE,
    NODES_A_CORE_HOUR,
    affordable,
    cost,
    most_suspect_first,
)
from plyscore.strength.fairplay.field import Fields, fit_fields
from plyscore.strength.fairplay.search import (
    MOST_GAMES,
    positions_to_search,
    searchable_positions,
    searched_level,
    searched_rows,
)
from plyscore.strength.fairplay.signals import career_z
from plyscore.strength.fairplay.table import CAREER, SEARCH, places_in
from plyscore.strength.fairplay.verdicts import Verdicts

_FIELD_SHARE = 0.08  # of the budget, for measuring the fields
# These are shares of what is left of the budget. A turn leaves the rest to the deeper turns.
_GLANCE_SHARE = 0.3
_TURN_SHARE = 0.65
_PASSES = 4  # through the depths, each with what the one before it left
_USUAL_POSITIONS = 25  # of one side
_POSITIONS_AT_ONCE = 250_000


@dataclass
class Stages:
    """Runs the stages that search, and keeps count of what they did."""

    searcher: Searcher
    screening: Screening
    depths: list[int]
    budget: float  # in nodes
    inheritance: Inheritance  # its searches take nothing from the budget
    spent: float = 0
    searched_games: int = 0  # at any depth, once for each player and depth
    is_budget_short: bool = False  # whether it left anyone in doubt
    fields: Fields | None = None
    _stored: list[tuple[int, Location]] = field(default_factory=list)  # each turn's games

    def run(self, verdicts: Verdicts, has_named_players: bool, top: int | None) -> Verdicts:
        """Search until nobody is in doubt or the budget is spent.

        With `top`, the budget goes only to the first depth, and so many players get the deepest.
        """
        deepest = self.depths[-1]
        if has_named_players and top is None:
            everyone = most_suspect_first(verdicts, choosing.may_go_on(verdicts, deepest))
            if self._costs(everyone, deepest).sum() <= self.budget:
                return self._turn(verdicts, everyone, deepest)

        verdicts = self._glance(verdicts)
        if top is None:
            return self._spend(verdicts, self.depths, has_named_players)

        verdicts = self._spend(verdicts, self.depths[:1], has_named_players)
        players, _ = verdicts.final()
        is_top = floats(players["rank"]) <= top
        chosen = most_suspect_first(verdicts, is_top & choosing.may_go_on(verdicts, deepest))
        return self._turn(verdicts, chosen, deepest)

    def games(self, players: pa.Table) -> Iterator[pa.Table]:
        """Yield the games of those players whose last stage was a search, as it measured them."""
        searched = players.select([*CAREER, "nodes"]).filter(pc.equal(players["stage"], SEARCH))
        for nodes, file in self._stored:
            games = ipc_table(file.read())
            theirs = searched.filter(pc.field("nodes") == nodes)
            games = games.filter(places_in(theirs, games).is_valid())
            yield with_columns(games, {"nodes": np.full(len(games), nodes, np.int32)})

    @property
    def _left(self) -> float:
        return self.budget - self.spent

    def _spend(self, verdicts: Verdicts, depths: list[int], has_named_players: bool) -> Verdicts:
        """Take turns at these depths, each for as many players as the budget allows."""
        left_out = {}  # by depth: the players whom its latest turn could not afford
        for nodes in depths * _PASSES:
            is_wanted = verdicts.is_candidate if has_named_players else choosing.in_doubt(verdicts)
            is_due = is_wanted & choosing.due_at(verdicts, nodes, self.depths)
            due = most_suspect_first(verdicts, is_due)
            share = 1 if nodes == depths[-1] else _TURN_SHARE
            allowance = max(share * self._left, 0)
            costs = self._costs(due, nodes)
            # Players whose searches are all inherited go first, so that they are never left out.
            free_first = np.argsort(costs > 0, kind="stable")
            chosen = affordable(due.take(free_first), costs[free_first], allowance)
            left_out[nodes] = len(due) - len(chosen)
            verdicts = self._turn(verdicts, chosen, nodes)
        self.is_budget_short = any(left_out.values())
        return verdicts

    def _costs(self, players: pa.Table, nodes: int) -> Array:
        return cost(self._new_positions(players, nodes), nodes)

    def _new_positions(self, players: pa.Table, nodes: int) -> Array:
        """Return each player's positions to search, less those whose searches are inherited.

        The heirs are the players who have any inherited search at this depth.
        """
        positions = floats(players["positions"]).copy()
        heirs = players.filter(self.inheritance.have_earlier_searches(players, nodes))
        for sides in self._in_batches(heirs):
            careers = Careers(sides, ["pool"], is_in_order=True)
            is_inherited = self.inheritance.covers(careers.sides, nodes)
            places = places_in(players, careers.sides.take(careers.lasts)).to_numpy()
            positions[places] -= careers.total(positions_to_search(careers) * is_inherited)
        return positions

    def _announce(self, games: int, whose: str, positions: float, nodes: int) -> None:
        hours = cost(np.array(positions), nodes).item() / NODES_A_CORE_HOUR
        engine = self.searcher.engine(nodes)
        if not emit("cost", games=games, engine=engine.model_dump(), core_hours=hours):
            what = f"up to {counted(games, 'game')} of {whose}"
            warn(f"Searching {what} with {engine}. That takes about {core_time(hours)}.")

    def _searched(self, sides: pa.Table, nodes: int) -> tuple[Careers, pa.Table]:
        """Return some sides as careers, with a row of searches for each side."""
        is_new = ~self.inheritance.covers(sides, nodes)
        self.spent += cost(searchable_positions(sides)[is_new], nodes).sum()
        self.inheritance.add(sides, nodes)
        self.searched_games += len(sides)
        careers = Careers(sides, ["pool"], is_in_order=True)
        return careers, self.searcher.searched_games(careers.sides, nodes)

    def _in_batches(self, players: pa.Table) -> Iterator[pa.Table]:
        """Yield the games of some players at a time, so that memory does not grow with them."""
        players = players.take(np.argsort(self.screening.groups_of(players), kind="stable"))
        batches = np.cumsum(floats(players["positions"])) // _POSITIONS_AT_ONCE
        for batch in np.unique(batches):
            yield self.screening.games_of(players.filter(batches == batch), self.searcher.reader)

    def _fitted_fields(self, verdicts: Verdicts) -> Fields:
        """Measure the fields on a random sample of games, the first time that they are needed."""
        if self.fields is not None:
            return self.fields
        nodes = self.depths[0]
        sample = choosing.sides_for_fields(self.screening.sample, verdicts)
        costs = cost(searchable_positions(sample), nodes)
        sample = affordable(sample, costs, _FIELD_SHARE * self.budget)

        self.fields = {}
        if len(sample):
            self._announce(
                len(sample), "typical players", searchable_positions(sample).sum(), nodes
            )
            careers, games = self._searched(sample, nodes)
            level = searched_level(careers.sides, games, self.searcher.engine(nodes))
            self.fields = fit_fields(careers, level)
        return self.fields

    def _glance(self, verdicts: Verdicts) -> Verdicts:
        """If the first depth cannot take everyone, try a few games of many to choose among them.

        They are each player's most unusual games, so they change only the order of the players.
        """
        nodes = self.depths[0]
        is_due = choosing.in_doubt(verdicts) & choosing.may_go_on(verdicts, nodes)
        due = most_suspect_first(verdicts, is_due)
        if self._costs(due, nodes).sum() <= _TURN_SHARE * self._left:
            return verdicts
        positions = np.full(len(due), GAMES_IN_A_GLANCE * _USUAL_POSITIONS)
        chosen = affordable(due, cost(positions, nodes), _GLANCE_SHARE * self._left)
        if not len(chosen):
            return verdicts

        count = GAMES_IN_A_GLANCE * len(chosen)
        self._announce(count, counted(len(chosen), "player"), count * _USUAL_POSITIONS, nodes)
        revisions = []
        for sides in self._in_batches(chosen):
            careers, games = self._searched(choosing.most_promising(sides), nodes)
            level = searched_level(careers.sides, games, self.searcher.engine(nodes))
            players = careers.sides.select(CAREER).take(careers.lasts)
            earlier = floats(chosen["priority"].take(places_in(chosen, players)))
            priority = choosing.priority_after_glance(earlier, career_z(careers, level))
            revisions.append(with_columns(players, {"priority": priority}))
        return verdicts.revised(pa.concat_tables(revisions))

    def _turn(self, verdicts: Verdicts, chosen: pa.Table, nodes: int) -> Verdicts:
        """Judge the chosen players afresh, from a search of their games at this depth."""
        if not len(chosen):
            return verdicts
        fields = self._fitted_fields(verdicts)
        count = int(np.minimum(floats(chosen["games"]), MOST_GAMES).sum())
        positions = self._new_positions(chosen, nodes).sum()
        self._announce(count, counted(len(chosen), "player"), positions, nodes)
        folder = self.searcher.out.work_folder("sweep", digest("searched"))
        revisions = []
        for sides in self._in_batches(chosen):
            whole_careers = Careers(sides, ["pool"], is_in_order=True)
            sides = whole_careers.sides.filter(positions_to_search(whole_careers) > 0)
            careers, games = self._searched(sides, nodes)
            rows = searched_rows(careers, games, self.searcher.engine(nodes), fields)
            file = folder / f"{len(self._stored):06}"
            file.write(ipc_bytes(rows.games))
            self._stored.append((nodes, file))
            revisions.append(rows.players)
        return verdicts.revised(pa.concat_tables(revisions))
