import gzip
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import write
from PIL import Image

from lipschitz import InputError
from lipschitz.data import storage
from lipschitz.data.files import images
from lipschitz.data.files.source import FashionMnist, FileData

PIXELS = np.random.RandomState(0).randint(0, 256, (12, 6, 4, 3)).astype(np.uint8)
GREY = PIXELS[..., 0]


def load(path, **options):
    return FileData(path=Path(path), **options).load()


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


@pytest.fixture(params=["in memory", "streamed"])
def either_storage(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(storage, "IN_MEMORY_BYTES", 50)
        monkeypatch.setattr(storage, "BLOCK_BYTES", 1500)


@pytest.mark.parametrize(
    ("array", "kind", "shape"),
    [
        (PIXELS, "image", (6, 4, 3)),
        (GREY, "image", (6, 4)),
        (np.asfortranarray(GREY / 255), "image", (6, 4)),
        (GREY[:, 0].astype(">f4"), "table", (4,)),
        (GREY[:, 0, 0], "table", (1,)),
        (GREY > 99, "image", (6, 4)),
    ],
)
def test_numpy_files(array, kind, shape, either_storage):
    np.save("a.npy", array)
    np.savez_compressed("a.npz", labels=np.arange(12), x=array)
    for dataset in (load("a.npy"), load("a.npz", part=None if array.ndim > 1 else "x")):
        assert (dataset.space.kind, dataset.space.shape) == (kind, shape)
        np.testing.assert_array_equal(dataset.examples[:], array.reshape(12, *shape))
        train = dataset.splits["train"]
        assert kind == "table" or np.abs(train[:]).max() <= 1
        expected = dataset.examples[train.rows]
        if kind == "table":  # its outermost values are pooled
            expected = expected.clip(*np.array([x.bounds for x in dataset.space.encodings]).T)
        tolerance = 0.5 if kind == "table" else 1e-4  # and a whole number's bounds are rounded
        np.testing.assert_allclose(dataset.space.to_data(train[:]), expected, atol=tolerance)


def test_idx_files_alone_or_in_a_folder(either_storage):
    Path("f").mkdir()
    Path("f/t10k-images-idx3-ubyte").write_bytes(idx(GREY[:2]))
    Path("f/t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(GREY[:2])))
    Path("f/train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(GREY[2:])))
    Path("f/train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(idx(GREY[:, 0, 0])))
    np.testing.assert_array_equal(load("f/train-images-idx3-ubyte.gz").examples[:], GREY[2:])
    np.testing.assert_array_equal(FashionMnist(path=Path("f")).load().examples[:], GREY)
    with pytest.raises(InputError, match="apt-get install dataset-fashion-mnist"):
        FashionMnist(path=Path("elsewhere")).load()


def test_cifar_batches(either_storage):
    pictures = np.random.RandomState(0).randint(0, 256, (12, 32, 32, 3)).astype(np.uint8)
    records = [b"\x07" + b"".join(x[..., c].tobytes() for c in range(3)) for x in pictures]
    write("c/batches.meta.txt", "airplane")
    Path("c/data_batch_1.bin").write_bytes(b"".join(records[:10]))
    Path("c/test_batch.bin").write_bytes(b"".join(records[10:]))
    np.testing.assert_array_equal(load("c").examples[:], pictures)
    Path("c/test_batch.bin").write_bytes(records[0][:-1])
    with pytest.raises(InputError, match=r"test_batch\.bin is not a whole"):
        load("c")


def test_bad_arrays():
    np.save("objects.npy", np.array([{}] * 12), allow_pickle=True)
    np.save("first.npy", np.zeros((12, 3, 8, 8)))
    np.save("nan.npy", np.where(np.arange(24).reshape(12, 2) == 7, np.nan, 1))
    np.savez("two.npz", a=GREY, b=GREY)
    Path("cut.npy").write_bytes(Path("first.npy").read_bytes()[:-9])
    Path("cut.gz").write_bytes(gzip.compress(idx(GREY))[:-30])
    Path("huge.gz").write_bytes(gzip.compress(struct.pack(">HBB3I", 0, 8, 3, 2**30, 28, 28)))
    with zipfile.ZipFile("huge.npz", "w") as archive, archive.open("x.npy", "w") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (2**31, 9)}
        np.lib.format.write_array_header_1_0(file, header)
    write("data.pkl", "")
    for name, message in {
        "objects.npy": "never unpickled",
        "first.npy": "channels first",
        "nan.npy": r"index \[3, 1\]: the value is missing.*FileData.skip_bad",
        "two.npz": "FileData.part",
        "cut.npy": "damaged",
        "cut.gz": "damaged",
        "huge.gz": "would unpack to 784",
        "huge.npz": "would unpack to 144",
        "data.pkl": "kind that is not read",
        "nan.npz": "Did you mean nan.npy",
    }.items():
        with pytest.raises(InputError, match=f"{name}.*{message}"):
            load(name)
    assert len(load("nan.npy", skip_bad=True).examples) == 11


def folder(pictures):
    for number, picture in enumerate(pictures):
        Path(f"f/{number // 5}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(f"f/{number // 5}/{number:02}.png")
    return "f"


def replace(number, suffix, image, **options):
    (old,) = Path("f").rglob(f"{number:02}.*")
    old.unlink()
    image.save(old.with_suffix(suffix), **options)


def test_a_folder_of_mixed_images_with_stray_files(either_storage):
    expected = PIXELS.copy()
    expected[1:4] = GREY[1:4, ..., np.newaxis]
    expected[4, 0, 0] = 255
    folder(expected)
    replace(0, ".BMP", Image.fromarray(PIXELS[0]))
    replace(1, ".png", Image.fromarray(GREY[1]))
    replace(2, ".png", Image.fromarray(GREY[2].astype(np.uint16) * 257))
    replace(3, ".Tiff", Image.fromarray((GREY[3] / 255).astype(np.float32)))
    transparent = Image.fromarray(PIXELS[4]).convert("RGBA")
    transparent.putpixel((0, 0), (0, 0, 0, 0))
    replace(4, ".png", transparent)
    replace(5, ".gif", Image.fromarray(PIXELS[5]))
    replace(6, ".tif", Image.fromarray(PIXELS[6]).convert("CMYK"))
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned a quarter clockwise
    replace(7, ".webp", Image.fromarray(np.rot90(PIXELS[7])), lossless=True, exif=exif)
    for name in ("Thumbs.db", "0/._00.png", "__MACOSX/1.png", "notes.txt"):
        write(f"f/{name}", "stray")
    Path("f/loop").symlink_to(Path("f").absolute())
    dataset = load("f")
    np.testing.assert_array_equal(dataset.examples[:], expected.astype(np.uint16) * 257)
    assert load("f", scaling="standard").digest == dataset.digest
    assert dataset.skipped == ("Skipped 4 files with no images to read.",)
    assert "Thumbs.db" in dataset.notes[-1]


def test_grey_images_stay_grey():
    folder(GREY)
    replace(0, ".gif", Image.fromarray(GREY[0]))
    replace(
        1, ".tif", Image.fromarray(GREY[1]), save_all=True, append_images=[Image.new("L", (4, 6))]
    )
    dataset = load("f")
    np.testing.assert_array_equal(dataset.examples, GREY)
    assert dataset.skipped[-1] == "Skipped all but the first frame in 1 file."


def test_bad_image_folders(monkeypatch):
    Path("f").mkdir()
    with pytest.raises(InputError, match="holds no images"):
        load("f")
    folder(PIXELS)
    replace(3, ".JPG", Image.new("RGB", (40, 30), (200, 200, 200)))
    with pytest.raises(InputError, match=r"03.JPG is 30 high .*FileData.size = \(6, 4\)"):
        load("f")
    assert set(load("f", size=[3, 2]).examples[3].ravel()) == {200}
    Path("f/1/05.png").write_bytes(Path("f/1/05.png").read_bytes()[:70])
    with pytest.raises(InputError, match=r"05.png: it cannot be read.*FileData.skip_bad"):
        load("f", size=[3, 2])
    rest = load("f", size=[3, 2], skip_bad=True)
    assert (len(rest.examples), rest.skipped) == (11, ("Skipped 1 bad image.",))
    assert "05.png" in rest.notes[-1]
    monkeypatch.setattr(images, "MOST_PIXELS", 1000)
    with pytest.raises(InputError, match=r"03.JPG: .*over 1,000 pixels"):
        load("f")


def test_notes_name_what_was_left_out_but_not_the_users_folders():
    values = np.arange(40.0).reshape(20, 2)
    values[3] = np.nan
    np.savez("a.npz", x=values, labels=np.arange(20))
    example, arrays = load(Path("a.npz").absolute(), skip_bad=True).skipped
    assert arrays.endswith("other arrays: labels.")
    assert example == "Skipped 1 bad example."


def sides(dataset, keys):
    """Returns the number of splits that the most divided group is in."""
    in_splits = [set(keys[split.rows]) for split in dataset.splits.values()]
    return max(sum(key in present for present in in_splits) for key in keys)


def test_an_array_of_an_npz_file_groups_its_examples():
    values = np.random.RandomState(0).normal(size=(60, 2))
    patients = np.repeat([f"P{n}" for n in range(15)], 4)
    np.savez("a.npz", x=values, patient=patients, short=patients[1:])
    assert sides(load("a.npz", group="patient"), patients) == 1
    assert sides(load("a.npz", group=False), patients) == 3
    with pytest.raises(InputError, match="one group for each example"):
        load("a.npz", group="short")
    np.save("a.npy", values)
    assert load("a.npy", group=False).groups is None
    with pytest.raises(InputError, match=r"FileData\.group does not apply"):
        load("a.npy", group="patient")


def test_subfolders_group_their_images_unless_they_are_the_classes():
    folder(np.random.RandomState(0).randint(0, 256, (40, 4, 4)).astype(np.uint8))
    assert sides(load("f", group="folder"), np.arange(40) // 5) == 1
    assert sides(load("f"), np.arange(40) // 5) > 1
    with pytest.raises(InputError, match="Each class is one folder"):
        load("f", group="folder", label="folder")
    with pytest.raises(InputError, match=r"FileData\.group = 'folder'"):
        load("f", group="patient")


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (np.array([1000001.0, 1000002.0]), ("1000001", "1000002")),
        (np.array([0.1234567, 0.1234568]), ("0.1234567", "0.1234568")),
        (np.array([0.1, 2], np.float32), ("0.1", "2")),
    ],
)
def test_float_labels_keep_distinct_names(labels, names):
    np.savez("a.npz", x=GREY, y=np.tile(labels, 6))
    assert load("a.npz", label="y").space.classes.values == names
