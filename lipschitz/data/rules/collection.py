"""All the rules of one table, as a run stores them."""

import dataclasses
import graphlib
from collections.abc import Iterable

import numpy as np

from lipschitz.data.rules.base import Formula, Rule
from lipschitz.data.rules.calculation import Calculation
from lipschitz.data.rules.exclusion import Exclusion
from lipschitz.data.rules.lookup import Lookup
from lipschitz.data.rules.order import Order


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rules:
    """Formulas, which compute a column, and checks, which a sample must pass. It is false if empty.

    Attributes:
        lookups: Formulas.
        calculations: Formulas too.
        checked_lookups: Checks, whose target is the label or has another formula already.
        orders: Checks.
        exclusions: Checks too.
    """

    lookups: tuple[Lookup, ...] = ()
    calculations: tuple[Calculation, ...] = ()
    checked_lookups: tuple[Lookup, ...] = ()
    orders: tuple[Order, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.lookups or self.calculations or self.checks)

    @property
    def formulas(self) -> list[Formula]:
        """Each comes after those that compute its sources."""
        return in_order([*self.lookups, *self.calculations])

    @property
    def checks(self) -> list[Rule]:
        """The rules that a sample can break."""
        return [*self.checked_lookups, *self.orders, *self.exclusions]

    @property
    def left_out(self) -> set[int]:
        """The places of the columns that the networks do not see."""
        return {rule.target for rule in (*self.lookups, *self.calculations) if rule.is_left_out}

    @property
    def unenforced(self) -> list[Rule]:
        """The rules that a row may fail if it is never drawn again, as in an export."""
        return [*self.checks, *(rule for rule in self.lookups if rule.is_partial)]

    def completed(self, rows: np.ndarray) -> np.ndarray:
        """Returns a copy of some rows, with every formula's target computed."""
        rows = rows.copy(order="F")  # Rules read and write whole columns.
        for formula in self.formulas:
            rows[:, formula.target] = formula.compute(rows)
        return rows

    def obeyed(self, rows: np.ndarray) -> np.ndarray:
        """Returns, for each completed row, whether it passes every check."""
        obeys = np.full(len(rows), True)
        for rule in self.checks:
            obeys &= ~rule.broken(rows)
        return obeys

    def objections(self, rows: np.ndarray) -> Iterable[tuple[Rule, np.ndarray]]:
        """Yields each rule that may keep a completed row from a sample, with the rows that it does.

        Besides the checks, that is a table that alone gives its target, and lacks the row's key.
        """
        for rule in self.checks:
            yield rule, rule.broken(rows)
        for lookup in self.lookups:
            if lookup.is_left_out:
                yield lookup, lookup.unlisted(rows)


def in_order(formulas: Iterable[Formula]) -> list[Formula]:
    """Returns formulas in an order in which they can be computed, or raises graphlib.CycleError."""
    by_target = {formula.target: formula for formula in formulas}
    needs = {target: formula.sources for target, formula in by_target.items()}
    places = graphlib.TopologicalSorter(needs).static_order()
    return [by_target[place] for place in places if place in by_target]
