"""Writing very many samples, and names in other scripts."""

import math
from pathlib import Path

import numpy as np
import pypdf
import pytest
from fake_studies import fake_study
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from helpers import cli, make_gan, settings

import lipschitz
from lipschitz.data.space import Space
from lipschitz.evaluation.networks import Sampler
from lipschitz.store.samples import Samples, write_samples

PLANE = Space(kind="table", shape=(2,), columns=("x", "y"))


@pytest.mark.parametrize("name", ["s.npy", "s.csv"])
def test_each_chunk_is_written_before_the_next_is_made(name):
    def chunks():
        for number, chunk in enumerate(np.split(data, 4)):
            written = sum(path.stat().st_size for path in Path().iterdir())
            assert written >= number * chunk.nbytes
            yield Samples(chunk, np.zeros(len(chunk), int))

    data = np.random.RandomState(0).normal(size=(40_000, 2))
    write_samples(Path(name), chunks(), len(data), PLANE)
    read = np.load(name) if name == "s.npy" else np.loadtxt(name, delimiter=",", skiprows=1)
    np.testing.assert_array_equal(read, data)


@pytest.mark.parametrize(
    ("name", "reason"), [("s.npy", "14,901,161.2 GiB"), ("s.csv", "free"), ("s.png", "at most")]
)
def test_more_than_the_disk_or_a_picture_holds_is_refused_at_once(name, reason):
    with pytest.raises(lipschitz.InputError, match=reason):
        write_samples(Path(name), iter([Samples(np.ones((8, 2)), np.zeros(8, int))]), 10**15, PLANE)
    assert not list(Path().iterdir())


def test_chunks_are_the_same_samples_and_never_come_round_again():
    sampler = Sampler(make_gan(settings(lipschitz.GradientPenalty(), latent_size=32), (2,)))
    chunks = np.concatenate([examples for examples, _ in sampler.chunks(1, 300, 128)])
    np.testing.assert_allclose(chunks, sampler(1, np.zeros(300, int)), atol=1e-5)
    assert not np.allclose(sampler._draw(1, 0, 4), sampler._draw(1, 2**32 // 32, 4))


def font_with(letters, path):
    pen, builder = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((0, 0))
    pen.lineTo((500, 800))
    pen.lineTo((900, 0))
    pen.closePath()
    names, glyph = [".notdef", "triangle"], pen.glyph()
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap(dict.fromkeys(map(ord, letters), "triangle"))
    builder.setupGlyf(dict.fromkeys(names, glyph))
    builder.setupHorizontalMetrics(dict.fromkeys(names, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Triangles", "styleName": "Regular", "psName": "Tri"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


@pytest.mark.slow
@pytest.mark.parametrize("installed", [True, False])
def test_an_installed_font_draws_a_columns_name_and_else_one_note_says_so(installed, monkeypatch):
    found = [font_with("身高आयु", Path("triangles.ttf").absolute())] * installed
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", lambda: found)
    fake_study({"a": [1]}, columns=("身高", "आयु"))
    printed = cli("report", "study").stdout
    assert printed.count("No installed font has the characters आ य ु 身 高") == (not installed)
    (page,) = pypdf.PdfReader("study/figures/samples.pdf").pages
    embedded = [font["/BaseFont"] for font in page["/Resources"]["/Font"].values()]
    assert any("Tri" in name for name in embedded) == installed


def test_a_score_that_is_not_a_number_is_not_called_diverged():
    from lipschitz.analysis.comparison import Comparison
    from lipschitz.reporting.verdict import findings

    sentences = " ".join(findings(Comparison(fake_study({"a": [1, 2], "b": [math.nan] * 2}))))
    assert "not a number for b" in sentences
    assert sentences.count("diverged") == sentences.count("No run diverged") == 1
