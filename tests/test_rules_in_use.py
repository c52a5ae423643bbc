"""Rules between columns, from a table's file to its samples, scores and exports."""

import json

import keras
import numpy as np
import pandas as pd
import pytest
from helpers import TINY, cli, run

from lipschitz.analysis.comparison import Comparison
from lipschitz.commands import export_units
from lipschitz.data import storage
from lipschitz.data.files.source import FileData
from lipschitz.data.rules import redrawing, search
from lipschitz.data.rules.redrawing import Redrawer
from lipschitz.data.tasks import Generation
from lipschitz.errors import InputError
from lipschitz.evaluation import baselines
from lipschitz.evaluation.scorers.validity import ValidShare
from lipschitz.evaluation.settings import Evaluation
from lipschitz.reporting.chapters import score_tables
from lipschitz.store.samples import Samples, as_table, write_samples

LEVELS = {"basic": 1, "plus": 2, "pro": 3, "team": 4}
SHIPPING = [
    ("book", "post"),
    ("book", "courier"),
    ("furniture", "courier"),
    ("furniture", "freight"),
    ("download", "none"),
]
ORDER = "'ordered_day' never exceeds 'delivered_day'"
PAIRS = "7 pairs of 'kind' and 'shipping' never occur"


def orders(rows=500):
    random = np.random.RandomState(0)
    table = pd.DataFrame({"plan": random.choice(list(LEVELS), rows)})
    table["plan_level"] = table["plan"].map(LEVELS)
    table[["kind", "shipping"]] = np.array(SHIPPING)[random.randint(5, size=rows)]
    table["quantity"] = random.randint(1, 12, rows)
    table["price"] = random.lognormal(2.5, 0.5, rows).round(2)
    table["total"] = (table["quantity"] * table["price"]).round(2)
    table["ordered_day"] = random.randint(1, 300, rows)
    table["delivered_day"] = table["ordered_day"] + random.poisson(3, rows)
    return table


def load(table, **options):
    table.to_csv("orders.csv", index=False)
    return FileData(path="orders.csv", **options).load()


def obeys_formulas(table):
    has_level = table["plan_level"] == table["plan"].map(LEVELS)
    return has_level & ((table["quantity"] * table["price"] - table["total"]).abs() < 1e-3)


def obeys_checks(table):
    is_shipped = pd.MultiIndex.from_frame(table[["kind", "shipping"]]).isin(SHIPPING)
    return is_shipped & (table["ordered_day"] <= table["delivered_day"])


def noise(space, count=1000, seed=0):
    """Returns what an untrained generator might."""
    return np.random.RandomState(seed).normal(size=(count, *space.network_shape)).astype("float32")


def redrawn(space, labels, chunk=1000):
    def spare(label, first, count):
        return noise(space, count, [label, first])

    redrawer = Redrawer(space, spare, 256)
    examples = noise(space, len(labels))
    starts = range(0, len(labels), chunk)
    rows = [redrawer.valid_rows(examples[x : x + chunk], labels[x : x + chunk]) for x in starts]
    return Samples(np.concatenate(rows), labels)


def test_the_rules_are_printed_in_words():
    orders().to_csv("orders.csv", index=False)
    printed = cli("data", "orders.csv").stdout
    rules = [line.strip() for line in printed.splitlines() if line.endswith(".") and line[0] == " "]
    assert [rule.split(":")[0] for rule in rules] == [
        "'plan_level' follows from 'plan'.",
        "'total' is 'quantity' times 'price'.",
        f"{ORDER}.",
        PAIRS,
    ]
    computed = [line.split()[0] for line in printed.splitlines() if " computed   " in line]
    assert computed == ["plan_level", "total"]
    assert "rules" not in cli("data", "orders.csv", "-b", "FileData.rules = False").stdout


def test_rules_count_through_the_digest_only_if_there_are_any():
    def digests(*columns):
        return {load(orders()[list(columns)], rules=rules).digest for rules in (True, False)}

    assert len(digests("plan", "kind", "price")) == 1
    assert len(digests("plan", "plan_level")) == 2
    assert len(digests("kind", "shipping")) == 2


