"""Unique values are planted in the user's data, and every file that is written is searched."""

import base64
import gzip
import io
import json
import re
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pypdf
import pytest
from helpers import cli, pdf_pages, write

import lipschitz
from lipschitz.data.files.source import FileData

pytestmark = pytest.mark.slow

STUDY = """
include 'constraints/gp.gin'
Study.arms = ['gp']
Study.seeds = 1
Training.steps = 2
Training.batch_size = 8
Training.xla = False
Mlp.width = 4
Mlp.depth = 1
Evaluation.samples = 20
"""
NUMBER = re.compile(r"-?\d+\.?\d*(?:[eE][+-]?\d+)?")


def unpacked(name, content):
    """Yields the text and the arrays in a file, at any depth."""
    if name.endswith((".npz", ".keras")):
        archive = zipfile.ZipFile(io.BytesIO(content))
        for member in archive.namelist():
            yield from unpacked(member, archive.read(member))
    elif name.endswith(".npy"):
        yield np.load(io.BytesIO(content))
    elif name.endswith(".h5"):
        found = []
        h5py.File(io.BytesIO(content)).visititems(lambda _, item: found.append(item))
        yield from (item[()] for item in found if isinstance(item, h5py.Dataset))
    elif name.endswith(".pdf"):
        for page in pypdf.PdfReader(io.BytesIO(content)).pages:
            yield page.extract_text()
            yield from (np.asarray(picture.image.convert("L")) for picture in page.images)
    elif name.endswith(".gz"):
        yield gzip.decompress(content).decode()
    elif name.endswith(".html"):
        yield re.sub(r"base64,[^\"]*", "", content.decode())
        for held, encoded in re.findall(r'download="(.*?)" href=".*?,(.*?)"', content.decode()):
            yield from unpacked(held, base64.b64decode(encoded))
    else:
        yield content.decode(errors="replace")


def written():
    """Returns the parts of each file that the commands wrote, by its path."""
    paths = [*Path("out").rglob("*"), *Path().glob("*made*")]
    return {x: list(unpacked(x.name, x.read_bytes())) for x in paths if x.is_file()}


def numbers(parts):
    found = [
        np.array(NUMBER.findall(x), float) if isinstance(x, str) else np.ravel(x).astype(float)
        for x in parts
    ]
    found = np.concatenate([np.zeros(0), *found])
    return found[np.isfinite(found)]


def holds(values, planted):
    """Whether some of the planted numbers are among the values, as exactly as float32 has them."""
    values = np.sort(np.concatenate([values, [-np.inf, np.inf]]))
    above = np.searchsorted(values, planted)
    gaps = np.minimum(values[above] - planted, planted - values[above - 1])
    return gaps <= 6e-8 * np.abs(planted)


def study(*bindings, samples="made.csv"):
    options = [word for binding in bindings for word in ("-b", binding)]
    done = cli("run", write("e.gin", STUDY), "--out", "out", *options)
    assert done.returncode == 0, done.stderr
    (run,) = Path("out/runs").iterdir()
    assert cli("sample", run, "-n", "40", "--out", samples).returncode == 0
    for network in ("generator", "critic"):
        exported = cli("export", run, "--network", network, "--out", f"made_{network}.keras")
        assert exported.returncode == 0
    return done.stdout


def customers():
    """Fifty people with three purchases each. Each number is one person's, or one row's."""
    random = np.random.RandomState(0)
    names = [f"{a}{b} Example" for a in ["Ka", "Lo", "Mi", "Nu", "Pe"] for b in "bdfgklmnrs"]
    people = pd.DataFrame(
        {
            "name": names,
            "email": [f"{name.split()[0].lower()}@example.org" for name in names],
            "account_number": random.randint(10**8, 10**9, 50),
            "salary": random.uniform(3e4, 6e4, 50).round(3),
        }
    )
    table = people.loc[np.repeat(range(50), 3)].reset_index(drop=True)
    table["purchase"] = random.lognormal(9, 1.2, 150).round(4)
    table["refund"] = np.where(random.uniform(size=150) < 0.8, 0, random.uniform(1e3, 9e3, 150))
    table["weight"] = np.where(random.uniform(size=150) < 0.2, np.nan, random.normal(700, 90, 150))
    table["town"] = random.choice(["Aden", "Bonn", "Cork"], 150)
    table.loc[5, "purchase"] = 98765432.1987  # of which the report warns
    table.to_csv("t.csv", index=False)
    return table


def leaks_of(table):
    """Returns the names of the files that hold an identifier or a row's number."""
    words = [*table["name"], *table["email"], *map(str, table["account_number"])]
    columns = ["account_number", "salary", "purchase", "refund", "weight"]
    planted = np.unique(table[columns].fillna(0))[1:]
    dataset = FileData(path=Path("t.csv")).load()
    scaled = dataset.space.to_network(dataset.examples)[:, :2]
    found = set()
    for path, parts in written().items():
        text = " ".join(part for part in parts if isinstance(part, str))
        values = numbers(parts)
        # Among thousands of small numbers, one may well equal a scaled value by chance.
        is_scaled = holds(values, np.unique(scaled).astype(float)).sum() > 5
        if any(word in text for word in words) or holds(values, planted).any() or is_scaled:
            found.add(path.name)
    return found


