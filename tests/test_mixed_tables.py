"""Tables with categories, whole numbers, spikes and gaps, as people save them."""

import ast
import gzip
import re
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from helpers import TINY, cli, doubt_of, run, settings, write
from PIL import Image
from scipy import stats

from lipschitz import InputError, WeightClipping
from lipschitz.analysis import doubts
from lipschitz.analysis.comparison import Comparison
from lipschitz.data.columns import shape_distance
from lipschitz.data.description import describe
from lipschitz.data.files.source import FileData
from lipschitz.data.tasks import Generation
from lipschitz.evaluation.networks import Sampler, evaluation_draws
from lipschitz.evaluation.scorers.tables import ClassifierUse, ColumnScores
from lipschitz.evaluation.settings import Evaluation
from lipschitz.reporting.chapters import score_tables
from lipschitz.training.gan import Gan


def people(count=400):
    random = np.random.RandomState(0)
    age = random.randint(18, 70, count)
    return pd.DataFrame(
        {
            "town": random.choice(["Köln", "St. Ives, East", "+Zug", "?"], count),
            "age": age,
            "debt": (random.lognormal(6, 1.5, count) * (random.uniform(size=count) < 0.5)).round(2),
            "height": np.where(
                random.uniform(size=count) < 0.2, np.nan, random.normal(170, 9, count).round(1)
            ),
            "mood": random.normal(size=count).round(4),
            "retired": age > 55,
        }
    )


def load(path, **options):
    return FileData(path=Path(path), **options).load()


def rows(template, count=12):
    return "".join(template(n) + "\n" for n in range(count))


def kinds(dataset):
    return dict(zip(dataset.space.columns, (x.kind for x in dataset.space.encodings), strict=True))


def spreadsheet(table):
    """With a title, decimal commas, empty rows, a total and a note."""
    text = table.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    text = f"People in 2024;;;;;\r\n;;;;;\r\n{text};;;;;\r\nTotal;1;2;3;4;\r\nSource: a survey;;;;;"
    Path("t.csv").write_bytes(text.encode("cp1252"))


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("t.csv", spreadsheet),
        ("t.csv", lambda table: table.to_csv("t.csv", encoding="utf-8-sig")),
        ("t.txt", lambda table: table.to_csv("t.txt", index=False, sep="\t", encoding="utf-16")),
        ("t.csv.gz", lambda table: table.to_csv("t.csv.gz", index=False)),
        ("t.xlsx", lambda table: table.to_excel("t.xlsx", index=False, startrow=2)),
        ("t.parquet", lambda table: table.set_index(table.index * 2.0).to_parquet("t.parquet")),
        ("t.feather", lambda table: table.astype({"town": "category"}).to_feather("t.feather")),
    ],
)
def test_a_mixed_table_saved_another_way_is_the_same_data(name, save):
    people().to_csv("clean.csv", index=False)
    save(people())
    clean, other = load("clean.csv"), load(name)
    assert list(kinds(other).values()) == ["category", "whole number", *["number"] * 3, "boolean"]
    assert other.space.encodings[0].categories == ("+Zug", "?", "Köln", "St. Ives, East")
    np.testing.assert_array_equal(other.examples[:, 1:5], people().iloc[:, 1:5])
    assert other.digest == clean.digest