def test_the_networks_do_not_see_a_computed_column():
    assert load(orders(), rules=False).space.network_shape == (17,)
    dataset = load(orders())
    assert dataset.space.network_shape == (15,)
    train = dataset.splits["train"]
    assert obeys_formulas(
        as_table(Samples(dataset.space.to_data(train[:]), train.labels), dataset.space)
    ).all()


def test_a_table_on_disk_has_the_same_rules(monkeypatch):
    monkeypatch.setattr(search, "MOST_ROWS", 250)
    expected = load(orders()).space.rules
    monkeypatch.setattr(storage, "IN_MEMORY_BYTES", 100)
    monkeypatch.setattr(storage, "BLOCK_BYTES", 1000)
    assert expected and load(orders()).space.rules == expected


@pytest.mark.parametrize("scaling", [None, "standard"])
@pytest.mark.parametrize("label", [None, "plan", "plan_level", "kind", "quantity"])
def test_every_written_sample_obeys_the_rules_and_keeps_its_class(label, scaling, tmp_path):
    space = load(orders(), label=label, scaling=scaling).space
    labels = np.arange(1000) % max(space.class_count, 1)
    write_samples(tmp_path / "new.csv", iter([redrawn(space, labels)]), 1000, space)
    table = pd.read_csv("new.csv")
    assert obeys_formulas(table).all() and obeys_checks(table).all()


def test_only_invalid_rows_are_drawn_again_whatever_the_chunks():
    space = load(orders(), label="kind").space
    labels = np.arange(1000) % 3
    first = Samples(space.to_data(noise(space), labels), labels)
    final = redrawn(space, labels)
    is_kept = (first.examples == final.examples).all(axis=1)
    np.testing.assert_array_equal(is_kept, obeys_checks(as_table(first, space)))
    assert len(np.unique(final.examples, axis=0)) == 1000
    np.testing.assert_array_equal(redrawn(space, labels[:300], 64).examples, final.examples[:300])


def test_drawing_again_gives_up_and_names_the_rule(monkeypatch):
    monkeypatch.setattr(redrawing, "FIRST_TRIES", 1024)
    space = load(orders(), label="plan").space

    def backwards(label, first, count):
        return noise(space, count) + np.append(np.zeros(space.network_shape[0] - 2), [9, -9])

    with pytest.raises(
        InputError, match=f"1,024 samples of the class 'pro', 0 .*{ORDER}.*FileData.rules = False"
    ):
        Redrawer(space, backwards, 256).valid_rows(backwards(2, 0, 5), np.full(5, 2))


def test_a_category_that_only_held_out_rows_have_is_scored_but_never_sampled():
    table = orders()
    rows = load(table).splits["test"].rows[:3]
    table.loc[rows, ["plan", "plan_level", "total", "delivered_day"]] = ["trial", 0, 1, 0]
    dataset = load(table)
    space = dataset.space
    assert "trial" in space.encodings[0].categories
    assert len(space.rules.formulas) == len(space.rules.checks) == 2
    scorer = ValidShare(Generation(dataset), Evaluation(split="test"))
    assert 0.9 < scorer.compare(scorer.real)["valid_share"] < 1
    assert set(as_table(redrawn(space, np.zeros(500, int)), space)["plan"]) == set(LEVELS)
    assert any("'plan_level' follows" in x for x in export_units.key(space)["rules_not_enforced"])


def test_valid_share_is_the_share_of_rows_that_obey_and_independent_columns_lose():
    dataset = load(orders())
    space = dataset.space
    scorer = ValidShare(Generation(dataset), Evaluation())
    table = as_table(Samples(space.to_data(noise(space)), np.zeros(1000, int)), space)
    assert scorer.compare(noise(space)) == {"valid_share": obeys_checks(table).mean()}

    def score(name):
        return baselines.score_baseline(name, [scorer], baselines.Mixture(10), 0).values[
            "valid_share"
        ]

    assert score("real data") > 0.98
    # Independent columns have a real pair in 1/5 (2 + 4 + 4 + 2 + 1) / 5 of their rows.
    assert score("independent columns") == pytest.approx(13 / 25 * 0.51, abs=0.06)


def test_a_table_whose_rules_cannot_be_broken_has_no_valid_share():
    dataset = load(orders()[["plan", "plan_level", "quantity", "price", "total"]])
    assert dataset.space.rules
    assert not ValidShare(Generation(dataset), Evaluation()).applies()


