"""What scoring reads, writes and counts."""

import ctypes
import os
import re
import struct
import subprocess

import numpy as np
import pytest

import sweeps
import toys
from command import command_line, rap, read, run, summary
from scene import variant, working_scene

IN_CLOSE_NOWRITE, IN_OPEN = 0x10, 0x20


@pytest.fixture
def scene(tmp_path):
    return working_scene(tmp_path)


def times_opened(path, action):
    """Closing is watched too, since the kernel merges equal events in a row."""
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        libc.inotify_add_watch(events.fileno(), bytes(path), IN_OPEN | IN_CLOSE_NOWRITE)
        action()
        masks = [event[1] for event in struct.iter_unpack("iIII", events.read(4096) or b"")]
    return masks.count(IN_OPEN)


def bytes_written(*arguments):
    """A shell's counters include those of the children that it has waited for."""
    script = '"$@" >/dev/null && cat /proc/$$/io'
    counters = subprocess.check_output(["sh", "-c", script, "sh", *command_line(*arguments)])
    return int(re.search(rb"wchar: (\d+)", counters)[1])


@pytest.mark.parametrize("kind", ["attack", "eval", "sweep"])
def test_each_victim_is_read_once(scene, kind):
    victims = ("--victims", f"{scene.victim_folder},{variant(scene, 'second', weight=0.1)}")
    if kind == "eval":
        rap(*scene.attack())
    grid = sweeps.toy_sweep(scene, grid={"seed": [0, 1], "size": [32, 36]})
    command = {
        "attack": scene.attack(),
        "eval": ("eval", scene.output),
        "sweep": ("sweep", grid, "-o", scene.folder / "out"),
    }[kind]
    weights = scene.victim_folder / "model.safetensors"
    assert times_opened(weights, lambda: rap(*command, *victims)) == 1


def test_the_result_is_written_once_however_many_victims_there_are(scene):
    victims = [str(variant(scene, f"v{i}", weight=i / 100)) for i in range(12)]
    alone = bytes_written(*scene.attack(output=scene.folder / "alone.h5"))
    size = (scene.folder / "alone.h5").stat().st_size
    assert bytes_written(*scene.attack("--victims", ",".join(victims[:6]))) < alone + size / 2
    assert size < bytes_written("eval", scene.output, "--victims", ",".join(victims)) < 1.6 * size
    assert len(summary("eval", scene.output)["victims"]) == 12
    assert bytes_written("eval", scene.output, "--victims", ",".join(victims)) < size / 20


def test_an_image_whose_target_is_its_label_is_left_out(scene):
    labels = scene.images.labels
    target = int(np.bincount(labels).argmax())
    command = scene.attack("--target", target, "--victims", scene.victim_folder, "--snapshots", 1)
    scores, counted = summary(*command, "--per-image"), labels != target
    (victim,) = scores["victims"]
    assert (scores["n"], victim["n"]) == (counted.sum(), counted.sum())
    assert scores["left_out"] == (~counted).sum() > 0
    assert len(victim["images"]) == counted.sum()

    def stored(name):
        return read(scene.output, f"victims/0/{name}")[..., counted]

    assert victim["success_rate"] == pytest.approx(np.mean(stored("prediction") == target))
    assert victim["mean_margin"] == pytest.approx(stored("margin").mean(), abs=1e-5)
    assert victim["snapshot_success_rates"] == pytest.approx(
        [np.mean(stored("snapshot_prediction") == target)]
    )
    assert f"{(~counted).sum()} more images are left out" in rap(*command)


def test_a_rate_over_no_images_is_unknown(scene):
    options = ("--target", scene.images.labels[0], "--limit", 1, "--victims", scene.victim_folder)
    (victim,) = summary(*scene.attack(*options))["victims"]
    assert (victim["n"], victim["success_rate"], victim["ci95"]) == (0, None, [0, 1])


def test_the_budget_in_force_and_unchanged_images_are_shown(scene):
    assert "budget of 7/255" in rap(*scene.attack("--eps", 0.031, "--limit", 2))
    scene.surrogate.torch.network.stem[0].weight.zero_()
    blind = toys.save_model(scene.folder / "blind", "toy_relu", scene.surrogate.torch)
    command = scene.attack("--no-label-check", surrogate=blind, output=scene.folder / "b.h5")
    assert "left 40 of 40 images unchanged" in run(*command).stderr
    assert summary(*command)["unchanged"] == 40
