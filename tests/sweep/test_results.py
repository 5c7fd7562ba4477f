"""The result file, scores and exports, read back with h5py, Pillow and PyTorch."""

import csv
import hashlib
import shutil

import h5py
import numpy as np
import pytest
from PIL import Image
from scipy.stats import binomtest

import toys
from command import config_of, rap, read, refusal, summary
from scene import Scene
from toys import Images, attack_on


def test_the_file_has_the_documented_layout(scene):
    rap(*scene.attack("--targeted", "--eps", "8/255", "--victims", scene.victim_folder))
    with h5py.File(scene.output) as result:
        layout = {
            name: (result[name].dtype, result[name].shape)
            for name in ("adversarial", "clean", "label", "target")
        }
        assert layout == dict.fromkeys(
            ("adversarial", "clean"), (np.uint8, (12, 32, 32, 3))
        ) | dict.fromkeys(("label", "target"), (np.int32, (12,)))
        assert result["id"].asstr()[:].tolist() == scene.images.ids
        assert result.attrs["format_version"] == 2
        assert result["victims/0"].attrs["name"] == str(scene.victim_folder)
        assert set(result["victims/0"]) == {
            "prediction",
            "clean_prediction",
            "margin",
            "clean_margin",
        }
    config = config_of(scene.output)
    assert (
        config["settings"].items()
        >= {"eps": 8 / 255, "loss": "logit", "rap.step": 2 / 255, "ti.size": 5}.items()
    )
    assert (
        config["surrogates"][0]["sha256"]
        == hashlib.sha256((scene.surrogate_folder / "model.safetensors").read_bytes()).hexdigest()
    )
    assert config["precision"] in ("bf16", "fp32")
    assert not scene.parts.exists()


def test_the_command_gives_the_librarys_bytes_whatever_the_limit(scene):
    rap(*scene.attack("--limit", 3, method="mtdai+rap"))
    expected = attack_on(
        [scene.surrogate.rap], scene.images, {"method": "mtdai+rap", "iterations": 3}
    )(scene.images)
    assert np.array_equal(read(scene.output, "adversarial"), expected[:3])
    with h5py.File(scene.output) as result:
        assert "target" not in result


@pytest.mark.parametrize("targeted", [False, True])
def test_scores_are_pytorchs_on_the_stored_bytes(tmp_path, targeted):
    model, pixels = toys.toy("toy_relu"), toys.pictures(18)
    ranking = np.argsort(-toys.logits(model, pixels))
    labels = np.where(np.arange(18) % 3, ranking[:, 0], ranking[:, 2])
    scene = Scene(
        tmp_path,
        Images(pixels, [str(i) for i in range(18)], labels, ranking[:, 1]),
        model,
        toys.toy(),
    )
    options = (
        "--eps",
        "1/255",
        "--victims",
        scene.surrogate_folder,
        *(["--targeted"] if targeted else []),
    )
    (scores,) = summary(*scene.attack(*options, method="i"))["victims"]

    logits, goals = (
        toys.logits(model, read(scene.output, "adversarial")),
        scene.images.targets if targeted else labels,
    )
    rivals = np.where(np.arange(toys.CLASSES) == goals[:, None], -np.inf, logits).max(1)
    margins = logits[np.arange(18), goals] - rivals
    success, correct = (logits.argmax(1) == goals) == targeted, ranking[:, 0] == labels
    assert 0 < success.sum() < 18
    assert np.array_equal(read(scene.output, "victims/0/prediction"), logits.argmax(1))
    assert np.array_equal(read(scene.output, "victims/0/clean_prediction"), ranking[:, 0])
    np.testing.assert_allclose(read(scene.output, "victims/0/margin"), margins, atol=1e-4)
    assert scores == {
        "name": str(scene.surrogate_folder),
        "n": 18,
        "clean_accuracy": pytest.approx(correct.mean()),
        "success_rate": pytest.approx(success.mean()),
        "success_rate_of_correct": pytest.approx(success[correct].mean()),
        "ci95": pytest.approx(list(binomtest(success.sum(), 18).proportion_ci(method="wilson"))),
        "mean_margin": pytest.approx(margins.mean(), abs=1e-4),
    }


def test_targets_can_be_chosen(scene):
    rap(*scene.attack("--target", 7))
    assert set(read(scene.output, "target")) == {7}
    targets = []
    for seed in range(8):
        rap(
            *scene.attack(
                "--target", "random", "--seed", seed, output=scene.folder / str(seed), iterations=1
            )
        )
        targets.append(read(scene.folder / str(seed), "target"))
    assert (np.array(targets) != scene.images.labels).all()
    assert set(np.ravel(targets)) == set(range(toys.CLASSES))


