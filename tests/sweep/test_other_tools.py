"""Scoring other tools' images and arrays, and a vision service's saved responses."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from torchvision import datasets, transforms

import sweeps
import toys
from command import rap, read, refusal, run, summary


@pytest.fixture
def attacked(scene):
    """The victim's scores in a targeted run with a budget of 4 levels."""
    return summary(
        *scene.attack(
            "--targeted", "--eps", "4/255", "--victims", scene.victim_folder, "--per-image"
        )
    )["victims"]


def scoring(scene, *files):
    return (
        "eval",
        *files,
        "--clean",
        scene.data,
        "--targeted",
        "--victims",
        scene.victim_folder,
        "--per-image",
    )


@pytest.mark.parametrize(
    ("dtype", "scale", "axes"),
    [("f4", 1, (0, 3, 1, 2)), ("f8", 255, (0, 1, 2, 3)), ("u1", None, (0, 3, 1, 2))],
)
def test_arrays_score_as_the_run_that_made_them(scene, attacked, dtype, scale, axes):
    images = read(scene.output, "adversarial")
    images = images.transpose(axes)
    for i, image in enumerate(images):
        np.save(
            scene.folder / f"batch_{i}.npy",
            np.ascontiguousarray(image[None] / 255 * (scale or 255) + (not scale) * 1e-6, dtype),
        )
    scores = summary(
        *scoring(scene, *sorted(scene.folder.glob("batch_*.npy"))),
        *(["--scale", scale] if scale else []),
    )
    assert scores["victims"] == attacked
    assert scores["budget"] == {"levels": 16, "largest_change": 4, "images_over": 0}


def test_images_over_the_budget_are_scored_and_counted(scene):
    images = scene.images.pixels.copy()
    images[3, 0, 0, 0] ^= 32
    np.save(scene.folder / "a.npy", images)
    command = (*scoring(scene, scene.folder / "a.npy"), "--eps", "31/255")
    assert summary(*command)["budget"] == {"levels": 31, "largest_change": 32, "images_over": 1}
    assert "1 images are over the budget of 31/255" in rap(*command)


def test_wrong_arrays_are_refused(scene):
    path, command = scene.folder / "a.npy", scoring(scene, scene.folder / "a.npy")
    np.save(path, scene.images.pixels.astype("f4"))
    assert "with --scale" in refusal(*command)
    assert "not from 0 to --scale 1" in refusal(*command, "--scale", 1)
    np.save(path, scene.images.pixels / 255)
    assert "would be black" in refusal(*command, "--scale", 255)
    path.write_bytes(path.read_bytes()[:-9])
    assert "truncated" in refusal(*command, "--scale", 1)
    np.save(path, scene.images.pixels[:, :20])
    assert "32x20 pixels" in refusal(*command)
    np.save(path, np.array([{}]))
    assert "not bytes or floats" in refusal(*command)


def test_arrays_in_another_order_are_refused(scene):
    np.save(scene.folder / "a.npy", np.roll(scene.images.pixels, 1, 0))
    assert "not in the order of" in refusal(*scoring(scene, scene.folder / "a.npy"))


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(pixels)).save(path, **options)


