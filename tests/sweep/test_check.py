"""Every model is checked on clean images, since one at chance counts as fooled by anything."""

import shutil

import numpy as np
import pytest
from PIL import Image

import sweeps
import toys
from command import rap, refusal, run, summary
from scene import variant, working_scene

SHUFFLED = [3, 7, 0, 9, 1, 8, 2, 4, 6, 5]


@pytest.fixture
def scene(tmp_path):
    return working_scene(tmp_path)


@pytest.mark.parametrize("limit", [2, 40])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"order": SHUFFLED}, "its own classes may be in another order"),
        ({"order": np.roll(np.arange(10), 1).tolist()}, "shifted by +1"),
        ({"std": [58, 57, 57]}, "nearly always predicts"),
    ],
)
def test_a_victim_at_chance_stops_the_run_before_the_attack(scene, fault, cause, limit):
    victims = f"{scene.victim_folder},{variant(scene, 'broken', **fault)}"
    command = scene.attack("--limit", limit, "--victims", victims)
    message = refusal(*command)
    assert "broken agrees with only" in message
    assert cause in message
    assert not scene.output.exists()
    assert not scene.parts.exists()
    rap(*command, "--no-label-check")


@pytest.mark.parametrize("position", [0, 1])
def test_each_member_of_an_ensemble_is_checked(scene, position):
    members = [str(scene.surrogate_folder)]
    members.insert(position, str(variant(scene, "broken", order=SHUFFLED)))
    message = refusal(*scene.attack(surrogate=",".join(members)))
    assert "broken agrees" in message
    assert "its own classes" in message


def test_a_normalisation_for_levels_is_refused_even_without_clean_images(scene):
    levels = variant(scene, "levels", mean=[124, 116, 104], std=[58, 57, 57])
    for command in (scene.attack("--victims", levels), ("eval", scene.data, "--victims", levels)):
        assert "mean and std by 255" in refusal(*command)
    assert "mean and std by 255" in refusal(*scene.attack(surrogate=levels))


def test_a_defence_that_leaves_its_model_at_chance_is_caught(scene):
    victim = f"smooth:10:20+{scene.victim_folder}"
    assert "trained for that defence" in refusal(*scene.attack("--victims", victim))


@pytest.mark.parametrize("limit", [8, 40])
def test_eval_checks_victims_on_a_results_own_clean_images(scene, limit):
    rap(*scene.attack("--limit", limit))
    broken = variant(scene, "broken", order=SHUFFLED)
    victims = ("--victims", f"{scene.victim_folder},{broken}")
    assert "broken agrees" in refusal("eval", scene.output, *victims)
    stored = summary("eval", scene.output)["victims"]
    assert [victim["name"] for victim in stored] == [str(scene.victim_folder)]
    assert len(summary("eval", scene.output, *victims, "--no-label-check")["victims"]) == 2


def test_eval_checks_victims_on_the_clean_side_of_a_folder(scene):
    rap(*scene.attack())
    rap("export", scene.output, "-o", scene.folder / "out")
    command = ("eval", scene.folder / "out", "--victims", variant(scene, "broken", order=SHUFFLED))
    assert "broken agrees" in refusal(*command, "--clean", scene.data)
    assert "without --clean" in run(*command).stderr


def test_eval_refuses_a_victim_with_other_classes(scene):
    rap(*scene.attack())
    wider = variant(scene, "wider", order=[*range(10), 0, 1])
    assert "12 classes but the surrogate has 10" in refusal(
        "eval", scene.output, "--victims", wider
    )


def test_a_sweep_checks_its_last_model_before_its_first_attack(scene):
    surrogates = [scene.surrogate_folder, variant(scene, "z-broken", order=SHUFFLED)]
    sweep, folder = sweeps.toy_sweep(scene, grid={"surrogate": surrogates}), scene.folder / "out"
    assert "z-broken agrees" in refusal("sweep", sweep, "-o", folder)
    assert not list(folder.glob("cells/*"))


def test_without_labels_a_victim_must_agree_with_the_surrogate(scene):
    (scene.data / "images.csv").unlink()
    command = scene.attack("--limit", 2, "--victims")
    assert "labels from the surrogate" in refusal(*command, variant(scene, "b", order=SHUFFLED))
    rap(*command, scene.victim_folder)