@pytest.mark.parametrize("label", [None, "plan", "quantity"])
def test_exported_units_compute_what_samples_do(label):
    table = orders(1000).astype({"price": object, "total": object})
    table.loc[::20, ["price", "total"]] = ["Unknown", None]
    table["seats"] = table["plan"].map({"basic": 1, "plus": None, "pro": 5, "team": 5})
    table["size"] = np.where(table["quantity"] > 5, "large", "small")
    table["days"] = (table["delivered_day"] - table["ordered_day"]).mask(table.index % 9 == 0)
    table["score"] = np.random.RandomState(1).choice([1, 2, 3, 4, 5, 6, np.nan], 1000)
    table["band"] = table["score"].map(lambda x: "none" if np.isnan(x) else f"band {x // 3}")
    table["age"] = np.random.RandomState(2).randint(130, size=1000)
    table["age_group"] = (table["age"] // 4).map("group {}".format)
    space = load(table, label=label).space
    assert len(space.rules.formulas) == 7
    assert any(x.has_steps and not x.is_left_out for x in space.rules.lookups)
    labels = np.arange(1000) % max(space.class_count, 1)
    inputs = [keras.Input(space.network_shape), keras.Input([max(space.class_count, 1)])]
    rows = export_units.to_data(inputs[0], space, "float32", inputs[1])
    keras.Model(inputs if label else inputs[0], rows).save("m.keras")
    given = [noise(space), space.one_hot(labels)] if label else noise(space)
    exported = keras.saving.load_model("m.keras")(given).numpy()[:, : space.shape[0]]
    expected = space.untagged(space.to_data(noise(space), labels))
    # Single precision rounds a few values that lie on a boundary the other way.
    assert np.isclose(exported, expected, atol=1e-3, equal_nan=True).all(axis=1).mean() > 0.99


@pytest.mark.slow
def test_a_study_samples_scores_and_exports_by_its_rules(page_one_only, tmp_path):
    orders().to_csv("orders.csv", index=False)
    text = TINY.replace("include 'data/eight_gaussians.gin'", "Training.data = @FileData()")
    bindings = ["FileData.path = 'orders.csv'", "FileData.label = 'kind'", "Study.seeds = 1"]
    study = run("study", *bindings, "Study.arms = ['gp']", text=text)
    (tmp_path / "orders.csv").unlink()
    folder = study.path / study.results["run"][0]

    assert 0.05 < study.results["valid_share"][0] < 0.6
    assert "valid_share" in (study.path / "baselines.csv").read_text()
    headline = score_tables.headline(Comparison(study)).rows.set_index("Arm")
    assert 0 <= headline.loc["(independent columns)", "valid share"] <= 1

    assert cli("sample", folder, "-n", 500, "--out", "new.csv").returncode == 0
    table = pd.read_csv("new.csv")
    assert len(table) == 500 and obeys_formulas(table).all() and obeys_checks(table).all()
    pd.testing.assert_frame_equal(study.sample(study.results["run"][0], 50), table[:50])
    books = study.sample(study.results["run"][0], 50, label="book")
    assert set(zip(books["kind"], books["shipping"], strict=True)) == set(SHIPPING[:2])

    result = cli("export", folder, "--out", "g.keras")
    key = json.loads((tmp_path / "g.columns.json").read_text())
    (excluded,) = key["excluded_pairs"]
    assert excluded["columns"] == ["shipping", "kind"]
    assert len({*SHIPPING, *((kind, way) for way, kind in excluded["pairs"])}) == 3 * 4
    listed = key["rules_not_enforced"]
    assert len(listed) == 2 and listed[0] == ORDER
    assert all(rule in result.stdout + result.stderr for rule in listed)
    generator = keras.saving.load_model("g.keras")
    latents = np.random.RandomState(0).normal(size=(100, generator.input_shape[0][1]))
    labels = np.eye(3)[np.arange(100) % 3]
    rows = generator([latents, labels]).numpy()
    np.testing.assert_array_equal(rows[:, 1], rows[:, 0] + 1)
    np.testing.assert_allclose(rows[:, 5], rows[:, 3] * rows[:, 4], atol=1e-3)
    assert cli("export", folder, "--network", "critic", "--out", "c.keras").returncode == 0
    assert np.isfinite(keras.saving.load_model("c.keras")([rows, labels])).all()