@pytest.mark.parametrize(
    ("name", "text", "shape", "names"),
    [
        ("t.csv", rows(lambda n: f"{n}.5,1.{n},{'' if n % 4 else 3}", 16), (16, 3), None),
        (
            "t.csv",
            "leaf,510.5,520.5\n" + rows(lambda n: f"L{n},0.{n}1,0.{n}7"),
            (12, 2),
            ["510.5", "520.5"],
        ),
        (
            "t.csv",
            "u,v,,\n" + rows(lambda n: f"{n},1,2,{n % 3}"),
            (12, 4),
            ["u", "v", "column 3", "column 4"],
        ),
        (
            "t.csv",
            "who," + ",".join("abcdefghij") + "\n" + rows(lambda n: f"w{n}" + f",{n}.5" * 10),
            (12, 10),
            list("abcdefghij"),
        ),
        ("t.txt", rows(lambda n: f"  {n}.5e+00  -1.{n}e+00 7"), (12, 3), None),
        ("t.data", rows(lambda n: f"{n}.5,{n % 2}"), (12, 2), None),
        (
            "t.data",
            rows(lambda n: f"{n}, {'ab'[n % 2]}, ?"[: 99 if n % 3 else -1] + "1" * (n % 3 == 0)),
            (12, 3),
            None,
        ),
        ("t.csv", "n,ill\n" + rows(lambda n: f"{n},{n % 2 == 0}"), (12, 2), ["n", "ill"]),
        ("t.csv", "p,q\n" + rows(lambda n: f"p{n % 2},q{n % 3}"), (12, 2), ["p", "q"]),
        ("t.csv", rows(lambda n: f"p{n % 2},q{n % 3}"), (12, 2), None),
        (
            "t.csv",
            "cost,rate\n" + rows(lambda n: f'"${n + 1},200.50",{n}%'),
            (12, 2),
            ["cost", "rate"],
        ),
    ],
)
def test_small_tables_have_their_true_shape_and_names(name, text, shape, names):
    dataset = load(write(name, text))
    assert dataset.examples.shape == shape
    assert list(dataset.space.columns) == (names or [f"column {n + 1}" for n in range(shape[1])])


def test_what_is_left_out_has_a_note_whose_binding_works_when_pasted():
    header = "UserId,code,remark,day,seats,age\n"
    body = rows(lambda n: f"{n},c{n},one of {n},2024-01-{n + 10},{['1', '2', '3+'][n % 3]},{n}", 20)
    dataset = load(path := write("t.csv", header + body))
    assert kinds(dataset) == {"seats": "category", "age": "whole number"}
    reasons = ["identifiers", "identifiers", "free text", "dates"]
    for name, reason, note in zip(header.split(","), reasons, dataset.skipped, strict=False):
        assert f"{name!r}, which holds {reason}" in note
        setting, value = re.search(r"FileData\.(\w+) = (\[.*\])", note).groups()
        assert set(load(path, **{setting: ast.literal_eval(value)}).space.columns) == {
            name,
            "seats",
            "age",
        }
    chosen = load(path, exclude=["UserId", 2, "remark", "day"], categorical=["age"])
    assert (kinds(chosen), chosen.skipped) == ({"seats": "category", "age": "category"}, ())
    assert load(path, scaling="standard").skipped == dataset.skipped


def test_a_no_break_space_makes_no_new_category_and_1_point_0_is_an_identifier():
    lines = [f"{n}.0,New{' ' if n else chr(0xA0)}York,{n % 3}" for n in range(12)]
    space = load(write("t.csv", "\n".join(["id,town,rooms", *lines]))).space
    assert (space.columns, space.encodings[0].categories) == (("town", "rooms"), ("New York",))


def test_a_column_of_very_many_words_is_named_and_never_becomes_categories():
    path = write("t.csv", "word,n\n" + rows(lambda n: f"w{n % 1500},{n % 7}", 6000))
    assert "With over 1,000 different values, it cannot be kept" in load(path).skipped[0]
    with pytest.raises(InputError, match="'word' has over 1,000 different values"):
        load(path, categorical=["word"])


def test_skip_bad_leaves_out_the_rows_with_a_gap_and_no_others():
    people().to_csv("t.csv", index=False, na_rep="NA")
    whole = people().dropna().query("town != '?'")
    np.testing.assert_array_equal(load("t.csv", skip_bad=True).examples[:, 1], whole["age"])


def test_another_code_page_gets_a_note_whose_binding_gives_the_right_names():
    Path("t.csv").write_bytes(("длина,масса\n" + rows(lambda n: f"{n},{n}")).encode("cp1251"))
    assert "FileData.encoding = 'cp1251'" in describe(load("t.csv"))
    assert load("t.csv", encoding="cp1251").space.columns == ("длина", "масса")


def test_a_damaged_or_inflating_file_is_named(monkeypatch):
    Path("t.csv.gz").write_bytes(gzip.compress(rows(lambda n: f"{n},1", 9000).encode())[:-20])
    Path("t.parquet").write_bytes(b"PAR1")
    for name in ("t.csv.gz", "t.parquet"):
        with pytest.raises(InputError, match=f"{name} (is damaged|cannot be read)"):
            load(name)
    Path("t.csv.gz").write_bytes(gzip.compress(b"1,1\n" * 10**5))
    monkeypatch.setattr("lipschitz.data.files.base.MOST_UNPACKED_BYTES", 10**5)
    with pytest.raises(InputError, match="would unpack to"):
        load("t.csv.gz")


