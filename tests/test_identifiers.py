"""Which columns say who a row is about, how they group the split, and that no note quotes them."""

import ast
import re
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli

from lipschitz import InputError
from lipschitz.data.files.source import FileData

PEOPLE = 60
WHO = np.random.RandomState(0).permutation(np.repeat(np.arange(PEOPLE), 5))
GIVEN = ["Anna", "Peter", "Maria", "Ahmed", "Zebulon", "Wei"]


def word(n):
    return f"{'BDKLMRSTVZ'[n % 10]}{['al', 'en', 'ir', 'os', 'um', 'ay'][n // 10 % 6]}ton"


def digits(n, length):
    return "".join(map(str, np.random.RandomState(n).randint(1, 10, length)))


def table(**columns):
    """Returns five purchases for each person, with the person's value in each of `columns`."""
    values = {name: [value(int(n)) for n in WHO] for name, value in columns.items()}
    spent = np.random.RandomState(1).lognormal(3, 1, len(WHO)).round(2)
    return pd.DataFrame({**values, "spent": spent})


def load(frame, **options):
    frame.to_csv("t.csv", index=False)
    return FileData(path=Path("t.csv"), **options).load()


def is_kept_together(dataset, keys=WHO):
    sides = [set(np.asarray(keys)[split.rows]) for split in dataset.splits.values()]
    return sum(map(len, sides)) == len(set(keys))


def stored(dataset):
    return repr((dataset.space, dataset.skipped, dataset.warnings))


IDENTIFIERS = [
    ("name", lambda n: f"{word(n)} Example"),
    ("x", lambda n: f"{GIVEN[n % 6]} {word(n)}"),
    ("x", lambda n: f"{word(n)}, {GIVEN[n % 6]}"),
    ("Surname", word),
    ("PatientName", lambda n: f"{word(n).upper()} \N{LATIN CAPITAL LETTER O WITH STROKE}."),
    ("customer", lambda n: f"{word(n)} {word(n + 1)}"),
    ("x", lambda n: f"{word(n).lower()}@example.org"),
    ("x", lambda n: f"+49 30 {digits(n, 7)}"),
    ("x", lambda n: f"+44{digits(n, 10)}"),
    ("x", lambda n: f"(555) {digits(n, 3)}-{digits(n, 4)}"),
    ("x", lambda n: f"07{digits(n, 9)}"),
    ("phone", lambda n: f"555-{digits(n, 4)}"),
    ("mobile", lambda n: f"{digits(n, 3)} {digits(n + 1, 3)} {digits(n + 2, 3)}"),
    ("x", lambda n: f"{digits(n, 3)}-{digits(n, 2)}-{digits(n, 4)}"),
    ("x", lambda n: digits(n, 9)),
    ("account_number", lambda n: digits(n, 6)),
    ("account", lambda n: f"{int(digits(n, 9)):,}"),
    ("Kundennummer", lambda n: digits(n, 5)),
    ("x", lambda n: f"DE89 3704 0044 {digits(n, 4)} 0130 00"),
    ("x", lambda n: f"4111 1111 {digits(n, 4)} {digits(n + 1, 4)}"),
    ("x", lambda n: str(uuid.UUID(int=(n + 1) * 3**70))),
    ("x", lambda n: f"192.168.{100 + n}.200"),
    ("x", lambda n: f"10.1.10.{n}"),
    ("x", lambda n: f"2001:db8::{n:x}"),
    ("x", lambda n: f"{n + 1} {word(n)} Road, Leeds"),
    ("address", lambda n: f"{word(n)} {n}"),
    ("username", lambda n: word(n).lower()),
    ("customer_id", lambda n: n),
    ("userID", lambda n: f"U{n}"),
    ("Subject", lambda n: 300 + n),
    ("id", lambda n: float(n)),
]


@pytest.mark.parametrize(
    ("name", "value"), IDENTIFIERS, ids=lambda x: str(x(7) if callable(x) else x)
)
def test_an_identifier_that_repeats_is_left_out_and_groups_the_split(name, value):
    frame = table(**{name: value})
    dataset = load(frame)
    assert dataset.space.columns == ("spent",)
    assert is_kept_together(dataset)
    assert f"{name!r}, which holds identifiers" in dataset.skipped[0]
    assert not re.search(r"\d", " ".join(dataset.skipped))
    setting, names = re.search(r"FileData\.(\w+) = (\[.*\])", dataset.skipped[0]).groups()
    assert name in load(frame, **{setting: ast.literal_eval(names)}).space.columns


