"""What `ingot train` makes of stored values: it guesses nothing, and targets follow images."""

import struct

import numpy as np
import pytest

from tests.support.graph import Graph, f32, i64, normal
from tests.support.pictures import png, random_pixels
from tests.support.records import serialized, write_records
from tests.support.tensor_files import zipped
from tests.support.training import compile_for_training, linear, train

HEIGHT, WIDTH, COUNT = 4, 6, 16


def recorder(ingot, shape):
    """One step at rate 1 leaves minus the mean sample, over its size, in the weight."""
    g = Graph()
    y = g.Mul(g.input("x", ["batch", *shape]), g.constant(np.zeros(shape, np.float32), "w"))
    return compile_for_training(ingot, g.model(y=y), "sgd", "--train", "w", loss="output:y")


def seen(ingot, bundle, data, *flags):
    weight = train(ingot, bundle, data, "--lr", 1, *flags).weights["w"]
    return -weight * weight.size


def records(ingot, *examples):
    return write_records(ingot.new_path(".tfrecords"), examples)


def refusal(ingot, bundle, data, *flags):
    data = ingot.inputs_file(data) if isinstance(data, dict) else data
    return ingot.call("train", bundle, "--data", data, *flags, status=2).stderr


# Bytes


@pytest.mark.parametrize(
    ("stored", "flags", "value"),
    [
        (b"12.25", (), 12.25),
        (b" -3e2\n", (), -300),
        (b"12.5", ("--stored-type", "x=text"), 12.5),
        (b"0", ("--stored-type", "x=text"), 0),
        (b"0", ("--stored-type", "x=u8"), 48),
        (struct.pack("<f", 12.5), (), 12.5),
        (struct.pack("<i", 7), ("--stored-type", "x=i32"), 7),
        (serialized(np.array([2.5])), (), 2.5),
        (serialized(i64([7])), (), 7),
    ],
)
def test_a_number_in_a_byte_string(ingot, stored, flags, value):
    assert seen(ingot, recorder(ingot, [1]), records(ingot, {"x": stored}), *flags) == value


@pytest.mark.parametrize("stored", [b"12.5", b"0", b"cats", struct.pack("<i", 7)])
def test_bytes_that_could_be_two_things(ingot, stored):
    data = records(ingot, {"x": f32([1])}, {"x": stored})
    message = refusal(ingot, recorder(ingot, [1]), data)
    assert f"{data.name}': record 1, feature 'x'" in message
    assert "--stored-type x=TYPE" in message


@pytest.mark.parametrize("size", [3, 14, 15])
def test_a_serialized_tensor_is_not_taken_for_raw_bytes(ingot, size):
    array = normal(size)
    bundle = recorder(ingot, [size])
    np.testing.assert_allclose(
        seen(ingot, bundle, records(ingot, {"x": serialized(array)})), array, 1e-6
    )
    bundle = recorder(ingot, [len(serialized(array))])
    assert f"f32[{size}]" in refusal(ingot, bundle, records(ingot, {"x": serialized(array)}))


def test_a_class_as_text(ingot):
    bundle, x = compile_for_training(ingot, linear(), "sgd"), normal(5)
    as_text = records(ingot, {"x": x, "label": b"2"})
    assert "--stored-type label=TYPE" in refusal(ingot, bundle, as_text)
    expected = train(ingot, bundle, records(ingot, {"x": x, "label": 2})).saved
    assert train(ingot, bundle, as_text, "--stored-type", "label=text").saved == expected


def test_raw_pixels_need_their_order(ingot):
    bundle, pixels = recorder(ingot, [3, HEIGHT, WIDTH]), random_pixels(HEIGHT, WIDTH, 3)
    planes = pixels.transpose(2, 0, 1)
    message = refusal(ingot, bundle, records(ingot, {"x": pixels.tobytes()}))
    assert "--stored-shape 4x6x3" in message
    for stored, flags in [
        (pixels.tobytes(), ("--stored-shape", "4x6x3")),
        (planes.tobytes(), ("--stored-shape", "x=3x4x6")),
        (serialized(pixels), ()),
        (png(pixels), ()),
    ]:
        actual = seen(ingot, bundle, records(ingot, {"x": stored}), *flags)
        np.testing.assert_allclose(actual, planes, rtol=1e-5)


GREY, COLOURS = random_pixels(HEIGHT, WIDTH), random_pixels(256, 3)