def test_a_wild_value_gets_a_warning_that_does_not_quote_it_and_a_long_tail_gets_none():
    table = people()
    table.to_csv("t.csv", index=False)
    assert load("t.csv").warnings == ()
    table.loc[5, "mood"], table.loc[::9, "age"] = 3.2e13, -999
    table.to_csv("t.csv", index=False)
    (wild,) = load("t.csv").warnings
    assert wild.startswith("In row 7, the column 'mood' has a value that lies over 100 times")
    assert re.findall(r"\d+", wild) == ["7", "100"]


def test_unequal_channels_get_a_warning_whose_binding_ends_it():
    noise = np.random.RandomState(0).normal(size=(200, 8, 3))
    np.save("a.npy", noise * [0.01, 1, 1e6])
    np.save("b.npy", noise)
    assert "FileData.images = False" in load("a.npy").warnings[0]
    assert load("a.npy", images=False).warnings == load("b.npy").warnings == ()


def test_sixteen_bits_are_kept():
    pixels = np.random.RandomState(0).randint(0, 121, (12, 4, 5)).astype(np.uint16)
    Path("deep").mkdir()
    for number, image in enumerate(pixels):
        Image.fromarray(image).save(f"deep/{number:02}.png")
    dataset = load("deep")
    np.testing.assert_array_equal(dataset.examples, pixels)
    assert (np.ptp(dataset.splits["train"][:]), dataset.warnings) == (2, ())
    assert load("deep", scaling="standard").digest == dataset.digest


def test_ranks_are_normal_and_undone_exactly_and_any_output_is_a_valid_row():
    people(2000).to_csv("t.csv", index=False)
    dataset = load("t.csv")
    space, train = dataset.space, dataset.splits["train"]
    real, encoded = dataset.examples[train.rows], train[:]
    assert [bool(column.levels) for column in space.encodings] == [0, 1, 1, 1, 0, 0]
    # The outermost few values of a column are pooled, and come back as its bounds.
    low, high = np.array([x.bounds or (0, np.inf) for x in space.encodings]).T
    assert ((real < low) | (real > high)).sum(axis=0).max() <= 8
    decimals = [10.0 ** -(x.decimals or 0) for x in space.encodings]
    is_inside = (real >= low) & (real <= high)
    back = space.to_data(encoded)
    np.testing.assert_allclose(back[is_inside], real[is_inside], rtol=1e-5)
    np.testing.assert_array_equal(np.isnan(back), np.isnan(real))
    assert (np.nan_to_num(np.abs(back - real.clip(low, high))) <= decimals).all()
    for span in space.spans[1:4]:
        assert stats.kstest(encoded[:, span.start], "norm").statistic < 0.03
    noise = np.random.RandomState(0).normal(size=(20_000, encoded.shape[1]))
    _, age, debt, height, *_ = space.to_data(noise).T
    assert (debt == 0).mean() == pytest.approx((real[:, 2] == 0).mean(), abs=0.015)
    assert np.isnan(height).mean() == pytest.approx(np.isnan(real[:, 3]).mean(), abs=0.015)
    assert set(age) == set(range(18, 70))
    wild = space.to_data(100 * noise)
    assert (np.nanmin(wild, axis=0) >= np.nanmin(real, axis=0)).all()
    assert (np.nanmax(wild, axis=0) <= np.nanmax(real, axis=0)).all()


def test_a_generator_whose_outputs_are_zero_gives_each_category_its_share():
    dataset = load(write("t.csv", "kind\n" + "common\n" * 900 + "rare\n" * 100))

    def silent(latent_size, shape):
        return keras.Sequential([keras.layers.Dense(shape[0], kernel_initializer="zeros")])

    gan = Gan(settings(WeightClipping(), generator=silent), dataset.space)
    rare = Sampler(gan)(0, np.zeros(4000, int))[:, 1].mean()
    assert rare == pytest.approx(dataset.splits["train"][:][:, 1].mean(), abs=0.015)


