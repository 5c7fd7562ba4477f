"""Data sets with class folders, or with label files that have no header."""

import json
from importlib.resources import files

import pytest
from PIL import Image

import toys
from command import rap, read, refusal

SYNSETS = (files("timm.data") / "_info/imagenet_synsets.txt").read_text().split()
NAMES = [f"ILSVRC2012_val_0000000{i}" for i in (1, 2, 3)]
CLASSES = [65, 970, 230]  # of those three images
DEVKIT = "ILSVRC2012_validation_ground_truth.txt"


def save(folder, paths):
    for path, pixels in zip(paths, toys.pictures(len(paths), 8, 8), strict=True):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / path, "PNG")
    return folder


def attack(folder, *options):
    output = folder.parent / "run.h5"
    return (
        "attack",
        folder,
        "-o",
        output,
        "--surrogate",
        "random:toy_relu",
        "--method",
        "fgsm",
        *options,
    )


def labels(folder, *options, name="label"):
    output = folder.parent / "run.h5"
    output.unlink(missing_ok=True)
    rap(*attack(folder, *options))
    return dict(zip((i.decode() for i in read(output, "id")), read(output, name), strict=True))


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ([f"{SYNSETS[c]}/{c}.JPEG" for c in (0, 500, 999)], {"0": 0, "500": 500, "999": 999}),
        (["2/a.png", "10/b.png", "007/c.png", "__MACOSX/d.png"], {"a": 2, "b": 10, "c": 7}),
        (
            ["images/dog/a.png", "images/cat/a.png", "images/Yak/b.png"],
            {"Yak-b": 0, "cat-a": 1, "dog-a": 2},
        ),
    ],
)
def test_folders_are_classes(tmp_path, paths, expected):
    assert labels(save(tmp_path / "data", paths)) == expected


@pytest.mark.parametrize(
    ("paths", "options", "cause"),
    [
        (["n01440764/a.png", "n99999999/b.png"], (), "n99999999 is neither"),
        (["val/a.png"], (), "name that folder"),
        (["1/a.png", "1000/b.png"], (), "class 1000"),
        (["1/a.png", "2/b.png"], ("--targeted",), "--target random"),
    ],
)
def test_folders_that_are_not_classes_are_refused(tmp_path, paths, options, cause):
    assert cause in refusal(*attack(save(tmp_path / "data", paths), *options))


ROWS = list(zip(NAMES, CLASSES, strict=True))
LISTS = {
    "val.txt": "".join(f"{name}.JPEG {c}\n" for name, c in ROWS),
    "prefixed.txt": "".join(f"val/{name}.jpeg  {c}\r\n" for name, c in ROWS),
    "resaved.txt": "\ufeffSheet 1\n\n"
    + "".join(f'"{name}.JPEG"\t{c}.0\t\n\t\n' for name, c in ROWS),
    "robustbench.txt": "\n".join(f"{SYNSETS[c]}/{name}.JPEG" for name, c in ROWS),
    "ares.txt": "".join(f"{name}.JPEG {c} 5\n" for name, c in ROWS),
    "TransF5000_val.json": json.dumps(
        {"root": "/x", "samples": [[f"y/{name}.JPEG", c] for name, c in ROWS]}
    ),
    DEVKIT: "490\n361\n171\n",
}


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("name", LISTS)
def test_every_list_gives_the_same_labels(tmp_path, name, nested):
    data = save(tmp_path / "data", [f"{SYNSETS[c] if nested else '.'}/{n}.JPEG" for n, c in ROWS])
    (data / name).write_text(LISTS[name])
    found = name in {"val.txt", "TransF5000_val.json", DEVKIT}
    assert labels(data, *(() if found else ("--labels", data / name))) == dict(ROWS)
    if name == "ares.txt":
        assert set(labels(data, "--labels", data / name, "--targeted", name="target").values()) == {
            5
        }


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("numbers.txt", "490\n361\n171\n", "labels alone"),
        ("list.txt", "a.png one\nb.png 2\n", "line 1 is not IMAGE LABEL"),
        ("list.txt", "a.png 1\nb 2\n", "line 2 is not"),
        ("list.txt", "a.png\n", "has no label"),
        (DEVKIT, "0\n5\n", "line 1 is not a class from 1"),
        ("list.csv", "a.png,1\nb.png,2\n", "no header"),
        ("list.json", '{"samples": [["a.png", -1]]}', "sample 1"),
        ("list.json", "{", "line 1"),
    ],
)
def test_an_ambiguous_list_is_refused(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    assert cause in refusal(
        *attack(save(tmp_path / "data", ["a.png", "b.png"]), "--labels", tmp_path / name)
    )
