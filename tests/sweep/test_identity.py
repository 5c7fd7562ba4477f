"""Work is reused exactly when nothing that determines it has changed."""

import json
import os
import random
import shutil
from unittest.mock import Mock

import h5py
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file

import sweeps
from command import rap, read, refusal, run, summary
from rap import Error, attack
from scene import variant, working_scene
from zoo import write_onnx


class Job:
    """A sweep of one cell, whose every input can be changed. Paths are relative to the scene."""

    def __init__(self, scene):
        self.root, self.edits = scene.folder, 0
        self.settings = {"data": "data", "surrogate": "surrogate", "victims": "victim"}
        self.settings |= {"method": "mi+di", "iterations": 2, "limit": 4, "precision": "fp32"}

    def path(self, key):
        return self.root / self.settings[key].split("+")[-1].split("=")[-1]

    def run(self):
        """Returns the cell's file."""
        file = sweeps.write(self.root / "sweep.yaml", **self.settings)
        rap("sweep", file, "-o", "out", cwd=self.root)
        return sweeps.cells(self.root / "out")[0][1]


def pixel(job, rng):
    path = job.path("data") / "images" / f"image-{rng.randrange(4)}.png"
    pixels = np.array(Image.open(path))
    pixels[rng.randrange(32), rng.randrange(32), rng.randrange(3)] ^= 1
    Image.fromarray(pixels).save(path)


def label(job, rng, rows=range(1, 5)):
    path = job.path("data") / "images.csv"
    lines = [line.split(",") for line in path.read_text().splitlines()]
    cells = lines[rng.choice(rows)]
    cells[2] = str(int(cells[2]) % 10 + 1)
    path.write_text("\n".join(map(",".join, lines)))


def unused_label(job, rng):
    label(job, rng, range(5, 41))


def compression(job, rng):
    path = job.path("data") / "images" / f"image-{rng.randrange(4)}.png"
    Image.open(path).copy().save(path, compress_level=rng.randrange(4))


def normalisation(key, field):
    def change(job, rng):
        path = job.path(key) / "config.json"
        config = json.loads(path.read_text())
        config["pretrained_cfg"][field][rng.randrange(3)] += 1e-4
        path.write_text(json.dumps(config))

    return change


def weight(key):
    def change(job, rng):
        state = load_file(job.path(key) / "model.safetensors")
        values = state[rng.choice(sorted(k for k, v in state.items() if v.ndim))].reshape(-1)
        at = rng.randrange(len(values))
        values[at] = np.nextafter(values[at], np.float32(np.inf))
        save_file(state, job.path(key) / "model.safetensors")

    return change


def resaving(key):
    def change(job, _):
        state = load_file(job.path(key) / "model.safetensors")
        state["stem.1.num_batches_tracked"] = np.array(job.edits)
        save_file(state, job.path(key) / "model.safetensors", {"edit": str(job.edits)})

    return change


def spelling(key):
    def change(job, rng):
        before, name = job.settings[key], job.settings[key].split("+")[-1].split("=")[-1]
        other = rng.choice([f"./{name}" if name[0] != "/" else f"/{name}", f"{job.path(key)}/"])
        job.settings[key] = before.removesuffix(name) + other

    return change


def moving(key):
    def change(job, _):
        *defences, _ = job.settings[key].split("+")
        shutil.copytree(job.path(key), job.root / f"copy-{job.edits}")
        job.settings[key] = "+".join([*defences, f"copy-{job.edits}"])

    return change


def alias(key):
    def change(job, _):
        *defences, _ = job.settings[key].split("+")
        job.settings[key] = "+".join([*defences, f"name-{job.edits}={job.path(key)}"])

    return change


def setting(key, value):
    return lambda job, _: job.settings.update({key: value(job.edits)})


def defence(job, _):
    job.settings["victims"] = f"jpeg:{100 - job.edits}+{job.settings['victims'].split('+')[-1]}"


ATTACK, SCORES, NAME, NOTHING = "attack", "scores", "name", "nothing"
CHANGES = [
    *((ATTACK, change) for change in (pixel, label, weight("surrogate"))),
    *((ATTACK, normalisation("surrogate", field)) for field in ("mean", "std")),
    (ATTACK, setting("seed", lambda n: n)),
    (ATTACK, setting("eps", lambda n: f"{20 + n}/255")),
    (ATTACK, setting("mi.decay", lambda n: 1 - n / 1000)),
    *((SCORES, change) for change in (weight("victims"), defence)),
    *((SCORES, normalisation("victims", field)) for field in ("mean", "std")),
    (NAME, alias("victims")),
    *((NOTHING, change) for change in (unused_label, compression, alias("surrogate"))),
    *((NOTHING, resaving(key)) for key in ("surrogate", "victims")),
    *(
        (NOTHING, kind(key))
        for kind in (spelling, moving)
        for key in ("data", "surrogate", "victims")
    ),
    (NOTHING, setting("batch", lambda n: 1 + n % 3)),
]


def stored_victims(path):
    with h5py.File(path) as result:
        groups = [*result["victims"].values(), *result.get("superseded", {}).values()]
        return len(groups), len({group.attrs["identity"] for group in groups})