def test_a_new_victim_is_added_without_touching_the_old_file(scene):
    first = summary(*scene.attack("--victims", scene.victim_folder))["victims"]
    (scene.folder / "old").hardlink_to(scene.output)
    before = scene.output.read_bytes()
    (scene.folder / "link.h5").symlink_to(scene.output)
    added = summary("eval", scene.folder / "link.h5", "--victims", scene.surrogate_folder)[
        "victims"
    ]
    assert summary("eval", scene.output)["victims"] == first + added
    assert (scene.folder / "old").read_bytes() == before
    assert np.array_equal(
        read(scene.output, "adversarial"), read(scene.folder / "old", "adversarial")
    )


def test_a_bad_later_victim_is_named_before_any_is_scored(scene):
    rap(*scene.attack())
    before = scene.output.read_bytes()
    assert "did you mean" in refusal(
        "eval", scene.output, "--victims", f"{scene.victim_folder},resnet5"
    )
    assert scene.output.read_bytes() == before

    # Scoring the first would stop at its logits.
    scene.victim.torch.network.stem[0].weight.mul_(1e38)
    toys.save_model(scene.victim_folder, "toy_smooth", scene.victim.torch)
    folder = ("eval", scene.data, "--victims")
    assert "not finite" in refusal(*folder, scene.victim_folder, status=1)
    assert "did you mean" in refusal(*folder, f"{scene.victim_folder},resnet5")


def test_an_export_is_lossless_and_scores_as_the_run(scene):
    victims, folder = ("--victims", scene.victim_folder, "--per-image"), scene.folder / "export"
    ours = summary(*scene.attack("--target", "random", *victims))
    rap("export", scene.output, "-o", folder)
    exported = [np.asarray(Image.open(folder / f"{name}.png")) for name in scene.images.ids]
    assert np.array_equal(exported, read(scene.output, "adversarial"))
    assert (
        summary("eval", folder, "--clean", scene.data, "--targeted", *victims)["victims"]
        == ours["victims"]
    )
    alone = summary("eval", folder, "--targeted", *victims)["victims"][0]
    assert (alone["clean_accuracy"], alone["mean_margin"]) == (
        None,
        ours["victims"][0]["mean_margin"],
    )
    assert "is not empty" in refusal("export", scene.output, "-o", scene.data / "images")


def test_a_folder_is_joined_with_the_clean_images_by_name(scene):
    folder = scene.folder / "some"
    folder.mkdir()
    for i in (10, 3):
        shutil.copy(scene.data / "images" / f"image-{i}.png", folder)
    assert "has no labels" in refusal("eval", folder, "--victims", scene.victim_folder)
    rows = summary(
        "eval", folder, "--clean", scene.data, "--victims", scene.victim_folder, "--per-image"
    )["victims"][0]["images"]
    assert [(r["id"], r["label"], r["margin"] - r["clean_margin"]) for r in rows] == [
        ("image-10", 2, 0),
        ("image-3", 3, 0),
    ]


def test_odd_names_stay_text_in_an_export(scene):
    names = ["=1+1", 'a,"b"', "@é 猫", "-x.y"]
    (scene.folder / "odd").mkdir()
    for name in names:
        shutil.copy(scene.data / "images" / "image-0.png", scene.folder / "odd" / f"{name}.png")
    rap(*scene.attack(data=scene.folder / "odd"))
    rap("export", scene.output, "-o", scene.folder / "out")
    with open(scene.folder / "out" / "labels.csv", encoding="utf-8") as file:
        cells = [row["filename"] for row in csv.DictReader(file)]
    assert all(cell[0] not in "=+-@" and (scene.folder / "out" / cell).exists() for cell in cells)
    rows = summary("eval", scene.folder / "out", "--victims", scene.victim_folder, "--per-image")[
        "victims"
    ][0]["images"]
    assert [row["id"] for row in rows] == sorted(names)


def test_the_picture_shows_clean_perturbation_and_adversarial(scene):
    rap(*scene.attack("--limit", 2))
    rap("export", scene.output, "-o", scene.folder / "picture.png")
    row = np.asarray(Image.open(scene.folder / "picture.png"))[36:].astype(int)
    clean, adversarial = (
        read(scene.output, name)[1].astype(int) for name in ("clean", "adversarial")
    )
    assert np.array_equal(row[:, :32], clean)
    assert np.array_equal(np.sign(row[:, 36:68] - 128), np.sign(adversarial - clean))
    assert np.array_equal(row[:, 72:], adversarial)
    assert "exists" in refusal("export", scene.output, "-o", scene.folder / "picture.png")


def test_a_damaged_or_foreign_result_is_refused(scene):
    rap(*scene.attack())
    whole, score = (
        scene.output.read_bytes(),
        ("eval", scene.output, "--victims", scene.victim_folder),
    )
    at = whole.index(read(scene.output, "adversarial")[5].tobytes())
    scene.output.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    assert "its images are damaged" in refusal(*score)
    scene.output.write_bytes(whole[:-1000])
    assert "damaged" in refusal(*score)
    scene.output.write_bytes(whole)
    with h5py.File(scene.output, "r+") as result:
        result.attrs["format_version"] = 3
    assert "format version 3" in refusal(*score)
