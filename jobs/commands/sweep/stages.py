"""The loop of a sweep: choose who goes on, search their games more deeply, and judge them again."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from plyscore.games.columns import first_in_each_group, floats, mask_of, numbered, with_columns
from plyscore.games.jit import Array
from plyscore.jobs.commands.sweep.inheritance import Inheritance
from plyscore.jobs.commands.sweep.screening import Screening
from plyscore.jobs.commands.sweep.searching import Searcher
from plyscore.jobs.commands.sweep.words import core_time, counted
from plyscore.jobs.storage.fingerprints import digest
from plyscore.jobs.storage.locations import Location
from plyscore.jobs.storage.tables import ipc_bytes, ipc_table
from plyscore.jobs.views.terminal import emit, warn
from plyscore.strength.careers import Careers
from plyscore.strength.fairplay import choosing
from plyscore.strength.fairplay.choosing import NODES_A_CORE_HOUR, affordable, cost
from plyscore.strength.fairplay.field import COHORT, Fields, fit_fields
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

# The shares of what is left of the budget. A turn leaves the rest to the deeper turns after it.
_FIELD_SHARE, _GLANCE_SHARE, _TURN_SHARE = 0.08, 0.3, 0.65
_PASSES = 4  # through the depths, each with what the one before it left
_SIDES_FOR_A_FIELD = 200
_GAMES_IN_A_GLANCE = 2
_GLANCE_WEIGHT = 2  # where the earlier priority has 1
_USUAL_POSITIONS = 25  # of one side
_POSITIONS_AT_ONCE = 1_000_000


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

    def run(self, verdicts: Verdicts, are_named: bool, top: int | None) -> Verdicts:
        """Search until nobody is in doubt or the budget is spent.

        With `top`, the budget goes only to the first depth, and so many players get the deepest.
        """
        deepest = self.depths[-1]
        if are_named and top is None:
            everyone = self._ranked(verdicts, choosing.may_go_on(verdicts, deepest))
            if cost(self._new_positions(everyone, deepest), deepest).sum() <= self.budget:
                return self._turn(verdicts, everyone, deepest)

        depths = self.depths if top is None else self.depths[:1]
        verdicts = self._glance(verdicts)
        left_out = {}
        for nodes in depths * _PASSES:
            is_wanted = verdicts.is_candidate if are_named else choosing.in_doubt(verdicts)
            due = self._ranked(verdicts, is_wanted & choosing.due_at(verdicts, nodes, self.depths))
            allowance = self._left * (1 if nodes == depths[-1] else _TURN_SHARE)
            costs = cost(self._new_positions(due, nodes), nodes)
            free_first = np.argsort(costs > 0, kind="stable")
            chosen = affordable(due.take(free_first), costs[free_first], max(allowance, 0))
            left_out[nodes] = len(due) - len(chosen)
            verdicts = self._turn(verdicts, chosen, nodes)
        self.is_budget_short = any(left_out.values())
        if top is None:
            return verdicts
        is_top = floats(verdicts.final()[0]["rank"]) <= top
        chosen = self._ranked(verdicts, is_top & choosing.may_go_on(verdicts, deepest))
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

    @staticmethod
    def _ranked(verdicts: Verdicts, rows: Array) -> pa.Table:
        return choosing.most_suspect_first(verdicts.players, rows)

    def _new_positions(self, players: pa.Table, nodes: int) -> Array:
        """Return each player's positions to search, less those whose searches are inherited."""
        positions = floats(players["positions"]).copy()
        heirs = players.filter(pc.is_in(players["player_id"], self.inheritance.players(nodes)))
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
        sample = self.screening.sample
        sample = sample.filter(searchable_positions(sample) > 0)
        sample = sample.filter(mask_of(pc.is_in(sample["pool"], verdicts.players["pool"].unique())))
        draws = np.random.default_rng(0).exponential(size=len(sample)) / floats(sample["weight"])
        sample = sample.take(np.argsort(draws))
        cohorts = numbered(*sample.select(COHORT).columns)
        by_cohort = np.argsort(cohorts, kind="stable")
        sample = sample.take(np.sort(first_in_each_group(by_cohort, cohorts, _SIDES_FOR_A_FIELD)))
        nodes = self.depths[0]
        costs = cost(searchable_positions(sample), nodes)
        sample = affordable(sample, costs, _FIELD_SHARE * self.budget)

        self.fields = {}
        if len(sample):
            self._announce(len(sample), "the field", searchable_positions(sample).sum(), nodes)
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
        due = self._ranked(verdicts, is_due)
        if cost(self._new_positions(due, nodes), nodes).sum() <= _TURN_SHARE * self._left:
            return verdicts
        positions = np.full(len(due), _GAMES_IN_A_GLANCE * _USUAL_POSITIONS)
        chosen = affordable(due, cost(positions, nodes), _GLANCE_SHARE * self._left)
        if not len(chosen):
            return verdicts

        count = _GAMES_IN_A_GLANCE * len(chosen)
        self._announce(count, counted(len(chosen), "player"), count * _USUAL_POSITIONS, nodes)
        revisions = []
        for sides in self._in_batches(chosen):
            careers, games = self._searched(_most_promising(sides), nodes)
            level = searched_level(careers.sides, games, self.searcher.engine(nodes))
            players = careers.sides.select(CAREER).take(careers.lasts)
            earlier = floats(chosen["priority"].take(places_in(chosen, players)))
            combined = earlier + _GLANCE_WEIGHT * np.nan_to_num(career_z(careers, level))
            priority = combined / np.hypot(1, _GLANCE_WEIGHT)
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


def _most_promising(sides: pa.Table) -> pa.Table:
    """Return each player's games that are likeliest to show help, such as unexpected wins."""
    sides = sides.filter(searchable_positions(sides) > 0)
    owners = numbered(*sides.select(CAREER).columns)
    order = np.lexsort([-floats(sides["promise"]), owners])
    return sides.take(first_in_each_group(order, owners, _GAMES_IN_A_GLANCE))
