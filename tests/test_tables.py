import csv
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import write
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lipschitz import InputError
from lipschitz.data import storage
from lipschitz.data.description import describe
from lipschitz.data.files.source import FileData

NAMES = ["größe", "mass, kg", "n"]
VALUES = np.random.RandomState(0).normal(5, 900, (20, 3)).round(4)
BODY = "".join(f"{row},{row}.5\n" for row in range(10, 22))


def load(path, **options):
    return FileData(path=Path(path), **options).load()


def save(
    path,
    values=VALUES,
    names=NAMES,
    *,
    delimiter=",",
    decimal=".",
    encoding="utf-8",
    newline="\n",
    title=False,
    gaps=False,
    quoting=csv.QUOTE_MINIMAL,
    trailing=False,
):
    rows = [[repr(float(x)).replace(".", decimal) for x in row] for row in values]
    rows = [names, *rows] if names else rows
    blank = [""] * len(rows[0])
    if gaps:
        rows = [rows[0], blank, *rows[1:4], [], *rows[4:], blank, []]
    if title:
        rows = [["Survey of 2024, all sites", *blank[1:]], blank, *rows]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=newline, quoting=quoting)
    writer.writerows([*row, ""] if trailing and row else row for row in rows)
    Path(path).write_bytes(text.getvalue().encode(encoding))
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "make",
    [
        lambda: save("t.csv", delimiter=";"),
        lambda: save("t.TSV", delimiter="\t"),
        lambda: save("t.CSV", delimiter=";", decimal=","),
        lambda: save("t.csv", decimal=","),
        *(
            lambda name=name: save("t.csv", encoding=name)
            for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
        ),
        lambda: save("t.csv", newline="\r\n"),
        lambda: save("t.csv", newline="\r"),
        lambda: save("t.csv", title=True),
        lambda: save("t.csv", gaps=True),
        lambda: save("t.csv", trailing=True),
        lambda: workbook(
            "t.XLSX", notes=[["Read me"]], data=[["Title"], [], NAMES, *VALUES.tolist()]
        ),
        lambda: pd.DataFrame(VALUES, columns=NAMES).to_csv("t.csv") or "t.csv",
    ],
)
def test_a_table_saved_another_way_gives_the_trainer_the_same_bytes(make):
    clean, other = load(save("clean.csv")), load(make())
    np.testing.assert_array_equal(other.examples, VALUES)
    assert other.space.columns == tuple(NAMES)
    assert other.digest == clean.digest
    assert other.splits["train"][:].tobytes() == clean.splits["train"][:].tobytes()


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    width=st.integers(2, 5),
    data=st.data(),
    named=st.booleans(),
    dialect=st.fixed_dictionaries(
        {
            "delimiter": st.sampled_from(",;\t"),
            "decimal": st.sampled_from(".,"),
            "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
            "newline": st.sampled_from(["\n", "\r\n", "\r"]),
            "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
            **dict.fromkeys(["title", "gaps", "trailing"], st.booleans()),
        }
    ),
)
def test_tables_in_random_dialects_read_back(width, data, named, dialect):
    row = st.lists(st.floats(-1e20, 1e20), min_size=width, max_size=width)
    values = [*data.draw(st.lists(row, min_size=10, max_size=14, unique_by=tuple)), [0.25] * width]
    name = st.text('ab é;,"=1', max_size=5).map(lambda text: f"x{text}y")
    names = data.draw(st.lists(name, min_size=width, max_size=width)) if named else None
    dataset = load(save("t.csv", values, names, **dialect))
    np.testing.assert_array_equal(dataset.space.untagged(dataset.examples), values)
    assert list(dataset.space.columns) == (names or [f"column {n + 1}" for n in range(width)])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1.234,5;2.000", [1234.5, 2000]),
        ("1,234.5;2,000", [1234.5, 2000]),
        ("1 234,5;\u22122", [1234.5, -2]),
        ("0,125;1,125", [0.125, 1.125]),
        (" 1e-3 ;+.5", [0.001, 0.5]),
    ],
)
def test_numbers_as_people_write_them(cells, expected):
    assert load(write("t.csv", "a;b\n" + f"{cells}\n" * 10)).examples[0].tolist() == expected