def test_a_columns_distance_matches_scipy_and_a_hand_value():
    first, second = np.random.RandomState(0).poisson([[3], [4]], (2, 90)).astype(float)
    expected = stats.ks_2samp(first, second[:50]).statistic
    assert shape_distance(first, second[:50], categorical=False) == pytest.approx(expected)
    assert shape_distance(np.array([0, 0, 1, 2]), np.array([0, 1]), categorical=True) == 0.25
    assert shape_distance(np.array([1, np.nan]), np.array([1.0]), categorical=False) == 0.5


def test_each_table_score_sees_the_impostor_that_it_is_for():
    people(2000).assign(twice=lambda x: 2 * x["age"]).to_csv("t.csv", index=False)
    task = Generation(load("t.csv", label="retired", exclude=["town"], rules=False))
    columns, use = (kind(task, Evaluation()) for kind in (ColumnScores, ClassifierUse))
    real, random = np.concatenate([*map(use.perfect_sample, range(3))]), np.random.RandomState(0)
    unrelated = np.column_stack([random.permutation(column) for column in real.T])
    honest, shuffled, shrunk = (
        columns.compare(x) | use.compare(x) for x in (real, unrelated, real / 3)
    )
    assert (
        honest["column_shapes"] == shuffled["column_shapes"] > 0.95 > 0.85 > shrunk["column_shapes"]
    )
    assert honest["column_pairs"] > shuffled["column_pairs"] + 0.05
    assert (honest["classifier_f1"], shuffled["classifier_f1"] < 0.3) == (1, True)


@pytest.mark.slow
def test_a_mixed_table_is_trained_sampled_and_exported_as_valid_rows():
    table = people()
    table.to_csv("t.csv", index=False, na_rep="NA")
    bindings = ["FileData.path = 't.csv'", "FileData.label = 'retired'", "Study.arms = ['gp']"]
    # With rules, the sample would differ from the export wherever a row is drawn again.
    study = run("out", *bindings, "Study.seeds = 1", "FileData.rules = False", text=TINY)
    name = study.results["run"][0]
    assert cli("sample", study.path / name, "-n", 300, "--out", "s.csv").returncode == 0
    written = pd.read_csv("s.csv", keep_default_na=False, dtype=str)
    assert list(written) == list(table)
    assert set(written["town"]) == {"Köln", "St. Ives, East", "'+Zug", "?"}
    assert set(written["retired"]) == {"True", "False"}
    assert written["age"].str.fullmatch(r"[1-6]\d").all()
    assert written["debt"].str.fullmatch(r"\d+\.\d\d?").all()
    assert written["height"].str.fullmatch(r"NA|\d{3}\.\d").all()
    assert {"NA", "0.0"} <= {*written["height"], *written["debt"]}
    assert (
        "cannot hold this table's categories"
        in cli("sample", study.path / name, "--out", "s.npy").stderr
    )

    drawn = study.sample(name, 50, label=True)
    assert (set(drawn["retired"]), drawn["age"].dtype) == ({"True"}, np.int64)
    generator = keras.saving.load_model(study.export(name, "g.keras"))
    latents = evaluation_draws(0, 0, 50, "float32").normal(
        "latents", [generator.inputs[0].shape[1]]
    )
    labels = np.tile([0.0, 1.0], (50, 1))
    exported, key = (
        generator([latents.numpy(), labels]).numpy(),
        pd.read_json("g.columns.json", typ="series"),
    )
    assert (
        np.array(key["columns"][0]["categories"])[exported[:, 0].astype(int)].tolist()
        == drawn["town"].tolist()
    )
    np.testing.assert_allclose(
        exported[:, 1:], drawn.iloc[:, 1:5].astype(float), rtol=1e-3, atol=0.011
    )
    critic = keras.saving.load_model(study.export(name, "c.keras", "critic"))
    assert np.isfinite(critic([exported, labels])).all()

    assert (
        study.results[["column_shapes", "column_pairs", "classifier_f1_floor"]]
        .gt(0.3)
        .all(axis=None)
    )
    assert "classifier F1" in score_tables.headline(Comparison(study)).rows


@pytest.mark.slow
def test_a_dull_file_is_named_on_page_one(no_report):
    write("t.csv", "a,b\n" + rows(lambda _: "1,2", 20))
    bindings = ["FileData.path = 't.csv'", "Study.arms = ['gp']", "Study.seeds = 1"]
    first = run("out", *bindings, "FileData.scaling = 'standard'", text=TINY)
    assert "All examples are the same" in doubt_of(first, doubts.DoubtfulData).warnings["t.csv"][0]
