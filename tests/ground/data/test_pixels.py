"""Raw pixels, images in npz and IDX files, and rasters in every layout that tifffile and Pillow write."""

import gzip
import struct
import tracemalloc

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from data_support import SATELLITES, load, same
from flightsw import InputError
from flightsw_ground.data import DataSettings, Preprocessing, assess, prepare
from flightsw_ground.data.decoding import decode
from flightsw_plugins.partitions import Iid

RNG = np.random.default_rng(0)
Y = np.arange(40) % 2
X = (RNG.integers(0, 100, (40, 3, 6, 6)) + 150 * Y[:, None, None, None]).astype(np.uint8)
LAST = np.moveaxis(X, 1, 3)
CUBE = RNG.integers(0, 28000, (13, 40, 40)).astype(np.uint16)


def load_pixels(source, **settings):
    return prepare(
        DataSettings(str(source), **settings),
        Iid(),
        SATELLITES,
        4,
        "standard",
        1,
        pixels=True,
        dtype="float32",
    )


def save_set(folder, images, write=tifffile.imwrite, suffix=".tif", **options):
    """Classes alternate, so a folder lists them in another order."""
    for number, image in enumerate(images):
        (folder / str(number % 2)).mkdir(parents=True, exist_ok=True)
        write(folder / str(number % 2) / f"{number:02}{suffix}", image, **options)
    return folder


def save_png(path, image):
    Image.fromarray(image).save(path)


def parts_of(x, y, names=("x_train", "y_train", "x_test", "y_test")):
    return dict(zip(names, (x[:30], y[:30], x[30:], y[30:]), strict=True))


@pytest.mark.parametrize(
    "arrays",
    [
        parts_of(X, Y),
        parts_of(LAST, Y[:, None], ("train_images", "train_labels", "test_images", "test_labels")),
        parts_of(LAST / 255, np.eye(2)[Y], ("X_train", "Y_train", "X_test", "Y_test")),
        parts_of(X.astype(np.float32), Y.astype(float), ("trainX", "trainY", "testX", "testY")),
        parts_of(X.astype(int), Y.astype("S1"), ("arr_0", "arr_1", "arr_2", "arr_3")),
    ],
)
def test_an_npz_gives_its_own_pixels_and_test_set(tmp_path, arrays):
    np.savez(path := tmp_path / "set.npz", **arrays)
    dataset = load_pixels(path)
    assert (dataset.classes, dataset.preprocessing.image_shape) == (("0", "1"), (3, 6, 6))
    assert dataset.test.features.dtype == np.float32
    np.testing.assert_array_equal(dataset.test.features, (X[30:] / 255).astype(np.float32).reshape(10, -1))
    assert dataset.test.labels.tolist() == Y[30:].tolist()
    for rows in (dataset.train, dataset.validation, *(shard.train for shard in dataset.shards.values())):
        assert ((rows.features.mean(1) > 0.5) == rows.labels).all()
    assert all(np.shares_memory(s.train.features, dataset.train.features) for s in dataset.shards.values())
    saved = Preprocessing.from_arrays(dataset.preprocessing.to_arrays())
    images = list(arrays.values())[2]
    for new in (path, images, list(images)):
        np.testing.assert_array_equal(saved.transform(new, dtype="float32"), dataset.test.features)
    np.testing.assert_array_equal(saved.transform(images[0], dtype="float32"), dataset.test.features[:1])


def save_idx(path, array):
    content = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype("u1").tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def test_idx_files_find_each_other(tmp_path):
    names = (
        "train-images-idx3-ubyte.gz",
        "train-labels-idx1-ubyte",
        "t10k-images.idx3-ubyte",
        "t10k-labels-idx1-ubyte.gz",
    )
    for name, array in parts_of(X[:, 0], Y, names).items():
        save_idx(tmp_path / name, array)
    np.savez(tmp_path / "set.npz", **parts_of(X[:, 0], Y))
    dataset = load_pixels(tmp_path / "set.npz")
    assert all(same(load_pixels(tmp_path / name), dataset) for name in ("", *names))
    assert [len(dataset.preprocessing.transform(tmp_path / name)) for name in names[::2]] == [30, 10]
    (tmp_path / names[1]).write_bytes((tmp_path / names[1]).read_bytes()[:-1])
    with pytest.raises(InputError, match="does not fit its shape"):
        load_pixels(tmp_path)
    (tmp_path / names[1]).unlink()
    with pytest.raises(InputError, match="train-images has no labels"):
        load_pixels(tmp_path)


def test_files_and_arrays_give_the_same_pixels_and_the_same_features(tmp_path):
    order = np.argsort(Y, kind="stable")
    np.savez(tmp_path / "set.npz", x=X[order], y=Y[order])
    folder = save_set(tmp_path / "set", LAST, save_png, ".png")
    assert same(load_pixels(folder), load_pixels(tmp_path / "set.npz"))
    assert same(load(folder), load(tmp_path / "set.npz"))
    for kind in ("compact", "pixels"):
        asked = load_pixels(folder, image_features=kind)
        assert (asked.feature_count <= 4, asked.preprocessing.image_shape) == (True, None)


def test_an_image_of_another_size_is_resized_with_a_note(tmp_path):
    folder = save_set(tmp_path, [*X[:, 0], np.zeros((9, 12), np.uint8)], save_png, ".png")
    dataset = load_pixels(folder)
    assert dataset.preprocessing.image_shape == (1, 6, 6)
    assert "resized to 6 by 6" in dataset.notes[0]
    assert "40.png" in dataset.notes[0]
    assert load_pixels(folder, image_size=4).feature_count == 16


