"""Chooses one consistent set from the rules that hold.

Education and its number follow from each other, and a sum can be read as two differences. Each
column gets at most one formula, and no formula may depend on its own target.
"""

import graphlib
from collections.abc import Sequence

import numpy as np

from lipschitz.data.rules import calculation, lookup
from lipschitz.data.rules.base import LABEL, Formula, Rule, is_label
from lipschitz.data.rules.calculation import Calculation
from lipschitz.data.rules.collection import Rules, in_order
from lipschitz.data.rules.evidence import Evidence
from lipschitz.data.rules.exclusion import Exclusion
from lipschitz.data.rules.lookup import Lookup
from lipschitz.data.rules.order import Order

_TRIALS = 4
_FEWEST_ROWS_A_TRIAL = 5000


def choose(found: Sequence[Rule], evidence: Evidence) -> Rules:
    """Returns the best formulas, and the checks that those do not already guarantee."""
    lookups = [rule for rule in found if isinstance(rule, Lookup)]
    calculations = [rule for rule in found if isinstance(rule, Calculation)]
    formulas = _acyclic(_preferred(lookups, calculations, evidence))
    computed = Rules(
        lookups=tuple(rule for rule in formulas if isinstance(rule, Lookup)),
        calculations=tuple(rule for rule in formulas if isinstance(rule, Calculation)),
    )
    checked_lookups = [
        rule
        for rule in lookups
        if rule not in computed.lookups
        and lookup.can_be_hit(evidence, rule.target, set(rule.values))
    ]
    # A function between two columns says all that their absent pairs would.
    covered = [{rule.target, *rule.sources} for rule in checked_lookups]
    exclusions = [
        x for x in found if isinstance(x, Exclusion) and {x.first, x.second} not in covered
    ]
    orders = [rule for rule in found if isinstance(rule, Order)]
    needed = _breakable([*checked_lookups, *orders, *exclusions], computed, evidence)
    return Rules(
        lookups=computed.lookups,
        calculations=computed.calculations,
        checked_lookups=tuple(rule for rule in checked_lookups if rule in needed),
        orders=tuple(rule for rule in orders if rule in needed),
        exclusions=tuple(rule for rule in exclusions if rule in needed),
    )


def _preferred(
    lookups: list[Lookup], calculations: list[Calculation], evidence: Evidence
) -> list[Formula]:
    """Returns the formulas, from the one that is best to keep.

    A price follows from its product before it does from a total, and a total is calculated before
    anything is looked up from it. Among equals, a later column follows from an earlier one.
    """

    def lookup_rank(rule: Lookup) -> tuple:
        return rule.is_partial, len(rule.keys), rule.sources

    def calculation_rank(rule: Calculation) -> tuple:
        is_sum = rule.operation in ("sum", "difference")
        return (
            calculation.OPERATIONS.index("sum" if is_sum else rule.operation),
            any(rule.errors),
            not rule.is_left_out,
            _may_get_a_wrong_sign(rule, evidence.rows),
            -rule.target,
        )

    lookups = sorted(lookups, key=lookup_rank)
    return [
        *(rule for rule in lookups if rule.sources[0] in evidence.categorical),
        *sorted(calculations, key=calculation_rank),
        *(rule for rule in lookups if rule.sources[0] not in evidence.categorical),
    ]


def _may_get_a_wrong_sign(rule: Calculation, rows: np.ndarray) -> bool:
    """Whether a target that is never negative could be computed as negative."""
    if (rows[:, rule.target] < 0).any():
        return False
    return rule.operation == "difference" or bool((rows[:, rule.sources] < 0).any())


def _acyclic(preferred: list[Formula]) -> list[Formula]:
    chosen: dict[int, Formula] = {}
    for formula in preferred:
        if formula.target in chosen or is_label(formula.target):
            continue
        try:
            in_order([*chosen.values(), formula])
        except graphlib.CycleError:
            continue
        chosen[formula.target] = formula
    return list(chosen.values())


def _breakable(checks: list[Rule], computed: Rules, evidence: Evidence) -> set[Rule]:
    """Returns the checks that independent columns still break once the formulas are applied.

    That a price never exceeds its total, say, adds nothing if the total is a multiple of it.
    """
    if not computed:
        return set(checks)
    random = np.random.RandomState(0)
    count = max(len(evidence.rows), _FEWEST_ROWS_A_TRIAL)
    broken: set[Rule] = set()
    for _ in range(_TRIALS):
        if not (undecided := [rule for rule in checks if rule not in broken]):
            break
        rows = evidence.rows[random.choice(len(evidence.rows), count)]
        for place, values in enumerate(evidence.rows[:, :LABEL].T):
            rows[:, place] = random.choice(values, count)
        rows = computed.completed(rows)
        is_kept = np.full(count, True)
        for _, objects in computed.objections(rows):
            is_kept &= ~objects
        broken |= {rule for rule in undecided if rule.broken(rows)[is_kept].any()}
    return broken