@pytest.mark.parametrize(
    ("stored", "pixels"),
    [
        (png(GREY), np.dstack([GREY] * 3)),
        (png(np.dstack([GREY, 255 - GREY])), np.dstack([GREY] * 3)),
        (png(GREY.astype(np.uint16) * 257), np.dstack([GREY] * 3)),
        (png(GREY, COLOURS), COLOURS[GREY]),
        (png(np.dstack([COLOURS[GREY], GREY])), COLOURS[GREY]),
    ],
    ids=["grey", "grey and alpha", "16 bits", "palette", "alpha"],
)
def test_each_kind_of_png_is_standardised(ingot, stored, pixels):
    flags = ("--mean", "120, 110,100", "--std", "50,60,70", "--image", "x:HWC")
    actual = seen(ingot, recorder(ingot, pixels.shape), records(ingot, {"x": stored}), *flags)
    np.testing.assert_allclose(actual, (pixels - f32([120, 110, 100])) / [50, 60, 70], atol=1e-5)


def test_a_mean_in_other_units_than_the_pixels(ingot):
    data = records(ingot, {"x": png(COLOURS[GREY])})
    flags = ("--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225")
    assert "by 255" in refusal(ingot, recorder(ingot, [3, HEIGHT, WIDTH]), data, *flags)


def test_a_damaged_png_is_named(ingot):
    data = records(ingot, {"x": png(GREY)[:-20]})
    message = refusal(ingot, recorder(ingot, [1, HEIGHT, WIDTH]), data)
    assert "record 0, feature 'x'" in message
    assert "PNG" in message


# Inputs and targets


def copier(ingot, channels, loss="mse", last=None, size=(HEIGHT, WIDTH)):
    """Each channel of its output is its input's first, so the loss shows any misalignment."""
    g = Graph()
    weight = np.zeros((channels, 3, 1, 1), np.float32)
    weight[:, 0] = 1
    y = g.Conv(g.input("x", ["batch", 3, *size]), g.constant(weight))
    return compile_for_training(ingot, g.model(y=last(g, y) if last else y), "sgd", loss=loss)


def loss_of(ingot, bundle, data, *flags):
    return train(ingot, bundle, data, "--lr", 0, *flags).summary["loss"]


MOVES = [("--random-flip",), ("--random-crop",), ("--random-crop", "--random-flip", "--resize", 12)]
LARGE = normal(COUNT, 3, 2 * HEIGHT, 2 * WIDTH)


@pytest.mark.parametrize("moves", MOVES)
@pytest.mark.parametrize("channels", [None, 1, 3, 17])
def test_a_target_moves_with_its_image(ingot, channels, moves):
    bundle = copier(ingot, channels or 1, last=None if channels else lambda g, y: g.Squeeze(y, [1]))
    label = LARGE[:, :1].repeat(channels, axis=1) if channels else LARGE[:, 0]
    assert loss_of(ingot, bundle, {"x": LARGE, "label": label}, *moves) < 1e-10
    assert loss_of(ingot, bundle, {"x": LARGE, "label": label[..., ::-1]}, *moves) > 0.1


@pytest.mark.parametrize("form", ["indices", "one-hot", "png", "palette"])
def test_a_class_mask_moves_with_its_image(ingot, form):
    def last(g, y):
        return g.Mul(g.Abs(g.Sub(y, f32([0, 1, 2, 3, 4]).reshape(5, 1, 1))), -100.0)

    bundle = copier(ingot, 5, "softmax-cross-entropy", last)
    masks = random_pixels(COUNT, 2 * HEIGHT, 2 * WIDTH, high=5)
    store = {
        "indices": i64,
        "one-hot": lambda mask: serialized(f32(np.eye(5)[mask]).transpose(2, 0, 1)),
        "png": png,
        "palette": lambda mask: png(mask, COLOURS),
    }[form]
    data = records(ingot, *({"x": png(mask), "label": store(mask)} for mask in masks))
    flags = ("--lr", 0, "--random-crop", "--random-flip", "--eval-data", data)
    summary = train(ingot, bundle, data, *flags).summary
    assert (summary["loss"], summary["eval_accuracy"]) == (pytest.approx(0, abs=1e-6), 1)


def test_resizing_makes_up_no_class(ingot):
    def last(g, y):
        return g.Add(g.Mul(y, 0.0), f32([0, -100, 0]).reshape(3, 1, 1))

    masks = 2 * random_pixels(COUNT, 7, 11, high=2)
    data = records(ingot, *({"x": png(mask), "label": png(mask)} for mask in masks))
    bundle = copier(ingot, 3, "softmax-cross-entropy", last)
    assert loss_of(ingot, bundle, data, "--resize", 5) == pytest.approx(np.log(2))


@pytest.mark.parametrize("channels", [1, 3])
def test_values_change_in_inputs_only(ingot, channels):
    bundle, x = copier(ingot, channels), normal(COUNT, 3, HEIGHT, WIDTH)
    label = x[:, :1].repeat(channels, axis=1)
    flags = ("--mean", 2, "--scale", 0.25)
    assert loss_of(ingot, bundle, {"x": x, "label": (label - 2) / 4}, *flags) < 1e-10
    flags = ("--scale", 0.25, "--scale", "label=0.5")
    assert loss_of(ingot, bundle, {"x": x, "label": label / 2}, *flags) < 1e-10
    flags = ("--mean", 2, "--scale", 0.25, "--feature", "label=x")
    assert channels == 1 or loss_of(ingot, bundle, {"x": label}, *flags) < 1e-10