@pytest.mark.parametrize("dtype", ["u2", ">u2", "i2", "f4", "f8"])
@pytest.mark.parametrize(
    ("axis", "options"),
    [
        (2, {"planarconfig": "contig"}),
        (2, {"planarconfig": "contig", "tile": (16, 16), "compression": "lzw", "predictor": True}),
        (0, {"planarconfig": "separate", "rowsperstrip": 7, "compression": "zstd", "bigtiff": True}),
        (0, {"metadata": None}),
        (0, {"ome": True}),
        (0, {}),
        (2, {}),
    ],
)
def test_every_layout_of_tiff_gives_every_value(tmp_path, dtype, axis, options):
    values = (CUBE - (0 if "u" in dtype else 9000.25)).astype(dtype)
    tifffile.imwrite(tmp_path / "t.tif", np.moveaxis(values, 0, axis), photometric="minisblack", **options)
    np.testing.assert_array_equal(decode((tmp_path / "t.tif").read_bytes(), []).values, values)


def test_overviews_are_not_bands_and_added_pages_are(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "t.tif") as file:
        file.write(CUBE[0])
        file.write(CUBE[0, ::2, ::2], subfiletype=1)
        file.write(CUBE[1])
    np.testing.assert_array_equal(decode(path.read_bytes(), []).values, CUBE[:2])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_is_turned_as_pillow_turns_it(tmp_path, orientation):
    tifffile.imwrite(path := tmp_path / "t.tif", LAST[0, :4], extratags=[(274, "H", 1, orientation)])
    with Image.open(path) as image:
        np.testing.assert_array_equal(np.moveaxis(decode(path.read_bytes(), []).values, 0, 2), image)


def test_png_and_ppm_keep_sixteen_bits_of_colour():
    rgb = np.ascontiguousarray(np.moveaxis(CUBE[:3], 0, 2))
    for content in (imagecodecs.png_encode(rgb), b"P6\n# note\n40 40\n65535\n" + rgb.astype(">u2").tobytes()):
        np.testing.assert_array_equal(decode(content, []).values, CUBE[:3])


@pytest.mark.slow
@pytest.mark.parametrize("loader", [load, load_pixels])
@pytest.mark.parametrize(
    ("dtype", "bands", "low", "step"),
    [
        ("u2", 13, 300, 100),
        ("u1", 4, 20, 90),
        ("i2", 2, -900, 100),
        ("f4", 1, 0.001, 0.001),
        ("u2", 30, 9, 40),
    ],
)
def test_a_class_that_shows_only_in_the_low_bits_of_the_last_band_is_learnt(
    tmp_path, loader, dtype, bands, low, step
):
    images = low + step * RNG.random((40, bands, 5, 5)) / 4
    images[:, -1] += step * Y[:, None, None]
    folder = save_set(tmp_path, images.astype(dtype), photometric="minisblack")
    dataset = loader(folder, test_source=str(folder))
    assert assess(dataset, dataset.test.labels)["classical_accuracy"] == 1
    saved = Preprocessing.from_arrays(dataset.preprocessing.to_arrays())
    np.testing.assert_allclose(saved.transform(folder), dataset.test.features, atol=1e-6)
    np.testing.assert_allclose(saved.transform(images.astype(dtype)[0]), dataset.test.features[:1], atol=1e-3)


def test_bands_are_picked_in_their_order(tmp_path):
    images = RNG.integers(3000, 4000, (40, 5, 6, 6)).astype(np.uint16)
    folder = save_set(tmp_path, images, photometric="minisblack")
    dataset = load_pixels(folder, bands=(4, 1))
    np.testing.assert_allclose(
        dataset.preprocessing.transform(images[0])[0], images[0, [3, 0]].ravel() / 4095, 1e-6
    )
    with pytest.raises(InputError, match=r"5 bands, and so no band 6 for data\.bands"):
        load(folder, bands=(6,))
    with pytest.raises(InputError, match=r"data\.bands has no effect"):
        load("statlog", bands=(1,))
    with pytest.raises(InputError, match="4 bands of 8 bits, but the model takes 5 of whole numbers"):
        load(folder).preprocessing.transform(Image.new("RGBA", (6, 6)))


def test_pixels_with_no_data_are_filled_and_reported(tmp_path):
    images = np.full((40, 6, 6), 0.25, np.float32) + Y[:, None, None].astype(np.float32) / 2
    images[:, 0, :3] = -9999, np.nan, np.finfo(np.float32).min
    dataset = load_pixels(save_set(tmp_path, images, extratags=[(42113, "s", 0, "-9999")]))
    assert set(dataset.train.features.ravel().tolist()) == {0.25, 0.75}
    assert "no data" in dataset.notes[0]


def test_images_that_are_not_alike_are_refused(tmp_path):
    with pytest.raises(InputError, match="Save the images alike"):
        load(save_set(tmp_path, [CUBE[0] if row % 4 < 2 else X[0, 0] for row in range(40)]))


@pytest.mark.slow
def test_mnist_takes_little_more_than_one_copy_and_its_baseline_is_the_published_one(real_data):
    tracemalloc.start()
    dataset = load_pixels(real_data / "mnist.npz")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1.5 * 70_000 * 784 * 4
    assert assess(dataset, dataset.test.labels)["classical_accuracy"] == pytest.approx(0.924, abs=0.005)
