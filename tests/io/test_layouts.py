"""Data sets with class folders, or with label files that have no header."""

import json
import shutil
from importlib.resources import files

import numpy as np
import pytest
from PIL import Image
from torchvision.datasets import ImageFolder

import sweeps
import toys
from command import rap, read, refusal, run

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
        (["n01440764/a.png", "n99999999/b.png"], (), "n99999999 is not one of ImageNet's"),
        (["1/a.png", "other/b.png"], (), "other is neither"),
        (["train/cat/a.png", "val/cat/b.png"], (), "the splits train and val"),
        (["a.png", "b.png", "cat/c.png", "dog/d.png"], (), "2 images at its top and 2 in"),
        (["images/a.png", "cat/b.png", "dog/c.png"], (), "and outside it"),
        (["a.png"], ("--class-order", "text"), "is for class folders"),
        (["1/a.png", "1000/b.png"], ("--limit", 1), "class 1000"),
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
    "wordnet.txt": "".join(f"{name}.JPEG {SYNSETS[c]}\n" for name, c in ROWS),
    "windows.txt": "".join(f"C:\\val\\{name}.JPEG {c}\r\n" for name, c in ROWS),
    "boxes.txt": "".join(f"{name}.JPEG\t{SYNSETS[c]}\t0\t3\t20\t30\n" for name, c in ROWS),
    "LOC_val_solution.csv": "ImageId,PredictionString\n"
    + "".join(f"{n},{SYNSETS[c]}{f' 1 2 3 4 {SYNSETS[c]} 5 6 7 8 ' * (c % 2)}\n" for n, c in ROWS),
    "from-one.csv": "ImageId,TrueLabel\n" + "".join(f"{n},{SYNSETS[c]}\n" for n, c in ROWS),
    "GT-final_test.csv": "Filename;Width;Height;Roi.X1;ClassId\n"
    + "".join(f"{name}.ppm;8;8;1;{c}\n" for name, c in ROWS),
    "Test.csv": "Width,ClassId,Path\n" + "".join(f"8,{c},Test/{n}.png\n" for n, c in ROWS),
    DEVKIT: "490\n361\n171\n",
}


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("name", LISTS)
def test_every_list_gives_the_same_labels(tmp_path, name, nested):
    data = save(tmp_path / "data", [f"{SYNSETS[c] if nested else '.'}/{n}.JPEG" for n, c in ROWS])
    (data / name).write_text(LISTS[name])
    found = name in {"val.txt", "TransF5000_val.json", DEVKIT} or name.endswith(".csv")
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
        ("list.txt", "a.bmp one\nb.png 2\n", "line 1 is not IMAGE LABEL"),
        ("list.txt", "a.png 1 2 3 4 5\n", "line 1 is not IMAGE LABEL"),
        ("list.csv", "ImageId,PredictionString\na,n01440764 1 2 3 4 n01443537\n", "more than one"),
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


ANIMALS = ["ape/a.png", "cat/b.png", "dog/c.png"]
ANIMAL_LABELS = {"a": 0, "b": 1, "c": 2}


def test_a_tree_is_read_as_image_folder_reads_it(tmp_path):
    paths = ["dog/1.png", "dog/old/1.png", "dog/old/older/2.jpg", "cat/1.png", "cat/1.jpeg"]
    paths += ["__other__/.3.bmp", "cat-old/1.tif", "cat/old/1.webp", "preview.png"]
    data = save(tmp_path / "data", paths)
    (data / "cat" / "linked").symlink_to(save(tmp_path / "elsewhere", ["4.pgm"]))
    done = run(*attack(data))
    assert "preview.png, are in no class folder" in done.stderr
    ids, classes, pixels = (read(tmp_path / "run.h5", key) for key in ("id", "label", "clean"))
    ours = sorted(zip(classes.tolist(), map(bytes, pixels), strict=True))
    assert ours == sorted((label, image.tobytes()) for image, label in ImageFolder(data))
    assert len(set(ids)) == len(ids)

    rap("export", tmp_path / "run.h5", "-o", tmp_path / "export")
    again = labels(tmp_path / "export")
    assert again == dict(zip((i.decode() for i in ids), classes, strict=True))


def test_text_order_is_image_folders(tmp_path):
    data = save(tmp_path / "data", [f"{k}/{k}.png" for k in range(12)])
    assert labels(data) == {str(k): k for k in range(12)}
    assert labels(data, "--class-order", "text") == ImageFolder(data).class_to_idx


def test_a_picture_that_cannot_be_read_stops_the_run(tmp_path):
    data = save(tmp_path / "data", ANIMALS)
    Image.new("P", (8, 8)).save(data / "cat" / "moving.gif")
    assert "moving.gif: not a PNG" in refusal(*attack(data))


def test_a_link_back_to_the_top_is_refused(tmp_path):
    data = save(tmp_path / "data", ANIMALS)
    (data / "cat" / "up").symlink_to(data)
    assert "links to a folder that holds it" in refusal(*attack(data))