@pytest.mark.parametrize(
    ("text", "message", "fix", "shape"),
    [
        ("a,b\n" + BODY + "inf,1", "'inf' is not a finite number", {"skip_bad": True}, (12, 2)),
        ("a,b\n" + BODY + "1_0,1", "'1_0' is not a finite number", {"skip_bad": True}, (12, 2)),
        ("a,b\n" + BODY + "1,2,3", "row 14: it has 3 fields, where", {"skip_bad": True}, (12, 2)),
        ("a,b\n1\n" + BODY, "row 2: it has 1 field", {"skip_bad": True}, (12, 2)),
        ("a,b\n1,oops\n" + BODY, "row 2, column 'b': 'oops'", {"skip_bad": True}, (12, 2)),
        ("a;b\n" + "1;1,234\n" * 10, "row 2, column 'b': 1,234 can be", {"decimal": ","}, (10, 2)),
        ("a\tb\n" + "1\t1.234\n" * 10, "1.234 can be read two ways", {"decimal": "."}, (10, 2)),
        ("a;b\n" + "1,5;2\n" * 10 + "1.5;2", "row 12, column 'a'", {"skip_bad": True}, (10, 2)),
        ("a\n" + "1,5\n" * 10, "1,5 can be read two ways", {"delimiter": ";"}, (10, 1)),
        ("0,1\n" + BODY, "counts upward", {"header": 1}, (12, 2)),
        ("a,2020\n" + BODY, "If this row is the names", {"header": 1}, (12, 2)),
        ("Who,What\na,b\n" + BODY, "rows 1 and 2 could both be", {"header": 2}, (12, 2)),
        ("a b\n" + "20 150\n" * 10, "20 150 can be read two", {"delimiter": " "}, (10, 2)),
        ("2019,2021\n" + BODY, "counts upward", {"header": 1}, (12, 2)),
        ("400,410,420\n" + "7,3,9\n" * 10, "counts upward", {"header": 1}, (10, 3)),
        ("0\n" + "0.5\n" * 10, "counts upward", {"header": 1}, (10, 1)),
    ],
)
def test_a_bad_table_names_the_place_and_the_binding_that_resolves_it(text, message, fix, shape):
    path = write("t.csv", text)
    with pytest.raises(InputError) as error:
        load(path)
    assert str(error.value).startswith("t.csv")
    assert message in str(error.value)
    assert f"FileData.{next(iter(fix))}" in str(error.value)
    dataset = load(path, **fix)
    assert dataset.examples.shape == shape
    if fix.get("skip_bad"):
        assert dataset.skipped == ("Skipped 1 bad row.",)
        assert "The first bad row is t.csv, row" in describe(dataset)
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "is empty"),
        (b'a,b\n1,"5 inch\n' + b"2,x\n" * 20, {"columns": ["a"]}, "row 2: .*stray quote"),
        (b"a,b\n", {}, "no column to model"),
        (b"a,b\n1,2\n3,4\n", {}, r"too few examples \(2\)"),
        (b"PK\x03\x04\x00\x00\x01" * 9, {}, "not a text file"),
        (b"a,b\n" + BODY.encode(), {"columns": ["A"]}, "Did you mean a"),
        (b"a,a\n" + BODY.encode(), {"columns": ["a"]}, "Give numbers"),
        (b"a,b\n" + BODY.encode(), {"size": [2, 2]}, "FileData.size does not apply"),
        (b"1," * 100_001 + b"1\n", {}, "over 100,000 columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_no_usable_table(content, options, message):
    Path("t.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load("t.csv", **options)


def test_row_labels_as_r_writes_them_and_gaps_in_one_column_are_announced():
    dataset = load(write("r.tsv", '"a"\t"b"\n' + "".join(f'"{n}"\t0.5\t{n}\n' for n in range(10))))
    assert (dataset.space.columns, dataset.examples[3].tolist()) == (("a", "b"), [0.5, 3])
    assert "row labels" in dataset.skipped[-1]
    assert "Skipped 9 empty rows" in load(write("t.csv", "a\n" + '1.5\n""\n' * 10)).skipped[-1]


def test_a_workbook_with_two_tables_needs_a_choice():
    path = workbook("t.xlsx", one=VALUES.tolist(), two=[[2019, 2020, 2021], *(2 * VALUES).tolist()])
    with pytest.raises(InputError, match=r"FileData\.part = 'one'"):
        load(path)
    dataset = load(path, part="two", header=1, columns=["2021", 1])
    np.testing.assert_array_equal(dataset.examples, 2 * VALUES[:, [2, 0]])


def test_a_workbooks_formats_give_codes_their_zeros_and_amounts_their_currency():
    book = openpyxl.Workbook()
    book.active.append(["postcode", "balance", "fee", "share"])
    formats = ["00000", '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "#,##0.00\\ [$€-407]", "0%"]
    for row in range(20):
        book.active.append([501 + 1000 * (row % 2), row - 5.25, row - 2.125, row / 20])
        for cell, number_format in zip(book.active[row + 2], formats, strict=True):
            cell.number_format = number_format
    book.save("t.xlsx")
    dataset = load("t.xlsx")
    assert dataset.space.encodings[0].categories == ("00501", "01501")
    assert dataset.examples[1].tolist() == [1, -4.25, -1.125, 0.05]
    forms = [(x.positive, x.negative) for x in dataset.space.spellings[1:]]
    assert forms == [("${}", "(${})"), ("{} €", "-{} €"), ("{}", "-{}")]


def test_utf_8_with_typographic_minus_signs_is_not_taken_for_windows_text():
    towns = ["Köln", "St. Ives", "Zug"]
    lines = [f"{towns[n % 3]},{n * 37 % 1000}.5,\u2212{n}.1,no\n" for n in range(1, 60)]
    dataset = load(write("t.csv", "town,debt,change,retired\n" + "".join(lines)))
    assert dataset.space.encodings[0].categories == tuple(towns)
    assert dataset.examples[0, 2] == -1.1


def test_an_accent_makes_no_new_category_and_other_near_twins_get_a_warning():
    def towns(odd):
        return load(write("t.csv", "town,n\n" + "Köln,1\nZug,2\n" * 10 + f"{odd},3\n"))

    dataset = towns("Ko\N{COMBINING DIAERESIS}ln")
    assert (dataset.space.encodings[0].categories, dataset.warnings) == (("Köln", "Zug"), ())
    for odd in ("ZUG", "Zug."):
        assert "'town', some categories differ only" in towns(odd).warnings[0]


def test_grades_with_a_minus_and_marks_of_a_list_are_categories():
    lines = [f"{['1', '2', '2-'][n % 3]},({n % 2 + 1})\n" for n in range(30)]
    grade, mark = load(write("t.csv", "grade,mark\n" + "".join(lines))).space.encodings
    assert (grade.categories, mark.categories) == (("1", "2", "2-"), ("(1)", "(2)"))


def test_scaling_comes_from_the_training_split_alone_and_a_constant_column_stays_constant():
    values = np.column_stack([VALUES[:, 0], np.full(20, 0.1)])
    dataset = load(save("t.csv", values, None))
    train = dataset.splits["train"]
    assert dataset.space.offset == (pytest.approx(values[train.rows, 0].mean()), 0.1)
    assert dataset.space.scale == (pytest.approx(values[train.rows, 0].std()), 0)
    assert dataset.space.to_data(np.ones((1, 2)))[0, 1] == 0.1
    values[dataset.splits["test"].rows] += 1e6
    assert load(save("t.csv", values, None)).space == dataset.space


def test_a_large_table_streams_from_disk_with_the_same_batches(monkeypatch):
    held = load(save("t.csv"))
    monkeypatch.setattr(storage, "IN_MEMORY_BYTES", 100)
    streamed = load("t.csv")
    assert (streamed.digest, "from disk" in describe(streamed)) == (held.digest, True)
    rows = np.array([3, 0, 3, 11])
    np.testing.assert_array_equal(streamed.splits["train"][rows], held.splits["train"][rows])
    spilled = streamed.examples.path
    assert spilled.exists()
    del streamed
    assert not spilled.exists()
