"""Kills, full disks and clashes lose nothing."""

import os
import random
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest

import sweeps
import toys
from command import command_line, config_of, rap, read, refusal, run


def slow(scene, *options, output=None):
    return scene.attack(
        "--victims", scene.victim_folder, *options, output=output, method="mtdai+rap", iterations=12
    )


def units(scene):
    try:
        return {e.name: e.inode() for e in os.scandir(scene.parts) if e.name.endswith(".h5")}
    except FileNotFoundError:
        return {}


def start(command):
    return subprocess.Popen(
        command_line(*command), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def start_until_a_new_unit(scene, command):
    before, process = units(scene), start(command)
    while units(scene).keys() <= before.keys() and process.poll() is None:
        time.sleep(0.001)
    return process


def test_a_run_killed_again_and_again_equals_one_left_alone(scene):
    rap(*slow(scene, output=scene.folder / "alone.h5"))
    draw, kills = random.Random(0), 0
    while True:
        before = units(scene)
        process = start_until_a_new_unit(scene, slow(scene, "--batch", draw.choice([1, 2])))
        time.sleep(draw.uniform(0, 0.02))
        process.kill()
        process.communicate()
        if process.returncode == 0:
            break
        assert process.returncode == -signal.SIGKILL
        assert scene.output.exists() or units(scene).items() >= before.items()
        kills += 1
    assert kills > 0
    for name in ("adversarial", "clean", "id", "label", "victims/0/margin"):
        assert np.array_equal(read(scene.output, name), read(scene.folder / "alone.h5", name))
    assert not scene.parts.exists()


def test_ctrl_c_says_how_to_go_on_and_a_second_process_is_kept_out(scene):
    command = slow(scene, "--batch", 1)
    process = start_until_a_new_unit(scene, command)
    process.send_signal(signal.SIGSTOP)
    assert "another process is writing" in refusal(*command)
    process.send_signal(signal.SIGINT)
    process.send_signal(signal.SIGCONT)
    assert process.communicate()[1].endswith("rap: interrupted; the same command resumes\n")

    done = units(scene)
    assert "run.h5.parts was made with seed = 0, not 1" in refusal(*command, "--seed", 1)
    assert units(scene) == done
    assert f"resuming: {len(done)} of 12" in run(*command, env={"OMP_NUM_THREADS": 5}).stderr
    assert (
        config_of(scene.output)["also_computed_on"][0]["device"]
        != config_of(scene.output)["device"]
    )


def size_limit(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


@pytest.mark.usefixtures("libraries_may_leak")
def test_a_disk_that_fills_at_any_stage_loses_no_finished_work(scene):
    """A limit on file size fails writes as a full disk does, and needs no root."""
    command = scene.attack("--batch", 2, "--victims", scene.victim_folder)
    rap(*scene.attack("--batch", 2, output=scene.folder / "alone.h5"))
    unscored = (scene.folder / "alone.h5").stat().st_size

    for size in range(0, 15000, 750):
        assert "File too large" in refusal(*command, status=1, **size_limit(size))
        assert not scene.parts.exists()
    for size in (*range(unscored - 1, 40000, -5000), unscored, unscored + 1500):
        assert "File too large" in refusal(*command, status=1, **size_limit(size))
        assert len(units(scene)) == 6
        assert not scene.output.exists()
    rap(*scene.attack("--batch", 2))
    for size in (unscored, 5000, unscored + 1500):
        assert "File too large" in refusal(*command, status=1, **size_limit(size))
        assert sweeps.arrays(scene.output) == sweeps.arrays(scene.folder / "alone.h5")
    assert "File too large" in refusal(
        "export", scene.output, "-o", scene.folder / "out", status=1, **size_limit(1000)
    )
    assert list((scene.folder / "out").iterdir()) == []
    rap(*command)
    assert len(read(scene.output, "victims/0/margin")) == 12


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--eps", "8/255"), "eps = 0.0627451, not 0.0313725"),
        (("--set", "rap.steps=6"), "rap.steps = 8, not 6"),
        (("--targeted",), "targeted = false, not true"),
        (("--limit", 3), "the number of images = 12, not 3"),
        (("--precision", "bf16"), "precision = fp32, not bf16"),
    ],
)
def test_a_result_with_other_settings_is_kept(scene, options, cause):
    rap(*scene.attack("--precision", "fp32"))
    before = scene.output.read_bytes()
    assert cause in refusal(*scene.attack(*options))
    rap(*scene.attack())
    assert scene.output.read_bytes() == before


def test_the_key_follows_contents_rather_than_paths(scene):
    rap(*scene.attack())
    moved = shutil.move(scene.data, scene.folder / "moved")
    rap(*scene.attack(data=moved))
    toys.save_model(scene.surrogate_folder, "toy_relu", toys.toy("toy_relu", seed=9).torch)
    assert "other surrogates" in refusal(*scene.attack(data=moved))
    toys.save_model(scene.surrogate_folder, "toy_relu", scene.surrogate.torch)
    shutil.copy(moved / "images" / "image-0.png", moved / "images" / "image-5.png")
    assert "other images or labels" in refusal(*scene.attack(data=moved))


def test_a_file_that_is_not_a_result_is_kept(scene):
    scene.output.write_text("my thesis")
    assert "not a result" in refusal(*scene.attack())
    assert scene.output.read_text() == "my thesis"
    assert not scene.parts.exists()