@pytest.mark.parametrize("rows", [12, 40])
def test_labels_from_one_are_caught_however_few_images_are_attacked(scene, rows):
    pairs = list(zip(scene.images.ids, scene.images.labels + 1, strict=True))
    pairs = sorted(pairs[:rows], key=lambda pair: pair[1])
    labels = scene.folder / "labels.csv"
    labels.write_text("filename,label\n" + "".join(f"{n}.png,{c}\n" for n, c in pairs))
    assert "count from 1" in refusal(*scene.attack("--labels", labels, "--limit", 2))


def test_a_bad_image_past_the_limit_does_not_stop_the_check(scene):
    for name in scene.images.ids[2::2]:
        (scene.data / "images" / f"{name}.png").write_text("not an image")
    rap(*scene.attack("--limit", 2, "--victims", scene.victim_folder))


def test_a_victim_that_fails_only_at_this_size_says_so(scene):
    message = refusal(*scene.attack("--size", 2, "--victims", scene.victim_folder))
    assert "victim agrees" in message
    assert "--size 32" in message
    assert "expect a weak attack" in run(*scene.attack("--size", 2)).stderr


def test_one_class_or_a_modest_accuracy_is_not_chance(tmp_path):
    scene = working_scene(tmp_path, 200)
    images, rng = scene.images, np.random.default_rng(0)
    one_class = np.flatnonzero(images.labels == np.bincount(images.labels).argmax())
    assert len(one_class) >= 20
    noisy = np.where(rng.random(200) < 0.3, images.labels, rng.integers(0, 10, 200))
    for data in (
        toys.subset(images, one_class),
        toys.Images(images.pixels, images.ids, noisy, noisy),
    ):
        shutil.rmtree(scene.data)
        toys.save_dataset(scene.data, data)
        scene.output.unlink(missing_ok=True)
        rap(*scene.attack("--limit", 1, "--victims", scene.victim_folder))


def test_numbered_folders_in_text_order_name_the_cure(scene):
    """Classes 0 and 1 have the same number in both orders, so the accuracy is above chance."""
    names = sorted(map(str, range(12)))
    model = variant(scene, "twelve", order=[*range(10), 0, 1])
    for pixels, label, name in zip(
        scene.images.pixels, scene.images.labels, scene.images.ids, strict=True
    ):
        (scene.folder / "d" / names[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(scene.folder / "d" / names[label] / f"{name}.png")
    for label, name in enumerate(names):
        (scene.folder / "d" / name).mkdir(exist_ok=True)
        Image.fromarray(scene.images.pixels[0]).save(scene.folder / "d" / name / f"x{label}.png")
    command = scene.attack("--victims", model, surrogate=model, data=scene.folder / "d")
    assert "--class-order text" in refusal(*command)
    assert summary(*command, "--class-order", "text")["victims"][0]["clean_accuracy"] > 0.7


def test_eval_checks_an_export_on_the_whole_clean_data_set(scene):
    rap(*scene.attack("--limit", 2))
    rap("export", scene.output, "-o", scene.folder / "out")
    broken = variant(scene, "broken", order=SHUFFLED)
    assert "broken agrees" in refusal(
        "eval", scene.folder / "out", "--clean", scene.data, "--victims", broken
    )


def test_a_constant_victim_fails_even_where_its_class_prevails(scene):
    labels = np.where(np.arange(40) % 10, 3, scene.images.labels)
    shutil.rmtree(scene.data)
    toys.save_dataset(
        scene.data, toys.Images(scene.images.pixels, scene.images.ids, labels, labels)
    )
    scene.surrogate.torch.network.fc.bias[3] += 1000
    constant = variant(scene, "constant")
    assert "always predicts class 3" in refusal(
        "eval", scene.data, "--clean", scene.data, "--victims", constant
    )


def test_scores_that_skipped_the_check_do_not_pass_it_later(scene):
    victims = ("--victims", variant(scene, "broken", order=SHUFFLED))
    sweep = ("sweep", sweeps.toy_sweep(scene), "-o", scene.folder / "out")
    for command in (scene.attack(), ("eval", scene.output), sweep):
        rap(*command, *victims, "--no-label-check")
        assert "broken agrees" in refusal(*command, *victims)