def test_our_own_output_inside_a_data_set_is_no_class(tmp_path):
    data = save(tmp_path / "data", ANIMALS)
    assert labels(data) == ANIMAL_LABELS
    for folder in ("adv", "cat/adv", "images", "attacks/fgsm"):
        rap("export", tmp_path / "run.h5", "-o", data / folder)
    (data / "a.h5.parts").mkdir()
    (data / "archive").mkdir()
    shutil.copy(tmp_path / "run.h5", data / "archive")
    grid = sweeps.write(tmp_path / "s.yaml", data=data, surrogate="random:toy_relu", method="fgsm")
    rap("sweep", grid, "-o", data / "a-sweep")
    assert labels(data) == ANIMAL_LABELS


@pytest.mark.parametrize("kind", ["empty", "broken link", "unmarked export"])
def test_a_folder_that_may_or_may_not_be_a_class_stops_the_run(tmp_path, kind):
    data = save(tmp_path / "data", ANIMALS)
    if kind == "empty":
        (data / "bat").mkdir()
    elif kind == "broken link":
        (data / "bat").symlink_to("nowhere")
    else:
        (save(data / "bat", ["a.png"]) / "labels.csv").write_text("filename,label\na.png,0\n")
    assert "bat gives no images" in refusal(*attack(data))
    (data / "bat").rename(data / "zebra")
    assert labels(data) == ANIMAL_LABELS


def test_rows_tell_equal_names_apart_by_their_folders(tmp_path):
    data = save(tmp_path / "data", ["x/cat/1.png", "x/dog/1.png", "1.png"])
    rows = ["/old/disk/x/dog/1.png 5", "1.png 6", "cat\\1.png 7"]
    (data / "val.txt").write_text("\n".join(rows))
    assert labels(data) == {"x-dog-1": 5, "1": 6, "x-cat-1": 7}
    assert np.array_equal(read(tmp_path / "run.h5", "clean")[0], Image.open(data / "x/dog/1.png"))
    (data / "1.png").unlink()
    assert "have the same name" in refusal(*attack(data))
    (data / "val.txt").write_text("cat/1.png 1\nyak/1.png 2\n")
    assert "yak/1.png is missing" in refusal(*attack(data))


def test_named_files_may_have_equal_names(tmp_path):
    first, second = (save(tmp_path / name, ["1.png"]) / "1.png" for name in ("cat", "car"))
    rap(*attack(tmp_path / "x")[:1], first, second, *attack(tmp_path / "x")[2:])
    assert read(tmp_path / "run.h5", "id").tolist() == [b"car-1", b"cat-1"]


TEN = SYNSETS[5:1000:100]


def tiny_imagenet(folder):
    save(folder / "train", [f"{name}/images/{k}.JPEG" for k, name in enumerate(TEN)])
    save(folder / "val", [f"images/{k}.JPEG" for k in range(10)])
    rows = [f"{k}.JPEG\t{name}\t0\t1\t5\t6\n" for k, name in enumerate(TEN)]
    (folder / "val" / "val_annotations.txt").write_text("".join(reversed(rows)))
    return folder


@pytest.mark.parametrize("split", ["train", "val"])
def test_wordnet_ids_are_imagenets_classes_for_an_imagenet_model(tmp_path, split):
    expected = {str(k): SYNSETS.index(name) for k, name in enumerate(TEN)}
    assert labels(tiny_imagenet(tmp_path) / split) == expected


def labels_for_ten_classes(scene, data, *options):
    scene.output.unlink(missing_ok=True)
    rap(*scene.attack("--no-label-check", *options, data=data, method="fgsm", iterations=1))
    return dict(
        zip(map(bytes.decode, read(scene.output, "id")), read(scene.output, "label"), strict=True)
    )


@pytest.mark.parametrize("split", ["train", "val"])
def test_the_models_classes_make_wordnet_ids_ranks(scene, split):
    data = tiny_imagenet(scene.folder)
    ranks = ImageFolder(data / "train").class_to_idx
    expected = {str(k): ranks[name] for k, name in enumerate(TEN)}
    assert labels_for_ten_classes(scene, data / split) == expected


def test_the_models_classes_do_not_fit_a_part_of_its_wordnet_ids(scene):
    data = save(scene.folder / "some", [f"{name}/{name}.png" for name in SYNSETS[1:10]])
    assert "9 WordNet ids, but the model has 10" in refusal(*scene.attack(data=data))


def test_the_models_classes_tell_whether_an_empty_folder_is_one(scene):
    data = save(scene.folder / "letters", [f"{name}/{name}.png" for name in "bcdefghij"])
    (data / "a").mkdir()
    assert labels_for_ten_classes(scene, data)["b"] == 1
    assert labels_for_ten_classes(scene, save(data, ["k/k.png"]))["b"] == 0


def test_the_models_classes_show_that_a_folder_is_missing(scene):
    data = save(scene.folder / "letters", [f"{name}/{name}.png" for name in "abcdefghj"])
    assert "9 class folders, but the model has 10" in refusal(*scene.attack(data=data))
    assert "9 class folders" in refusal("eval", data, "--victims", "random:toy_relu")
    assert labels_for_ten_classes(scene, data, "--class-order", "text")["j"] == 8