def test_a_target_of_another_size_is_asked_about(ingot):
    bundle, x = copier(ingot, 1, last=halved), normal(COUNT, 3, HEIGHT, WIDTH)
    data = {"x": x, "label": x[:, :1].reshape(COUNT, 1, 2, 2, 3, 2).mean((3, 5))}
    assert "--map label" in refusal(ingot, bundle, data, "--random-flip")
    assert loss_of(ingot, bundle, data, "--random-flip", "--map", "label") < 1e-10
    assert loss_of(ingot, bundle, data, "--random-flip", "--plain", "label") > 0.01


def halved(g, y):
    return g.AveragePool(y, kernel_shape=[2, 2], strides=[2, 2])


@pytest.mark.parametrize("step", [("--random-flip",), ("--random-crop",), ("--resize", HEIGHT)])
def test_a_target_that_may_be_coordinates_is_asked_about(ingot, step):
    g = Graph()
    pixels = g.Flatten(g.input("x", ["batch", 3, HEIGHT, WIDTH]))
    model = g.model(y=g.MatMul(pixels, g.weight(72, 4)))
    bundle = compile_for_training(ingot, model, "sgd", loss="mse")
    data = {"x": np.ones((2, 3, HEIGHT, WIDTH), np.float32), "label": normal(2, 4)}
    assert "may be coordinates" in refusal(ingot, bundle, data, *step)
    expected = train(ingot, bundle, data).saved
    assert train(ingot, bundle, data, *step, "--plain", "label").saved == expected


def test_a_crop_does_not_cut_through_the_pixels_of_a_coarser_map(ingot):
    data = {"x": LARGE, "label": LARGE[:, :1].reshape(COUNT, 1, HEIGHT, 2, WIDTH, 2).mean((3, 5))}
    flags = ("--map", "label", "--random-crop", "--random-flip")
    assert loss_of(ingot, copier(ingot, 1, last=halved), data, *flags) < 1e-10


def test_images_and_maps_of_any_size(ingot):
    bundle = copier(ingot, 1, last=halved, size=("height", "width"))
    examples = [
        {"x": serialized(x), "label": serialized(x[:1].reshape(1, -1, 2, WIDTH, 2).mean((2, 4)))}
        for x in (LARGE[0], LARGE[1, :, :HEIGHT], LARGE[2], LARGE[3])
    ]
    data = records(ingot, *examples)
    assert (
        loss_of(ingot, bundle, data, "--random-flip", "--batch-size", 1, "--accumulate", 4) < 1e-10
    )
    assert loss_of(ingot, bundle, data, "--pad", "x=0", "--pad", "label=0") < 1e-10
    assert "--dim" in refusal(ingot, bundle, data, "--random-crop")


def test_whole_floats_may_be_classes_or_not(ingot):
    x = f32(random_pixels(COUNT, 3, 2 * HEIGHT, 2 * WIDTH))
    bundle, data = copier(ingot, 1), {"x": x, "label": x[:, :1]}
    assert "--map label:nearest" in refusal(ingot, bundle, data, "--resize", 5)
    assert loss_of(ingot, bundle, data, "--resize", 5, "--map", "label:linear") < 1e-8
    assert loss_of(ingot, bundle, data, "--resize", 5, "--map", "label:CHW:nearest") > 100


def test_which_of_two_inputs_is_the_image_is_asked(ingot):
    g = Graph()
    a, b = (g.input(name, ["batch", 3, HEIGHT, WIDTH]) for name in "ab")
    y = g.Mul(g.Sub(a, b), g.constant(f32([1]), "w"))
    bundle = compile_for_training(ingot, g.model(y=y), "sgd", "--train", "w", loss="mse")
    x = normal(COUNT, 3, HEIGHT, WIDTH)
    data = {"a": 2 * x, "b": x, "label": 0 * x}
    assert "--image INPUT" in refusal(ingot, bundle, data, "--scale", 0.5)
    assert loss_of(ingot, bundle, data, "--scale", 0.5, "--image", "a", "--random-flip") == 0


# Folders of images


def write_folder(folder, images):
    for name, contents in images.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)
    return folder


@pytest.fixture
def classifier(ingot):
    g = Graph()
    pixels = g.Flatten(g.input("x", ["batch", 3, HEIGHT, WIDTH]))
    return compile_for_training(ingot, g.model(y=g.MatMul(pixels, g.weight(72, 3))), "sgd")


