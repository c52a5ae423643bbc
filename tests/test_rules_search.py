"""The search for rules between columns, on plain arrays."""

import dataclasses
import itertools
import math

import msgspec
import numpy as np
import pytest
from scipy import stats

from lipschitz.data import encoding, specials
from lipschitz.data.base import Dataset
from lipschitz.data.columns import Column
from lipschitz.data.rules import exclusion, lookup, order, search
from lipschitz.data.rules.base import with_label
from lipschitz.data.rules.calculation import Calculation
from lipschitz.data.rules.collection import Rules


def table(groups=None, label=None, **columns):
    """Returns a data set. A column of text holds categories."""
    kinds = []
    values = []
    for cells in columns.values():
        if cells.dtype.kind == "U":
            words, codes = np.unique(cells, return_inverse=True)
            kinds.append(Column(categories=tuple(words.tolist())))
            values.append(codes)
        else:
            kinds.append(Column(missing="" if np.isnan(cells).any() else None))
            values.append(cells)
    examples = np.column_stack(values).astype(float)
    space = encoding.learn_table(examples, groups, tuple(columns), kinds, None)
    dataset = Dataset(name="table", examples=examples, space=space, groups=groups)
    if label is None:
        return dataset
    classes, codes = np.unique(label, return_inverse=True)
    return dataset.with_labels(codes, [str(value) for value in classes])


def find_rules(dataset):
    return search.with_rules(dataset).space.rules


def words(dataset):
    space = search.with_rules(dataset).space
    return [rule.in_words(space.headings) for rule in space.rules.formulas + space.rules.checks]


def letters(codes):
    return np.char.add("c", codes.astype(str))


def random_column(random, rows):
    match random.randint(7):
        case 0:
            return letters(random.randint(random.randint(2, 12), size=rows))
        case 1:
            shares = random.dirichlet(np.full(random.randint(2, 30), 0.5))
            return letters(random.choice(len(shares), rows, p=shares))
        case 2:
            return random.poisson(random.choice([0.05, 1, 5, 40]), rows)
        case 3:
            return random.normal(random.uniform(0, 6), 1, rows).round(random.randint(4))
        case 4:
            return random.lognormal(size=rows).round(2) * (random.rand(rows) < 0.2)
        case 5:
            return np.where(random.rand(rows) < 0.3, np.nan, random.randint(10, size=rows))
        case _:
            return random.rand(rows) * random.choice([1, 100])


def independent(random, rows, count):
    return {f"x{n}": random_column(random, rows) for n in range(count)}


def test_independent_columns_rarely_have_a_rule():
    found = 0
    for seed in range(200):
        random = np.random.RandomState(seed)
        rows = round(50 * 100 ** random.rand())
        found += bool(find_rules(table(**independent(random, rows, random.randint(3, 13)))))
    assert found <= 10