OTHERS = [
    ("town", word),
    ("x", lambda n: f"New {word(n)}"),
    ("city name", lambda n: f"{GIVEN[n % 6]} {word(n)}"),
    ("product_name", lambda n: f"{word(n)} Lamp"),
    ("Job Title", lambda n: f"Senior {word(n)} Engineer"),
    ("postcode", lambda n: digits(n, 5)),
    ("x", lambda n: f"0{digits(n, 4)}"),
    ("x", lambda n: f"SW{n} 1AA"),
    ("price", lambda n: f"{digits(n, 7)}.50"),
    ("year", lambda n: 1960 + n),
    ("population", lambda n: digits(n, 9)),
    ("x", lambda n: digits(n, 6 + n % 5)),
    ("x", lambda n: 1_700_000_000 + int(digits(n, 7))),
    ("account_balance", lambda n: digits(n, 6)),
    ("number of rooms", lambda n: n),
    ("customer_age", lambda n: 18 + n),
    ("product_id", lambda n: n),
    ("phone", lambda n: f"Model {n}"),
    ("email", lambda n: ["yes", "no"][n % 2]),
    ("customer", lambda n: ["New", "Returning"][n % 2]),
    ("x", lambda n: f"{2 + 2 * (n % 2)} Wheel Drive"),
    ("x", lambda n: f"{n + 10}000-{n + 10}999"),
    ("paid", lambda n: n),
]


@pytest.mark.parametrize(("name", "value"), OTHERS, ids=lambda x: str(x(7) if callable(x) else x))
def test_what_only_describes_a_row_is_kept_and_groups_nothing(name, value):
    dataset = load(table(**{name: value}))
    assert (dataset.space.columns, dataset.skipped, dataset.groups) == ((name, "spent"), (), None)


def test_too_many_towns_are_left_out_but_group_nothing():
    towns = [f"{word(n)}{word(n // 60).lower()}" for n in range(360)] * 3
    dataset = load(pd.DataFrame({"town": towns, "n": np.arange(1080) / 7}))
    assert "too many different values" in dataset.skipped[0]
    assert dataset.groups is None


@pytest.mark.parametrize(
    ("name", "values", "is_kept"),
    [
        ("index", np.random.RandomState(0).permutation(50), False),
        ("index", np.arange(50) ** 2, False),
        ("ssn", [digits(n, 9) for n in range(50)], False),
        ("x", [digits(n, 11) for n in range(50)], False),
        ("index", np.random.RandomState(0).permutation(300)[:50], True),
        ("Price Index", 100 + np.arange(50) ** 2, True),
        ("views", [digits(n, 9) for n in range(50)], True),
    ],
)
def test_numbers_that_never_repeat_are_judged_by_their_values_too(name, values, is_kept):
    dataset = load(pd.DataFrame({name: values, "n": np.arange(50) / 7}))
    assert (name in dataset.space.columns, dataset.groups) == (is_kept, None)


def test_the_data_command_says_what_is_left_out_and_what_groups():
    columns = dict(
        zip(["name", "email", "account"], [IDENTIFIERS[n][1] for n in (0, 6, 14)], strict=True)
    )
    frame = table(**columns, salary=lambda n: 30_000.25 + 517 * n)
    dataset = load(frame)
    assert dataset.space.columns == ("salary", "spent")
    assert not any(cell in stored(dataset) for name in columns for cell in frame[name])
    shown = " ".join(cli("data", "t.csv").stdout.split())
    assert "The rows of one 'name', 'email' or 'account' stay in one split" in shown
    assert "as 60 groups" in shown
    assert "groups" not in cli("data", "t.csv", "-b", "FileData.group = False").stdout


