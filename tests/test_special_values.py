"""Columns of numbers with special values, codes and units: as read, and as samples spell them."""

import re
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from helpers import TINY, cli, run, write

from lipschitz import InputError
from lipschitz.commands import export_units
from lipschitz.data import specials
from lipschitz.data.columns import shape_distance
from lipschitz.data.files.source import FileData
from lipschitz.store.samples import Samples, as_table, write_samples
from lipschitz.text import spreadsheet_safe

ROWS = 160
UNIFORM = np.random.RandomState(0).uniform(size=ROWS)


def cells(spell, *others):
    """Returns a column in which each of `others` takes every eighth row."""
    column = [spell(x) for x in UNIFORM]
    for start, other in enumerate(others):
        column[start::8] = [other] * (ROWS // 8)
    return column


def money(x):
    amount = 3000 * x - 1000
    return f"$({-amount:,.2f})" if amount < 0 else f"${amount:,.2f}"


def save(name, column, path="t.csv"):
    table = pd.DataFrame({name: column, "other": np.random.RandomState(1).normal(size=len(column))})
    table.round(3).to_csv(path, index=False)
    return path


def load(path, **options):
    return FileData(path=Path(path), **options).load()


def noise(space, count=2000):
    return np.random.RandomState(0).normal(size=(count, *space.network_shape)).astype(np.float32)


def drawn(space):
    return Samples(space.to_data(noise(space)), np.zeros(2000, int))


def sampled(space, path="s.csv"):
    write_samples(Path(path), iter([drawn(space)]), 2000, space)
    return pd.read_csv(path, dtype=str, keep_default_na=False)


# The name of a column, its cells, its kind, the form of its other samples, and its special values.
COLUMNS = [
    ("lead", cells(lambda x: f"{1 + 8 * x:.2f}", "<0.5"), "number", r"\d\.\d\d", {"<0.5"}),
    ("cases", cells(lambda x: f"{9e4 * x:.0f}", "**"), "whole number", r"\d+", {"**"}),
    (
        "age",
        cells(lambda x: f"{18 + 71 * x:.0f}", "90+", "Unknown", ""),
        "whole number",
        r"[1-8]\d",
        {"90+", "Unknown", ""},
    ),
    ("ozone", cells(lambda x: f"{20 + 39 * x:.1f}", "-999"), "number", r"[2-5]\d\.\d", {"-999"}),
    (
        "income",
        cells(lambda x: f"{1e3 + 8e3 * x:.0f}", "-9", "-8", "999999"),
        "whole number",
        r"\d{4}",
        {"-9", "-8", "999999"},
    ),
    (
        "wait",
        cells(lambda x: f"{x:.3f}", "pending", "--"),
        "number",
        r"0\.\d{3}",
        {"pending", "--"},
    ),
    ("postcode", cells(lambda x: f"{501 + 2375 * int(5 * x):05}"), "category", r"\d{5}", set()),
    ("balance", cells(money), "number", r"\$(\d,)?\d+\.\d\d|\$\(\d+\.\d\d\)", set()),
    ("debt", cells(lambda x: f"-${9 * x:.2f}", "-"), "number", r"-\$\d\.\d\d", {"-"}),
    ("change", cells(lambda x: f"{20 * x - 10:.1f}%"), "number", r"-?\d+\.\d%", set()),
    ("fee", cells(lambda x: f"{90 * x:.0f} \N{EURO SIGN}"), "whole number", "\\d+ \u20ac", set()),
    ("grade", cells(lambda x: f"Junior {int(5 * x)}"), "category", r"Junior \d", set()),
    ("team", cells(lambda x: f"Marketing {int(5 * x)}"), "category", r"Marketing \d", set()),
    (
        "Price Index",
        np.random.RandomState(0).permutation(300)[:ROWS] + 100,
        "whole number",
        r"[1-3]\d\d",
        set(),
    ),
]


@pytest.mark.parametrize(
    ("name", "column", "kind", "form", "words"), COLUMNS, ids=[x[0] for x in COLUMNS]
)
def test_a_column_is_read_as_its_kind_and_sampled_as_it_is_spelt(name, column, kind, form, words):
    shown = cli("data", save(name, column)).stdout
    assert re.search(rf"^ *{name} +{kind} ", shown, re.MULTILINE), shown
    assert all(repr(word) in shown for word in words - {"", "-"})
    assert "Left out" not in shown
    assert "Warning" not in shown
    dataset = load("t.csv")
    written = sampled(dataset.space)[name]
    assert set(written[~written.str.fullmatch(form)]) == words
    training = np.array(column)[dataset.splits["train"].rows]
    for word in words:
        assert (written == word).mean() == pytest.approx((training == word).mean(), abs=0.025)
    before, after = (x.space.encodings[0] for x in (dataset, load("s.csv")))
    assert (after.kind, after.categories, after.missing) == (
        kind,
        before.categories,
        before.missing,
    )
    assert [x.text for x in after.specials] == [x.text for x in before.specials]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("$(12.50)", -12.5),
        ("($1,012.50)", -1012.5),
        ("(3.5%)", -3.5),
        ("-$2.25", -2.25),
        ("2.25-", -2.25),
        ("$1,234", 1234),
    ],
)
def test_amounts_have_their_sign(text, value):
    assert load(save("amount", [text] * 10)).examples[0, 0] == value


