"""Label files as people and spreadsheets save them."""

import re

import numpy as np
import pytest

import toys
from command import rap, read, refusal, run
from scene import Scene
from toys import Images

SAME = {
    "CRLF": lambda t: t.replace("\n", "\r\n"),
    "CR": lambda t: t.replace("\n", "\r"),
    "BOM": lambda t: "\ufeff" + t,
    "semicolons": lambda t: t.replace(",", ";"),
    "tabs": lambda t: t.replace(",", "\t"),
    "upper-case header": lambda t: t.replace(
        "ImageId,URL,TrueLabel,TargetClass", "IMAGE ID,URL,true_label,Target Class"
    ),
    "title": lambda t: 'My "best" images, 2026\n\nsep=,\n' + t,
    "empty rows": lambda t: t.replace("\n", "\n\n,,,,\n  \n"),
    "no last newline": lambda t: t.rstrip(),
    "blanks": lambda t: t.replace(",", " , "),
    "trailing separators": lambda t: t.replace("\n", ",,\n"),
    "quotes": lambda t: re.sub(r"(?m)^([^,]*),([^,]*),([^,]*),", r'"\1","\2","\3",', t),
    "line break in a cell": lambda t: t.replace("Doe, J.", 'Doe\n""J""'),
    "decimals": lambda t: re.sub(r"none,(\d+),(\d+)", r"none,\1.0,\2.00", t),
    "index column": lambda t: "," + t.replace("\nimage", "\n7,image"),
    "paths": lambda t: re.sub(r"(image-\d+)", r"images/\1.PNG", t),
}


def assert_labels(scene):
    assert read(scene.output, "id").tolist() == [name.encode() for name in scene.images.ids]
    assert np.array_equal(read(scene.output, "label"), scene.images.labels)
    assert np.array_equal(read(scene.output, "target"), scene.images.targets)
    assert np.array_equal(read(scene.output, "clean"), scene.images.pixels)


def edit(scene, change):
    path = scene.data / "images.csv"
    text = change(path.read_text())
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize("variant", SAME)
def test_a_resaved_file_gives_the_same_labels(scene, variant):
    edit(scene, SAME[variant])
    rap(*scene.attack("--targeted", iterations=1))
    assert_labels(scene)


@pytest.mark.parametrize(
    ("name", "header", "base"),
    [
        ("labels.csv", "filename,label,targeted_label", 0),
        ("val_rs.csv", "filename,label,targeted_label", 1),
        ("f2l.csv", "FileName,TrueLabel,TargetLabel", 1),
        ("Dev_Dataset.CSV", "ImageId,TrueLabel,TargetClass", 1),
    ],
)
def test_each_layout_has_its_own_base(scene, name, header, base):
    (scene.data / "images.csv").unlink()
    rows = zip(
        scene.images.ids, scene.images.labels + base, scene.images.targets + base, strict=True
    )
    (scene.data / name).write_text(
        "\n".join([header, *(f"{i}.png,{label},{target}" for i, label, target in rows)])
    )
    rap(*scene.attack("--targeted", iterations=1))
    assert_labels(scene)


WRONG = {
    "no header with the columns": lambda t: t.split("\n", 1)[1],
    "has a header but no rows": lambda t: t.split("\n", 1)[0],
    "UTF-16": lambda t: t.encode("utf-16"),
    "two columns are named": lambda t: t.replace("Author", "TrueLabel"),
    "line 4: the label 'cat' is not a class number": lambda t: t.replace(
        "image-2,none,3", "image-2,none,cat"
    ),
    "line 4: the label '2.5'": lambda t: t.replace("image-2,none,3", "image-2,none,2.5"),
    "line 4: the label '1,000'": lambda t: t.replace("image-2,none,3", 'image-2,none,"1,000"'),
    "line 4: the label is 0, but": lambda t: t.replace("image-2,none,3", "image-2,none,0"),
    "line 4: the label 11 is not one of the model's classes, 1 to 10": lambda t: t.replace(
        "image-2,none,3", "image-2,none,11"
    ),
    "line 4 has no target": lambda t: t.replace("image-2,none,3,8", "image-2,none,3,"),
    "line 4 has 6 columns": lambda t: t.replace("image-2,none", "image-2,0,5"),
    "lines 4 and 5 both name the image image-2": lambda t: t.replace("image-3,", "image-2,"),
    "line 14: a quote is never closed": lambda t: t + '"oops',
}


@pytest.mark.parametrize("cause", WRONG)
def test_a_wrong_file_is_refused_with_the_cause(scene, cause):
    edit(scene, WRONG[cause])
    message = refusal(*scene.attack("--targeted"))
    assert cause in message
    assert "images.csv" in message
    assert not scene.output.exists()


def test_two_label_files_are_ambiguous_until_one_is_named(scene):
    (scene.data / "labels.csv").write_text("filename,label\nimage-0.png,9\n")
    assert "choose with --labels" in refusal(*scene.attack())
    done = run(*scene.attack("--labels", scene.data / "labels.csv"))
    assert "no row for 11 of the images" in done.stderr
    assert read(scene.output, "label").tolist() == [9]


def test_named_files_each_need_a_row(scene):
    edit(scene, lambda t: t.replace("image-3,", "other,"))
    labels = ("--labels", scene.data / "images.csv")
    assert "has no row for" in refusal(
        *scene.attack(*labels, data=scene.data / "images" / "image-3.png")
    )
    rap(*scene.attack(*labels, data=scene.data / "images" / "image-2.png"))
    assert read(scene.output, "label").tolist() == [2]


@pytest.mark.parametrize(
    ("shift", "cure"), [(0, None), (1, "subtracting 1"), (-1, "adding 1"), (4, "another order")]
)
def test_labels_that_the_surrogate_contradicts_stop_the_run(tmp_path, shift, cure):
    surrogate, pixels = toys.toy("toy_relu"), toys.pictures(60)
    predictions = toys.logits(surrogate, pixels).argmax(1)
    data = Images(
        pixels, [str(i) for i in range(60)], (predictions + shift) % toys.CLASSES, [0] * 60
    )
    scene = Scene(tmp_path, data, surrogate, surrogate)
    if cure:
        assert cure in refusal(*scene.attack())
    rap(*scene.attack(*(["--no-label-check"] if cure else [])))