def test_no_file_holds_a_value_of_a_table_unless_it_is_asked_for():
    table = customers()
    path = "FileData.path = 't.csv'"
    printed = study(path)
    assert leaks_of(table) == set()
    assert "Do not share" not in printed
    assert list(pd.read_csv("made.csv")) == ["salary", "purchase", "refund", "weight", "town"]
    assert "Real data is drawn as counts in bins" in " ".join(pdf_pages("out/report.pdf"))
    drawn = pd.read_csv("out/figures/samples.csv").query("series == 'real data'")
    assert drawn["count"].sum() == 120  # the test and the training rows

    assert "Reusing 1 finished run" in study(path, "Study.show_real = True")
    assert leaks_of(table) == {"real.npz", "samples.csv", "report.html"}


def images():
    pixels = np.random.RandomState(0).uniform(1000, 5000, size=(60, 6, 6))
    np.save("images.npy", pixels)
    return pixels


def files_with_an_image(pixels):
    """Returns the names of the files that hold an image's pixels in a row, in any units."""
    rows = pixels.reshape(len(pixels), -1)
    rows = (rows - rows.mean(axis=1, keepdims=True)) / rows.std(axis=1, keepdims=True)
    found = set()
    for path, parts in written().items():
        values = np.clip(numbers(parts), -1e9, 1e9)
        if path.suffix not in (".pdf", ".svg") and len(values) >= rows.shape[1]:
            runs = np.lib.stride_tricks.sliding_window_view(values, rows.shape[1])
            runs = runs - runs.mean(axis=1, keepdims=True)
            correlations = runs @ rows.T / rows.shape[1] / (runs.std(axis=1, keepdims=True) + 1e-9)
            if correlations.max() > 0.99:
                found.add(path.name)
    return found


def pictures():
    return sum(len(page.images) for page in pypdf.PdfReader("out/report.pdf").pages)


def test_no_file_holds_an_image_unless_it_is_asked_for_and_no_longer_than_that():
    pixels = images()
    data = ["FileData.path = 'images.npy'", "Evaluation.features = None"]
    study(*data, "Study.show_real = True", samples="made.npy")
    figures = {"best_samples.csv", "samples.csv", "nearest.csv"}
    assert files_with_an_image(pixels) == {"real.npz", "report.html", *figures}
    # Page one and the chapter each have real and generated ones, and one more has the nearest real.
    assert pictures() == 5

    assert "Reusing 1 finished run" in study(*data, samples="made.npy")
    assert files_with_an_image(pixels) == set()
    assert pictures() == 2
    space = json.loads(next(Path("out").glob("runs/*/run.json")).read_text())["data"]["space"]
    assert (space["offset"], space["scale"]) == ([3000], [2000])


def test_a_plane_is_drawn_around_round_numbers_and_a_blurred_table_is_private_too(no_report):
    points = np.random.RandomState(0).normal(500, 30, size=(60, 2))
    np.save("points.npy", points)
    data = ["Training.data = @Blurred()", "Blurred.data = @FileData()", "Blurred.sigma = 1e-9"]
    data += ["FileData.path = 'points.npy'", "Study.select_by = 'gap_error'"]
    lipschitz.run(write("e.gin", STUDY), data, "out")
    scaled = FileData(path=Path("points.npy")).load().space.to_network(points).astype(float)
    for path, parts in written().items():
        assert not holds(numbers(parts), points.ravel()).any(), path
        assert holds(numbers(parts), scaled.ravel()).sum() <= 5, path
    corners = np.load(next(Path("out").glob("runs/*/snapshot.npz")))["surface_corners"]
    in_units = FileData(path=Path("points.npy")).load().space.to_network(corners)
    np.testing.assert_allclose(40 * in_units, (40 * in_units).round(), atol=1e-3)


def test_public_data_shows_its_examples(no_report):
    lipschitz.run(write("e.gin", STUDY), ["Evaluation.features = None"], "out")
    kept = np.load(next(Path("out").glob("runs/*/real.npz")))
    assert (kept["real"].shape, kept["nearest"].shape) == ((36, 8, 8), (12, 8, 8))


PEOPLE = """
from pathlib import Path

import gin
import numpy as np

import lipschitz


@gin.configurable
class People(lipschitz.DataSource):
    def load(self):
        files = sorted((Path(__file__).parent / "people").glob("*/rows.npy"))
        return np.concatenate([np.load(file) for file in files])
"""


def test_files_that_are_named_after_people_are_protected_but_not_named(page_one_only):
    for index in range(12):
        folder = Path(f"people/Patient{index}")
        folder.mkdir(parents=True)
        np.save(folder / "rows.npy", np.random.RandomState(index).normal(size=(10, 2)))
    write("own_people.py", PEOPLE)
    write("e.gin", f"import own_people\n{STUDY}\nTraining.data = @People()")
    assert cli("run", "e.gin", "--out", "out").returncode == 0
    texts = [part for parts in written().values() for part in parts if isinstance(part, str)]
    assert not any("Patient" in text for text in texts)

    (run,) = Path("out/runs").iterdir()
    refused = cli("sample", run, "--out", "people/Patient3/rows.npy")
    assert refused.returncode != 0
    assert f"the study reads {Path('people').resolve()}." in refused.stderr