def class_folders(folder, name="{index}.png"):
    """Twelve images in three classes, whose ids are in another order than their classes."""
    for i, pixels in enumerate(toys.pictures(12)):
        file = name.format(index=i, in_class=i // 3)
        save(folder / ("ape", "cat", "dog")[i % 3] / file, pixels)
    return folder


def evaluation(images, clean, *options):
    return (
        "eval",
        images,
        "--clean",
        clean,
        "--victims",
        "random:toy_relu",
        "--per-image",
        *options,
    )


def labels_of(scores):
    return [row["label"] for row in scores["victims"][0]["images"]]


def test_arrays_may_follow_image_folders_order(tmp_path):
    images, labels = zip(*datasets.ImageFolder(class_folders(tmp_path / "clean")), strict=True)
    np.save(tmp_path / "a.npy", np.stack(images))
    scores = summary(*evaluation(tmp_path / "a.npy", tmp_path / "clean"))
    assert (labels_of(scores), scores["budget"]["largest_change"]) == (list(labels), 0)


@pytest.mark.parametrize("shape", [(2, 28, 28), (2, 1, 28, 28), (2, 28, 28, 1)])
def test_arrays_may_be_grey(tmp_path, shape):
    grey = toys.pictures(2, 28, 28)[..., 0]
    for i, pixels in enumerate(grey):
        save(tmp_path / "clean" / str(i) / f"{i}.png", pixels)
    np.save(tmp_path / "a.npy", (grey ^ 1).reshape(shape))
    scores = summary(*evaluation(tmp_path / "a.npy", tmp_path / "clean"))
    assert scores["budget"]["largest_change"] == 1


@pytest.mark.parametrize("name", ["{index}.png", "{in_class}.png"])
@pytest.mark.parametrize("kept", [("ape", "dog"), ("dog",)])
def test_a_missing_class_folder_is_reported_and_renumbers_nothing(tmp_path, name, kept):
    clean = class_folders(tmp_path / "clean", name)
    for folder in kept:
        shutil.copytree(clean / folder, tmp_path / "adv" / folder)
    done = run(*evaluation(tmp_path / "adv", clean, "--json"))
    assert f"{12 - 4 * len(kept)} of the 12 images of" in done.stderr
    scores, classes = json.loads(done.stdout), datasets.ImageFolder(clean).class_to_idx
    assert sorted(labels_of(scores)) == sorted([classes[folder] for folder in kept] * 4)
    assert scores["budget"]["largest_change"] == 0


def test_twins_that_are_in_doubt_are_refused(tmp_path):
    clean = class_folders(tmp_path / "clean", "{in_class}.png")
    save(tmp_path / "flat" / "0.png", toys.pictures(1)[0])
    assert "could come from" in refusal(*evaluation(tmp_path / "flat", clean))
    for target in ("24", "99"):
        shutil.copytree(tmp_path / "flat", tmp_path / "by-target" / target)
    (tmp_path / "flat" / "labels.csv").write_text("filename,label\n0.png,3\n")
    assert "both come from" in refusal(*evaluation(tmp_path / "by-target", tmp_path / "flat"))
    (tmp_path / "by-target/24/labels.csv").write_text("filename,label\n0.png,4\n")
    assert "class 4 by" in refusal(*evaluation(tmp_path / "by-target/24", tmp_path / "flat"))


@pytest.fixture
def photograph(tmp_path):
    """A clean data set of one landscape JPEG that its EXIF data would turn."""
    exif = Image.Exif()
    exif[0x112] = 6
    save(tmp_path / "clean" / "a.JPEG", toys.pictures(1, 60, 90)[0], exif=exif)
    (tmp_path / "clean" / "labels.csv").write_text("filename,label\na.JPEG,3\n")
    return Image.open(tmp_path / "clean" / "a.JPEG").convert("RGB")


STANDARD = transforms.Compose([transforms.Resize(256), transforms.CenterCrop(224)])


@pytest.mark.parametrize("file", ["adv/a.png", "a.npy"])
@pytest.mark.parametrize(
    ("options", "prepare"),
    [
        ((), lambda image: image),
        (("--size", 224, "--crop", "224/256"), STANDARD),
        (("--protocol", "ten-targets"), STANDARD),
        (("--protocol", "transferattack"), lambda image: image.resize((224, 224))),
    ],
)
def test_only_the_clean_side_is_prepared(tmp_path, photograph, options, prepare, file):
    adversarial = np.asarray(prepare(photograph)) ^ 4
    save(tmp_path / "adv" / "a.png", adversarial)
    np.save(tmp_path / "a.npy", adversarial[None])
    scores = summary(*evaluation(tmp_path / file.split("/")[0], tmp_path / "clean", *options))
    assert scores["budget"]["largest_change"] == 4


def test_adversarial_images_are_never_resized(scene):
    command = ("eval", scene.data, "--victims", scene.victim_folder)
    assert "never resized, but --size" in refusal(*command, "--size", 24)
    assert "never resized, but the protocol" in refusal(*command, "--protocol", "transferattack")
    save(scene.data / "images" / "image-5.png", toys.pictures(1, 24, 24)[0])
    assert "never resized" in refusal(*command, "--size", 32)


def test_our_export_is_scored_by_its_own_goal_and_targets(scene):
    victims, folder = ("--victims", scene.victim_folder, "--per-image"), scene.folder / "export"
    ours = summary(*scene.attack("--target", "random", "--limit", 9, *victims))["victims"]
    rap("export", scene.output, "-o", folder)
    clean = ("--clean", scene.data, *victims)
    assert summary("eval", folder, *clean)["victims"] == ours
    assert summary("eval", folder, "--labels", scene.data / "images.csv", *clean)["victims"] == ours
    assert summary("eval", *sorted(folder.glob("*.png")), *clean)["victims"] == ours

    (folder / "rap-export.json").unlink()
    done = run("eval", folder, *clean, "--json")
    assert "has targets, but without --targeted" in done.stderr
    assert json.loads(done.stdout)["victims"][0]["images"][0]["target"] is None


def test_a_folder_for_one_target_is_scored_by_that_target(scene):
    victims, folder = ("--victims", scene.victim_folder), scene.folder / "24"
    ours = summary(*scene.attack("--target", 7, *victims))["victims"]
    rap("export", scene.output, "-o", folder)
    for name in ("labels.csv", "rap-export.json"):
        (folder / name).unlink()
    command = ("eval", folder, "--clean", scene.data, *victims)
    assert summary(*command, "--target", 7)["victims"] == ours
    assert "give --target 24" in refusal(*command, "--targeted")
    assert "victims' classes" in refusal(*command, "--target", "random")


def test_an_export_is_audited_against_its_own_budget(scene):
    rap(*scene.attack("--eps", "32/255", method="fgsm", iterations=1))
    rap("export", scene.output, "-o", scene.folder / "out")
    scores = summary(
        "eval", scene.folder / "out", "--clean", scene.data, "--victims", scene.victim_folder
    )
    assert scores["budget"] == {"levels": 32, "largest_change": 32, "images_over": 0}


def test_an_array_that_skips_a_late_image_is_refused(scene):
    np.save(scene.folder / "a.npy", np.delete(scene.images.pixels, 10, 0))
    assert "skip some images" in refusal(*scoring(scene, scene.folder / "a.npy"))


def test_a_report_in_a_data_set_is_not_its_label_file(scene):
    (scene.data / "images.csv").rename(scene.data / "mine.csv")
    first = summary(*scene.attack("--victims", scene.victim_folder))
    rap("report", scene.output, "-o", scene.data / "report.csv")
    assert summary(*scene.attack("--victims", scene.victim_folder)) == first


def test_an_export_replaces_nothing_and_is_whole_or_refused(scene):
    rap(*scene.attack())
    (scene.folder / "link.png").symlink_to("precious.png")
    assert "exists" in refusal("export", scene.output, "-o", scene.folder / "link.png")
    assert not (scene.folder / "precious.png").exists()
    assert "lossless" in refusal("export", scene.output, "-o", scene.folder / "a.jpg")
    rap("export", scene.output, "-o", scene.folder / "out")
    assert "from an untargeted attack" in refusal(*scoring(scene, scene.folder / "out"))
    (scene.folder / "out" / "labels.csv").unlink()
    assert "may be unfinished" in refusal(*scoring(scene, scene.folder / "out"))


def test_a_reference_may_have_its_columns_in_any_order(scene):
    (scene.folder / "paper.csv").write_text(
        "Success percent;Victim;Note;Method;Surrogate;Goal;Table\n"
        "55,5 %;vgg16;copied;fgsm;resnet50;untargeted;1\n"
    )
    grid = {"surrogate": scene.surrogate_folder, "method": "fgsm", "reference": "paper.csv"}
    rap(
        "sweep",
        sweeps.write(scene.folder / "s.yaml", data=scene.data, **grid),
        "-o",
        scene.folder / "s",
    )
    (row,) = json.loads((scene.folder / "s" / "sweep.json").read_text())["reference"]
    assert (row["surrogate"], row["victim"], row["success_rate"]) == ("resnet50", "vgg16", 0.555)


def response(rank, word):
    """Twelve labels in reverse order, of which the one at `rank` is the word."""
    return {
        "labelAnnotations": [
            {"description": word if r == rank else "Sky", "score": 1 - r / 20}
            for r in reversed(range(12))
        ]
    }


@pytest.mark.parametrize("layout", ["file", "folder"])
@pytest.mark.parametrize(
    "synonyms",
    [
        '5,dog,"puppy, small"\n6,cat\n7,ape\n8,eel\n',
        "\ufeffMy words\r\nclass;words\r\n5;Dog;puppy, small\r\n\r\n6;cat;\r\n8;eel\r\n7;ape",
    ],
)
def test_responses_are_scored_by_their_top_ten(scene, attacked, layout, synonyms):
    answers = [
        response(0, "Puppy, small"),
        response(9, "CAT"),
        response(10, "ape"),
        response(0, "dog"),
        {"error": {}},
        *[{}] * 7,
    ]
    path = scene.folder / "responses"
    if layout == "file":
        path.write_text(json.dumps({"responses": answers}))
    else:
        path.mkdir()
        for i, answer in enumerate(answers[:6]):
            (path / f"image-{i}.json").write_text(
                json.dumps({"responses": [answer]} if i % 2 else answer)
            )
    (scene.folder / "words.csv").write_bytes(synonyms.encode())
    command = ("eval", scene.output, "--responses", path, "--synonyms", scene.folder / "words.csv")
    (service,) = summary(*command, "--per-image")["victims"]
    assert [image["success"] for image in service["images"]] == [True, True, False, False]
    assert (service["n"], service["success_rate"], service["mean_margin"]) == (4, 0.5, None)

    (scene.folder / "words.csv").write_text("5,dog\n")
    assert "no line for class 6" in refusal(*command)


def judging(scene, words, labels):
    """Scores one image of class 0 from an untargeted attack."""
    rap(*scene.attack("--limit", 1))
    (scene.folder / "words.csv").write_bytes(words if isinstance(words, bytes) else words.encode())
    (scene.folder / "said.json").write_text(json.dumps(labels))
    files = ("--responses", scene.folder / "said.json", "--synonyms", scene.folder / "words.csv")
    return ("eval", scene.output, *files)


def said(*labels):
    return {"labelAnnotations": list(labels)}


@pytest.mark.parametrize(
    ("words", "labels"),
    [
        ('0,"hound, dog"', said({"description": "Dog"})),
        ("0;hound,dog", said({"description": "Dog"})),
        ("0,hound;dog", said({"description": "Dog"})),
        ("0,\"['hound', 'dog']\"", said({"description": "Dog"})),
        ("0.0,guide_dog", said({"description": "Guide\u00a0dog "})),
        ("0,éclair", said({"description": "Éclair"})),
        ("0,dog", said({"description": "hound, dog"})),
        ("0,dog", said({"Description": "dog", "Score": 1})),
        ("0,dog", {"Labels": [{"Name": "Dog", "Confidence": 99}]}),
        ("0,dog", said("sky", "dog")),
        (
            "0,dog",
            said(*[{"name": "sky", "confidence": 0.1}] * 10, {"name": "dog", "confidence": 1}),
        ),
    ],
)
def test_a_service_that_names_the_class_is_not_fooled(scene, words, labels):
    assert summary(*judging(scene, words, labels))["victims"][0]["success_rate"] == 0


@pytest.mark.parametrize(
    ("words", "labels", "cause"),
    [
        ("0,dog", said({"mid": "/m/0bt9lr", "score": 0.9}), 'has no "description"'),
        ("0,dog", said({"description": "dog", "score": "0.9"}), "must each have a number"),
        ("0,éclair".encode("latin1"), said({"description": "éclair"}), "not UTF-8"),
        ("0,e\u0301clair", said({"description": "éclair"}), "form NFC"),
    ],
)
def test_what_cannot_be_compared_is_refused(scene, words, labels, cause):
    assert cause in refusal(*judging(scene, words, labels))