def test_spelling_is_no_part_of_the_digest_and_a_special_value_is():
    plain = load(save("x", cells(lambda x: f"{3000 * x - 1000:.2f}")))
    assert load(save("x", cells(money))).digest == plain.digest
    digests = {load(save("x", cells(money, word))).digest for word in ("", "**", "Unknown")}
    assert len(digests) == 3


def test_the_standard_scaling_keeps_the_spelling():
    space = load(save("x", cells(lambda x: f"{x:.2f}%")), scaling="standard").space
    assert sampled(space)["x"].str.fullmatch(r"-?\d\.\d\d%").all()


@pytest.mark.parametrize(("first", "second"), [("63%", "0.38"), ("$5", "\N{POUND SIGN}5")])
def test_units_that_may_differ_are_refused_with_both_spellings(first, second):
    refused = cli("data", save("share", [first, second] * 10))
    assert refused.returncode == 2
    assert f"'share' has both {first} and {second}" in " ".join(refused.stderr.split())
    assert load("t.csv", exclude=["share"]).space.columns == ("other",)
    assert load(save("share", [first, "0"] * 10)).space.columns == ("share", "other")


@pytest.mark.parametrize(
    "column",
    [
        cells(lambda x: f"{98 * x:.0f}", "99"),
        cells(lambda x: f"{7 * x:.0f}", "-1"),
        cells(lambda x: f"{4000 * x - 2000:.0f}", "-999"),
        cells(lambda x: f"{900 * x:.2f}", "999.99"),
        [*cells(lambda x: f"{9 * x:.1f}"), "99"],
    ],
)
def test_a_number_that_belongs_among_the_others_is_no_code(column):
    dataset = load(save("x", column))
    assert dataset.space.encodings[0].specials == ()
    np.testing.assert_array_equal(dataset.examples[:, 0], np.array(column, float))


def test_an_arrays_code_is_kept_apart_too():
    values = np.array([cells(lambda x: 20 + int(40 * x), -999), range(ROWS)], np.int16).T
    np.save("a.npy", values)
    space = load("a.npy").space
    write_samples(Path("s.npy"), iter([drawn(space)]), 2000, space)
    first = np.load("s.npy")[:, 0]
    assert set(first[(first < 20) | ~(first < 60)]) == {-999}


def test_a_limit_that_one_row_has_is_stored_nowhere_and_a_slip_is_still_refused():
    column = cells(lambda x: f"{1 + x:.2f}", "<0.5")
    dataset = load(save("x", [*column, "<0.5173"]))
    assert specials.tags(dataset.examples[-1, :1]) == [0]
    assert "only one row" in dataset.skipped[0]
    assert "5173" not in repr((dataset.space, dataset.skipped, dataset.warnings))
    for slips in (["oops"], ["1.5 kg"] * 2, ["ask Anna Kalton"] * 2):
        with pytest.raises(InputError, match=f"{slips[0]!r} is not a finite number"):
            load(save("x", [*column, *slips]))


def test_special_values_rank_at_their_own_end_and_come_back_as_themselves():
    column = np.array(cells(lambda x: f"{18 + 71 * x:.0f}", "90+", "<18", "", "-999"))
    dataset = load(save("age", column))
    train = dataset.splits["train"]
    scores = pd.Series(train[:][:, 0]).groupby(column[train.rows])
    assert scores.min()["90+"] >= scores.max().drop("90+").max()
    assert scores.max()["<18"] <= scores.min().filter(regex=r"^\d").min()
    back = dataset.space.to_data(train[:])
    expected = specials.tags(dataset.examples[train.rows, 0])
    assert set(expected) == {specials.NUMBER, 0, 1, 2, 3}
    np.testing.assert_array_equal(specials.tags(back[:, 0]), expected)
    np.testing.assert_array_equal(specials.tags(back.astype(np.float32)[:, 0]), expected)


def test_a_columns_distance_tells_special_values_apart():
    first, second = (np.array([1, specials.tagged(tag)]) for tag in (1, 2))
    assert shape_distance(first, first, categorical=False) == 0
    assert shape_distance(first, second, categorical=False) == 0.5