def planted(kind, random, rows=500):
    a = random.lognormal(2, 0.5, rows).round(2)
    b = random.randint(1, 10, rows)
    code = random.randint(6, size=rows)
    match kind:
        case "function":
            return {"a": letters(code), "c": np.array([3, 1, 4, 1, 5, 9])[code]}
        case "function of a number":
            return {"a": b, "c": letters(b // 4)}
        case "pair":
            cells = random.randint(1, 16, rows)
            return {"a": letters(cells // 4), "b": letters(cells % 4)}
        case "order":
            return {"a": a, "b": a + random.exponential(3, rows).round(2)}
        case "sum":
            return {"c": (a + b).round(2), "a": a, "b": b}
        case "difference":
            return {"c": (a - b).round(2), "a": a, "b": b}
        case "product":
            rate = random.uniform(0.1, 2, rows).round(3)
            return {"a": a, "b": rate, "c": (a * rate).round(2)}
        case "sum that was rounded afterwards":
            a, b = random.uniform(0, 50, (2, rows))
            return {"a": a.round(2), "b": b.round(2), "c": (a + b).round(2)}
        case "single precision":
            a, b = random.normal(size=(2, rows)).astype(np.float32)
            return {"a": a, "b": b, "c": a * b}
        case "copy":
            return {"a": a, "c": a}


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("function", "'c' follows from 'a'"),
        ("function of a number", "'c' follows from 'a'"),
        ("pair", "1 pair of 'a' and 'b' never occurs: 'c0' with 'c0'"),
        ("order", "'a' never exceeds 'b'"),
        ("sum", "'c' is 'a' plus 'b'"),
        ("difference", "'c' is 'a' minus 'b'"),
        ("product", "'c' is 'a' times 'b'"),
        ("sum that was rounded afterwards", "'c' is 'a' plus 'b'"),
        ("single precision", "'c' is 'a' times 'b'"),
        ("copy", "'c' is 'a'"),
    ],
)
def test_a_planted_rule_is_found_from_500_rows(kind, expected):
    for seed in range(10):
        random = np.random.RandomState(seed)
        found = words(table(**planted(kind, random), **independent(random, 500, 5)))
        assert [text for text in found if "'x" not in text] == [expected]


def test_the_chances_are_those_of_all_shuffles():
    lower = np.array([1.0, 2, 2, 4, 5, 6])
    upper = np.array([2.0, 2, 5, 4, 7, 6])
    shuffles = np.array(list(itertools.permutations(range(6))))
    share = np.mean((lower <= upper[shuffles]).all(axis=1))
    assert math.exp(order.log_chance(lower, upper)) == pytest.approx(share)

    keys = np.array([0, 1, 2, 0, 1, 2, 2])
    values = np.array([5, 7, 5])[keys]
    others = np.array(list(itertools.permutations(values[3:])))
    share = np.mean((others == values[3:]).all(axis=1))
    assert math.exp(lookup.log_chance(keys, values)) == pytest.approx(share)

    rule = Calculation(target=2, sources=(0, 1), operation="sum", decimals=0, is_left_out=True)
    total = lower + upper[::-1]
    share = np.mean((total[shuffles] == total).all(axis=1))
    chance = rule.log_chance(np.column_stack([lower, upper[::-1], total]))
    assert math.exp(chance) == pytest.approx(share)

    first = np.array([70, 25, 5, 0])
    second = np.array([40, 57, 3])
    expected = stats.hypergeom.pmf(0, 100, first[:, np.newaxis], second)
    np.testing.assert_allclose(exclusion.chance_of_absence(first, second), expected)


def test_ranges_that_do_not_overlap_and_constants_make_no_rule():
    random = np.random.RandomState(0)
    columns = {"low": random.rand(500), "high": 2 + random.rand(500)}
    assert words(table(**columns, zero=np.zeros(500), one=np.ones(500))) == []


def test_a_merely_close_relation_is_no_calculation():
    random = np.random.RandomState(0)
    bill = random.uniform(20, 90, 500).round(2)
    rate = random.choice([0.1, 0.2, 0.3], 500)
    tip = (bill * (rate + random.uniform(-0.02, 0.02, 500))).round(2)
    assert find_rules(table(bill=bill, rate=rate, tip=tip)).calculations == ()


def test_copies_are_no_evidence():
    random = np.random.RandomState(0)
    groups = np.repeat(np.arange(30), 20)
    columns = {name: letters(random.randint(6, size=30))[groups] for name in "abc"}
    assert find_rules(table(**columns))
    assert not find_rules(table(groups, **columns))


@pytest.mark.parametrize("kind", ["function", "pair", "order", "product"])
@pytest.mark.parametrize("searched", [200, 500])
def test_one_training_row_breaks_a_rule_and_no_held_out_row_does(kind, searched, monkeypatch):
    monkeypatch.setattr(search, "MOST_ROWS", searched)
    columns = planted(kind, np.random.RandomState(0), 800)
    splits = table(**columns).splits
    exception = {
        "function": {"a": "c0", "c": 9},
        "pair": {"a": "c0", "b": "c0"},
        "order": {"a": 99},
        "product": {"c": 0},
    }[kind]
    for split, holds in (("test", True), ("train", False)):
        for name, value in exception.items():
            columns[name][splits[split].rows[-1]] = value
        assert bool(find_rules(table(**columns))) is holds


def test_chains_and_cycles_get_one_formula_for_each_column():
    random = np.random.RandomState(0)
    item = random.randint(8, size=600)
    price = (item * 1.25 + 2.5).round(2)
    count = random.randint(1, 9, 600)
    fee = random.uniform(1, 30, 600).round(2)
    columns = {
        "due": (price * count + fee).round(2),
        "total": (price * count).round(2),
        "price": price,
        "aisle": letters(item // 3),
        "item": letters(item),
        "code": letters(17 - item),
        "count": count,
        "fee": fee,
    }
    dataset = table(**columns)
    assert set(words(dataset)) == {
        "'code' follows from 'item'",
        "'aisle' follows from 'item'",
        "'price' follows from 'item'",
        "'total' is 'price' times 'count'",
        "'due' is 'total' plus 'fee'",
    }
    rules = find_rules(dataset)
    rows = with_label(dataset.examples, None, ())
    blanked = rows.copy()
    blanked[:, list(rules.left_out)] = np.nan
    np.testing.assert_array_equal(rules.completed(blanked), rows)


def test_a_second_function_for_one_column_is_checked():
    random = np.random.RandomState(0)
    region = random.randint(2, size=500)
    city, depot = (letters(2 * random.randint(3, size=500) + region) for _ in range(2))
    rules = find_rules(table(city=city, depot=depot, region=letters(region)))
    assert [(x.sources, x.target) for x in rules.lookups] == [((0,), 2)]
    assert [(x.sources, x.target) for x in rules.checked_lookups] == [((1,), 2)]


def test_the_label_may_stand_on_either_side():
    random = np.random.RandomState(0)
    code = random.randint(6, size=500)
    price = random.uniform(1, 9, 500).round(2)
    dataset = table(label=code // 2 + 1, fine=letters(code), coarse=letters(code // 4), price=price)
    rules = find_rules(dataset)
    assert {"'label' follows from 'fine'", "'coarse' follows from 'label'"} <= set(words(dataset))
    assert [rule.target for rule in rules.formulas] == [1]
    total = (price * (code + 1)).round(2)
    assert words(table(label=code + 1, price=price, total=total)) == [
        "'total' is 'label' times 'price'"
    ]


def test_missing_and_special_cells_are_values_of_a_function():
    code = np.random.RandomState(0).randint(5, size=500)
    cells = np.array([np.nan, specials.tagged(1), 2, 3, 2])
    dataset = table(a=letters(code), b=cells[code])
    rules = find_rules(dataset)
    rows = with_label(np.column_stack([np.arange(5), np.zeros(5)]), None, ())
    assert rules.completed(rows)[:, 1].tobytes() == cells.tobytes()
    assert msgspec.json.decode(msgspec.json.encode(rules), type=Rules) == rules


def test_a_calculation_leaves_its_target_out_only_if_it_explains_the_missing_cells():
    random = np.random.RandomState(0)
    columns = planted("product", random)
    columns["a"][::10] = columns["c"][::10] = np.nan
    (rule,) = find_rules(table(**columns)).formulas
    rows = np.array([[2, 3, 7], [specials.tagged(1), 3, 7], [2, 3, np.nan]])
    assert rule.is_left_out
    assert rule.compute(rows).tobytes() == np.array([6, np.nan, 6]).tobytes()

    columns["c"][1::10] = np.nan
    (rule,) = find_rules(table(**columns)).formulas
    assert not rule.is_left_out
    np.testing.assert_array_equal(rule.compute(rows), [6, 7, np.nan])


def test_an_order_passes_over_missing_cells():
    columns = planted("order", np.random.RandomState(0))
    columns["a"][::3] = columns["b"][::4] = np.nan
    (rule,) = find_rules(table(**columns)).checks
    assert rule.broken(np.array([[2, 1], [1, 1], [np.nan, 1]])).tolist() == [True, False, False]


def test_a_table_stores_no_number_of_one_row_or_one_person():
    code = np.random.RandomState(0).randint(4, size=500)
    groups = np.maximum(np.arange(500) - 7, 0)
    train = table(groups, a=code).splits["train"].rows
    assert 0 in train
    code[train[train >= 8][0]] = 4
    code[:8] = 5
    salary = np.array([10, 20, 30, 40, 71_234, 85_678])[code]
    (rule,) = find_rules(table(groups, job=letters(code), salary=salary)).formulas
    assert (rule.values, rule.is_partial) == ((10, 20, 30, 40), True)
    (rule,) = find_rules(table(groups, salary=salary, band=letters(code // 2))).formulas
    assert rule.keys == (10, 20, 30, 40)


def test_a_rare_number_within_a_step_follows_it_unless_a_row_says_otherwise():
    age = np.random.RandomState(0).choice([20, 30, 40, 50], 500)
    rare = table(age=age).splits["train"].rows[0]
    age[rare] = 25
    is_old = (age > 35).astype(int)
    rows = np.column_stack([[19, 25, 27, 35, 45, 51, np.nan], np.zeros(7)])
    (rule,) = find_rules(table(age=age, old=letters(is_old))).formulas
    assert (rule.keys, rule.is_partial) == ((20, 30, 40, 50), False)
    assert rule.unlisted(rows).tolist() == [True, False, False, True, False, True, True]
    assert rule.compute(rows)[[1, 2, 4]].tolist() == [0, 0, 1]

    is_old[rare] = 1
    (rule,) = find_rules(table(age=age, old=letters(is_old))).formulas
    assert rule.is_partial and rule.unlisted(rows).all()


def test_a_key_that_a_table_lacks_breaks_nothing_but_is_not_sampled():
    rule = lookup.Lookup(target=1, sources=(0,), keys=(0, 1), values=(5, 6), is_left_out=True)
    rows = np.array([[0.0, 5], [1, 5], [2, 7]])
    assert rule.broken(rows).tolist() == [False, True, False]
    ((_, objects),) = Rules(lookups=(rule,)).objections(rows)
    assert objects.tolist() == [False, False, True]
    kept = dataclasses.replace(rule, is_left_out=False)
    assert kept.compute(rows).tolist() == [5, 6, 7]
    assert not list(Rules(lookups=(kept,)).objections(rows))


def test_the_search_stops_at_its_bound_on_columns():
    noise = np.random.RandomState(0).normal(size=(search.MOST_COLUMNS + 1, 100))
    columns = {f"x{n}": values for n, values in enumerate(noise)}
    columns["x99"] = columns["x0"] + np.abs(noise[99]) / 4
    columns["x100"] = columns["x1"] + np.abs(noise[100]) / 4
    assert words(table(**columns)) == ["'x0' never exceeds 'x99'"]