def test_group_names_one_column_which_is_modelled_only_if_asked_for():
    frame = table(clinic=lambda n: "abcdefghijkl"[n % 12], customer_id=lambda n: n // 2)
    for group in ("clinic", 1):
        dataset = load(frame, group=group)
        assert dataset.space.columns == ("spent",)
        assert is_kept_together(dataset, frame["clinic"])
        assert not is_kept_together(dataset, frame["customer_id"])
    assert load(frame, group="clinic", categorical=["clinic"]).space.columns == ("clinic", "spent")
    assert is_kept_together(load(frame, exclude=["customer_id"]), frame["customer_id"])
    assert load(frame, group=False).groups is None
    assert load(frame, label="customer_id").groups is None
    with pytest.raises(InputError, match="Did you mean clinic"):
        load(frame, group="clinik")
    with pytest.raises(InputError, match="both the label and the group"):
        load(frame, group="clinic", label="clinic")


def test_missing_identifiers_join_nothing_and_case_does_not_part_a_person():
    frame = table(email=lambda n: ["", "unknown", f"p{n}@example.org"][min(n % 6, 2)])
    frame.loc[::2, "email"] = frame["email"][::2].str.upper()
    assert load(frame).groups.max() + 1 == 40 + 20 * 5


def test_skipped_rows_do_not_shift_the_groups():
    frame = table(customer_id=lambda n: n)
    frame.loc[::7, "spent"] = np.nan
    assert is_kept_together(load(frame, skip_bad=True), frame.dropna()["customer_id"])


def test_given_names_and_surnames_group_together_and_do_not_chain():
    dataset = load(table(first_name=lambda n: GIVEN[n % 6], last_name=lambda n: word(n // 6)))
    assert (dataset.space.columns, dataset.groups.max() + 1) == (("spent",), PEOPLE)


def test_an_identifier_that_would_link_all_rows_does_not_group_them():
    frame = table(customer_id=lambda n: n)
    frame["employee_id"] = np.arange(len(frame)) % 8
    dataset = load(frame)
    assert (dataset.space.columns, dataset.groups.max() + 1) == (("spent",), PEOPLE)
    assert "one 'employee_id' may be in different splits" in " ".join(dataset.skipped)


def test_long_stored_numbers_stay_apart_as_groups():
    table(customer_id=lambda n: 2**60 + n).to_parquet("t.parquet")
    assert FileData(path=Path("t.parquet")).load().groups.max() + 1 == PEOPLE


def test_a_column_that_gives_each_person_a_word_of_their_own_is_an_identifier():
    frame = table(x=word, email=IDENTIFIERS[6][1], kind=lambda n: "ab"[n % 2])
    frame["town"] = [word(n) for n in np.random.RandomState(0).randint(60, size=PEOPLE)[WHO]]
    dataset = load(frame, label="kind")
    assert (dataset.space.columns, dataset.space.classes.place) == (("spent", "town"), 0)
    np.testing.assert_array_equal(dataset.examples[:, 0], frame["spent"])
    assert len(dataset.space.encodings[1].categories) == frame["town"].nunique()


@pytest.mark.parametrize(
    "cell", ["Fidor Example", "ask Anna Kalton", "a@example.org", "ref 88812345"]
)
@pytest.mark.parametrize("whose", ["one row's", "one person's"])
def test_a_lone_category_that_could_name_someone_is_pooled(cell, whose):
    frame = table(customer_id=lambda n: n, payer=lambda n: ["self", "firm"][n % 2])
    rows = WHO == 3 if whose == "one person's" else np.arange(len(WHO)) == 3
    frame.loc[rows, "payer"] = cell
    frame.loc[np.flatnonzero(~rows)[0], "payer"] = "charity"
    dataset = load(frame)
    categories = np.array(dataset.space.encodings[0].categories)
    read = categories[dataset.examples[:, 0].astype(int)]
    assert read.tolist() == frame["payer"].replace(cell, "(other)").tolist()
    assert cell not in stored(dataset)
    assert cell in load(frame, categorical=["payer"]).space.encodings[0].categories


def test_a_lone_town_among_towns_is_kept():
    frame = table(place=lambda n: ["New York", "Boston"][n % 2])
    frame.loc[0, "place"] = "San Diego"
    assert load(frame).space.encodings[0].categories == ("Boston", "New York", "San Diego")


def test_a_first_row_with_an_address_never_gives_the_names_and_a_bad_cell_is_not_stored():
    Path("t.csv").write_text(
        "".join(f"p{n}@example.org,{'ab'[n % 2] * (1 + (n > 0))}\n" for n in range(20))
    )
    assert "example.org" not in stored(FileData(path=Path("t.csv")).load())
    frame = table().astype(object)
    frame.loc[4, "spent"] = "ask Kalton"
    dataset = load(frame.assign(n=WHO), skip_bad=True)
    assert "Kalton" in " ".join(dataset.notes)
    assert "Kalton" not in stored(dataset)