def test_a_folder_of_images_by_class(ingot, classifier):
    pixels = random_pixels(4, HEIGHT, WIDTH, 3)
    names = ["ant/b.png", "ant/more/a.PNG", "bee/really a png.jpg", "été/0.png"]
    litter = ["ant/.DS_Store", "bee/._a.png", "bee/Thumbs.db", ".cache/a.png", "README.txt"]
    files = dict(zip(names, map(png, pixels), strict=True)) | dict.fromkeys(litter, b"litter")
    folder = write_folder(ingot.folder / "train", files)
    held_out = write_folder(ingot.folder / "test", {"été/0.png": png(pixels[3])})
    arrays = {"x": pixels, "label": i64([0, 0, 1, 2])}
    last = ingot.inputs_file({name: array[3:] for name, array in arrays.items()})

    flags = ("--scale", 0.01, "--batch-size", 1, "--eval-data")
    expected, run = (
        train(ingot, classifier, arrays, *flags, last),
        train(ingot, classifier, folder, *flags, held_out),
    )
    assert (run.saved, run.summary["eval_loss"]) == (expected.saved, expected.summary["eval_loss"])
    assert run.summary["classes"] == ["ant", "bee", "été"]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a/1.png": png(GREY), "b/2.gif": b"GIF89a"}, "image 'b/2.gif': it is a GIF image"),
        ({"a/1.png": png(GREY), "b/2.png": b""}, "image 'b/2.png': it is empty"),
        ({"a/1.png": png(GREY), "b/notes.txt": b""}, "the class 'b' has no images"),
        ({"a/1.png": png(random_pixels(9, 9))}, "give --resize 4 to scale it down"),
        ({"train/a/1.png": png(GREY), "val/a/1.png": png(GREY)}, "the parts of a data set"),
        ({"1.png": png(GREY)}, "no subfolders"),
        ({f"{name}/1.png": png(GREY) for name in "abcd"}, "the model has 3 classes"),
    ],
)
def test_a_bad_folder(ingot, classifier, files, words):
    assert words in refusal(ingot, classifier, write_folder(ingot.folder / "images", files))


def test_a_link_that_leads_back(ingot, classifier):
    folder = write_folder(ingot.folder / "images", {"a/1.png": png(GREY)})
    (folder / "a" / "loop").symlink_to("..")
    assert "loop' is a link to a folder that it lies in" in refusal(ingot, classifier, folder)


def test_resuming_does_not_renumber_the_classes(ingot, classifier):
    folder = write_folder(ingot.folder / "images", {"b/1.png": png(GREY), "c/1.png": png(GREY)})
    flags = ("--scale", 0.01, "--checkpoint-dir", "run", "--epochs")
    ingot.call("train", classifier, "--data", folder, *flags, 1)
    write_folder(folder, {"a/1.png": png(GREY)})
    message = refusal(ingot, classifier, folder, *flags, 2)
    assert "the folder 'b' was class 0, and would now be class 1" in message
    (folder / "a").rename(folder / "d")
    assert ingot.report("train", classifier, "--data", folder, *flags, 2)["resumed_from"] == 1


def test_a_centre_that_would_lose_most_of_an_array(ingot, classifier):
    data = {"x": random_pixels(1, 3 * HEIGHT, 3 * WIDTH, 3), "label": i64([0])}
    assert "give --resize 4 to scale it down" in refusal(ingot, classifier, data)


def test_a_label_of_255_is_offered_to_be_ignored(ingot, classifier):
    data = {"x": random_pixels(1, HEIGHT, WIDTH, 3), "label": i64([255])}
    assert "--ignore-label 255" in refusal(ingot, classifier, data)


def test_a_held_out_class_that_training_lacks(ingot, classifier):
    first = write_folder(ingot.folder / "train", {"a/1.png": png(GREY), "b/1.png": png(GREY)})
    second = write_folder(ingot.folder / "test", {"c/1.png": png(GREY)})
    assert "'c'" in refusal(ingot, classifier, first, "--eval-data", second)


@pytest.mark.parametrize(
    ("contents", "kind"),
    [
        (b"x,label\n1,2\n3,4\n", "such as CSV"),
        (b'{"x": [1, 2], "label": 1}\n', "a JSON file"),
        ("x,label\n1,2\n".encode("utf-16"), "UTF-16"),
        (b"PAR1" + bytes(40), "a Parquet file"),
        (b"\x89HDF\r\n\x1a\n" + bytes(40), "an HDF5 file"),
        (zipped({"a/1.png": png(GREY)}), "a zip archive"),
        (png(GREY), "a PNG image"),
        (linear().SerializeToString(), "an ONNX model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_another_kind_is_named(ingot, classifier, contents, kind):
    (ingot.folder / "data").write_bytes(contents)
    message = refusal(ingot, classifier, "data")
    assert kind in message
    assert "damaged" not in message