@pytest.mark.parametrize("seed", [0, 1])
def test_one_change_at_a_time_redoes_exactly_what_depends_on_it(tmp_path, seed):
    rng, job = random.Random(seed), Job(working_scene(tmp_path))
    path = job.run()
    for expected, change in rng.sample(CHANGES, len(CHANGES)):
        before = path, path.stat().st_ino, stored_victims(path)
        job.edits += 1
        change(job, rng)
        path = job.run()
        if path != before[0]:
            redone = ATTACK
        elif path.stat().st_ino == before[1]:
            redone = NOTHING
        else:
            redone = SCORES if stored_victims(path)[1] > before[2][1] else NAME
        assert redone == expected, (change, job.settings)

    # What was reused all along is what a fresh run gives.
    asked = ("--victims", job.settings["victims"], "--per-image")
    reused = summary("eval", path, *asked, cwd=tmp_path), read(path, "adversarial").tobytes()
    shutil.rmtree(tmp_path / "out")
    path = job.run()
    assert reused == (
        summary("eval", path, *asked, cwd=tmp_path),
        read(path, "adversarial").tobytes(),
    )


@pytest.fixture
def scene(tmp_path):
    return working_scene(tmp_path)


def test_a_corrected_victim_is_scored_afresh_and_its_old_scores_are_kept_aside(scene):
    victim = ("--victims", variant(scene, "mine", mean=[0.52, 0.4, 0.45]))
    wrong = summary(*scene.attack(*victim))["victims"]
    old = read(scene.output, "victims/0/margin")
    variant(scene, "mine")
    right = summary(*scene.attack(*victim, output=scene.folder / "fresh.h5"))["victims"]
    assert wrong != right
    assert "replace those" in run("eval", scene.output, *victim).stderr
    assert summary("eval", scene.output)["victims"] == right
    assert np.array_equal(read(scene.output, "superseded/0/margin"), old)


def test_victims_that_exchange_names_keep_their_own_scores(scene):
    a, b = scene.victim_folder, scene.surrogate_folder
    first = summary(*scene.attack("--victims", f"x={a},y={b}"))["victims"]
    rap("eval", scene.output, "--victims", f"x={b},y={a}")
    stored = summary("eval", scene.output)["victims"]
    assert stored == [first[1] | {"name": "x"}, first[0] | {"name": "y"}]
    assert "two different victims" in refusal("eval", scene.output, "--victims", f"z={a},z={b}")


def test_a_defence_counts_by_its_settings_and_not_their_spelling(scene):
    rap(*scene.attack("--victims", f"jpeg+{scene.victim_folder}"))
    for chain, count in (("JPEG:75", 1), ("jpeg:76", 2), ("jpeg+bits:7", 3), ("bits:7+jpeg", 4)):
        rap("eval", scene.output, "--victims", f"{chain}+{scene.victim_folder}")
        assert stored_victims(scene.output) == (count, count)


def test_white_box_means_the_surrogates_function_in_any_form(scene):
    export = write_onnx(scene.surrogate.torch, 32, scene.folder / "export.onnx")
    expected = {
        variant(scene, "copy"): 1,
        export: 1,
        f"jpeg+{export}": 1,
        variant(scene, "other-mean", mean=[0.52, 0.4, 0.45]): 0,
        scene.victim_folder: 0,
    }
    rap(*scene.attack("--limit", 2))
    rap("eval", scene.output, "--victims", ",".join(map(str, expected)))
    with h5py.File(scene.output) as result:
        marks = [result[f"victims/{i}"].attrs["white_box"] for i in range(len(expected))]
    assert marks == list(expected.values())


@pytest.fixture
def hub(scene):
    """A cache in which each meaning of the name resnet50 is another toy."""
    for tag, change in (("tv", 0.1), ("tv2", 0.2)):
        repository = scene.folder / "hub" / f"models--timm--resnet50.{tag}_in1k"
        shutil.copytree(variant(scene, tag, weight=change), repository / "snapshots" / ("a" * 40))
        (repository / "refs").mkdir()
        (repository / "refs" / "main").write_text("a" * 40)
    return {"HF_HUB_CACHE": scene.folder / "hub", "HF_HUB_OFFLINE": 1}


def test_a_victims_name_means_what_it_meant_under_the_results_protocol(scene, hub):
    rap(*scene.attack("--protocol", "transferattack", "--size", 32, "--limit", 2))
    for options, name in (((), "resnet50_v2"), (("--protocol", "rap"), "resnet50")):
        scores = summary("eval", scene.output, "--victims", "resnet50", *options, env=hub)
        assert scores["victims"][0]["name"] == name


def test_each_cell_of_a_sweep_has_its_own_protocols_victims(scene, hub):
    grid = {"protocol": ["rap", "transferattack"]}
    sweep = sweeps.toy_sweep(scene, victims="resnet50", size=32, limit=2, grid=grid)
    rap("sweep", sweep, "-o", scene.folder / "out", env=hub)
    names = [
        [victim["name"] for victim in summary("eval", path)["victims"]]
        for _, path in sweeps.cells(scene.folder / "out")
    ]
    assert names == [["resnet50"], ["resnet50_v2"]]


def test_the_same_bytes_in_another_shape_are_other_images(scene):
    pixels, labels = scene.images.pixels[:2], scene.images.labels[:2]
    options = {"surrogate": scene.surrogate_folder, "method": "fgsm", "output": scene.output}
    attack(pixels, labels, **options)
    with pytest.raises(Error, match="height = 32, not 16"):
        attack(pixels.reshape(2, 16, 64, 3), labels, **options)


def test_an_image_that_is_edited_during_the_run_stops_it(scene):
    last = scene.data / "images" / "image-39.png"

    def edit(desc, **_):
        if desc == "attacking":
            Image.fromarray(scene.images.pixels[0]).save(last.with_suffix(".new"), "png")
            os.replace(last.with_suffix(".new"), last)
        return Mock()

    options = {"surrogate": scene.surrogate_folder, "method": "fgsm", "batch": 2}
    with pytest.raises(Error, match=r"image-39\.png changed during the run"):
        attack(scene.data, output=scene.output, progress=edit, **options)
    assert not scene.output.exists()