def test_exported_units_give_each_special_value_and_take_it_back():
    column = cells(lambda x: f"{18 + 71 * x:.0f}", "90+", "Unknown", "-999")
    space = load(save("age", column)).space

    def saved(convert, shape):
        inputs = keras.Input(shape)
        keras.Model(inputs, convert(inputs, space, "float32")).save("m.keras")
        return keras.saving.load_model("m.keras")

    rows = saved(export_units.to_data, space.network_shape)(noise(space)).numpy()
    entry = export_units.key(space)["columns"][0]
    assert (entry["codes"], entry["which_word"]) == ([-999], 2)
    named = [entry["words"][int(which) - 1] if which else age for age, _, which in rows]
    assert named == as_table(drawn(space), space)["age"].tolist()
    np.testing.assert_array_equal(np.isnan(rows[:, 0]), rows[:, 2] > 0)
    scores = saved(export_units.to_network, export_units.row_shape(space))(rows).numpy()
    tags = (specials.tags(x[:, 0]) for x in (space.to_data(scores), drawn(space).examples))
    np.testing.assert_array_equal(*tags)


def test_an_amount_needs_no_apostrophe_and_a_formula_keeps_its_own():
    for amount in ("-$12.50", "-$1,200.00", "-3.5%", "--", "-"):
        assert spreadsheet_safe(amount) == amount
    for formula in ("-1+1", "-$A$1", "-$1+cmd|' /C calc'!A0", "=1"):
        assert spreadsheet_safe(formula) == f"'{formula}"


@pytest.mark.parametrize(
    "second", [",m,degC", ",m,", ",-,-", "Where it was,Depth below ground,Warmth", ',m,"deg\nC"']
)
@pytest.mark.parametrize("options", [{}, {"header": 1}])
def test_a_row_of_units_or_longer_names_is_neither_the_header_nor_data(second, options):
    body = "".join(f"{['north', 'south'][n % 2]},{n}.5,{n % 7}.1\n" for n in range(60))
    path = write("t.csv", f"site,depth,temperature\n{second}\n{body}")
    dataset = load(path, **options)
    assert (len(dataset.examples), dataset.space.columns) == (60, ("site", "depth", "temperature"))
    assert list(sampled(dataset.space)) == ["site", "depth", "temperature"]
    assert "Skipped 1 row below the names" in cli("data", path).stdout


def test_a_first_row_of_special_values_is_data_and_a_repeated_header_is_not():
    body = "".join(f"{n}.5,{n % 17}.1\n" for n in range(20))
    dataset = load(write("t.csv", f"a,b\n<0.5,pending\n{body}a,b\n<0.5,pending\n{body}a,b\n"))
    assert len(dataset.examples) == 42
    assert [x.specials[0].text for x in dataset.space.encodings] == ["<0.5", "pending"]
    assert dataset.skipped == ("Skipped 2 rows in which the names stand again.",)


@pytest.mark.parametrize("name", ["t.parquet", "t.feather"])
def test_stored_text_stays_text_and_stored_numbers_stay_numbers(name):
    table = pd.DataFrame({"code": ["10", "20", "1.50"] * 10, "n": [10, 20, 15] * 10})
    getattr(table, f"to_{Path(name).suffix[1:]}")(name)
    code, number = load(name).space.encodings
    assert (code.categories, number.kind) == (("1.50", "10", "20"), "whole number")


@pytest.mark.slow
def test_a_trained_generator_gives_special_values_in_every_form(no_report):
    # A generator that is hardly trained stays near the median, so many cells are special.
    columns = {
        "lead": cells(lambda x: f"{1 + 8 * x:.2f}", *["<0.5"] * 4),
        "ozone": cells(lambda x: f"{20 + 39 * x:.1f}", *["-999"] * 5),
        "balance": cells(money),
    }
    pd.DataFrame(columns).to_csv("t.csv", index=False)
    study = run(
        "out", "FileData.path = 't.csv'", "Study.arms = ['gp']", "Study.seeds = 1", text=TINY
    )
    name = study.results["run"][0]
    assert 0 < study.results["column_shapes"][0] < 1
    printed = [cli("sample", study.path / name, "-n", 4000, "--out", x) for x in ("s.csv", "s.npy")]
    assert "NaN for '<0.5'" in printed[1].stdout
    text = pd.read_csv("s.csv", dtype=str)
    array = np.load("s.npy")
    table = study.sample(name, 4000)
    is_below = text["lead"] == "<0.5"
    is_code = text["ozone"] == "-999"
    assert is_below.any()
    assert is_code.any()
    np.testing.assert_array_equal([np.isnan(array[:, 0]), table["lead"] == "<0.5"], [is_below] * 2)
    np.testing.assert_array_equal([array[:, 1] == -999, table["ozone"] == -999], [is_code] * 2)
    assert table["ozone"][~is_code].between(20, 59).all()
    assert text["balance"].str.startswith("$").all()
    np.testing.assert_array_equal(load("s.csv").examples[:, 2], array[:, 2])
    generator = keras.saving.load_model(study.export(name, "g.keras"))
    lead, ozone, _ = generator(np.random.RandomState(0).normal(size=(4000, 2))).numpy().T
    assert np.isnan(lead).mean() == pytest.approx(is_below.mean(), abs=0.03)
    assert set(ozone[ozone < 20]) == {-999}
