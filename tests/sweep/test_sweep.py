import json
import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

import sweeps
from command import (
    STANDIN,
    command_line,
    config_of,
    needs_cuda_build,
    rap,
    read,
    refusal,
    run,
    summary,
)

GRID = {
    "method": ["mi", "mtdi+rap-ls"],
    "eps": ["4/255", "16/255"],
    "rap.eps": ["2/255", "8/255"],
    "rap.steps": [1, 2],
    "rap.start": [0, 2],
}


def attack_alone(scene, axes, *options, **keywords):
    output = scene.folder / "alone.h5"
    output.unlink(missing_ok=True)
    settings = {"method": "mtdi+rap", "iterations": 3, "surrogate": scene.surrogate_folder} | axes
    words = [f"--set={key}={value}" for key, value in settings.items()]
    rap(
        "attack",
        scene.data,
        "-o",
        output,
        "--victims",
        scene.victim_folder,
        *words,
        *options,
        **keywords,
    )
    return sweeps.arrays(output)


@pytest.mark.parametrize(
    "grid",
    [
        GRID,
        {"targeted": [False, True], "seed": [0, 1], "loss": ["ce", "logit"], "iterations": [2, 3]},
        {"target": [3, "random"], "size": [16, 24], "precision": ["auto", "fp32"], "limit": [5, 9]},
        {"method": ["admix", "ti"], "admix.partners": [1, 2], "ti.size": [3, 5], "seed": [0, 1]},
    ],
)
def test_each_cell_is_what_an_attack_of_its_own_gives(scene, grid):
    folder = scene.folder / "out"
    rap("sweep", sweeps.toy_sweep(scene, grid=grid), "-o", folder)
    cells = sweeps.cells(folder)
    assert len(cells) == {5: 18, 4: 8 if "method" in grid else 16}[len(grid)]
    for axes, path in cells:
        assert sweeps.arrays(path) == attack_alone(scene, axes), axes


def primitives_created(scene, name, grid):
    sweep = sweeps.toy_sweep(scene, grid=grid, device="cpu")
    log = rap("sweep", sweep, "-o", scene.folder / name, env={"ONEDNN_VERBOSE": "profile_create"})
    return log.count("create:")


def test_budgets_and_schedules_share_one_compiled_attack(scene):
    alike = {key: values for key, values in GRID.items() if key != "method"} | {"seed": [0, 1]}
    assert 0 < primitives_created(scene, "a", {}) == primitives_created(scene, "b", alike)
    assert primitives_created(scene, "c", {}) < primitives_created(
        scene, "d", {"loss": ["ce", "logit"]}
    )


def test_without_labels_the_check_compiles_no_more_for_more_cells(scene):
    (scene.data / "images.csv").unlink()
    one, many = (primitives_created(scene, str(n), {"seed": list(range(n))}) for n in (1, 4))
    assert 0 < one == many


def test_without_labels_each_cell_takes_its_own_surrogates_predictions(scene):
    (scene.data / "images.csv").unlink()
    both, folder = f"{scene.surrogate_folder},{scene.victim_folder}", scene.folder / "out"
    grid = [{"surrogate": [both], "weights": ["1,0", "0,1"]}, {"surrogate": [scene.victim_folder]}]
    rap("sweep", sweeps.toy_sweep(scene, grid=grid), "-o", folder)
    for axes, path in sweeps.cells(folder):
        assert sweeps.arrays(path) == attack_alone(scene, axes), axes


@needs_cuda_build
def test_every_gpu_works_and_a_reused_plan_follows_its_new_settings(scene):
    gpus = {
        "RAP_CUDA_MODULE": STANDIN,
        "XDG_CACHE_HOME": scene.folder,
        "STANDIN_SMS": 0,
        "STANDIN_GPUS": 2,
    }
    common = {"device": "cuda", "size": 8, "limit": 1, "precision": "fp32"}
    grid = {"eps": ["4/255", "8/255"], "rap.eps": ["2/255", "8/255"], "rap.start": [0, 1, 2]}
    folder = scene.folder / "out"
    rap(
        "sweep",
        sweeps.toy_sweep(scene, grid=grid, method="mi+rap", **common),
        "-o",
        folder,
        env=gpus,
    )
    cells = sweeps.cells(folder)
    assert len({config_of(path)["device"] for _, path in cells}) == 2
    for axes, path in cells[3::4]:
        assert sweeps.arrays(path) == attack_alone(
            scene, axes | common | {"method": "mi+rap"}, env=gpus
        )


def test_a_snapshot_is_the_shorter_attack_and_is_scored(scene):
    options = ("--victims", scene.victim_folder, "--targeted", "--batch", 5)
    whole = summary(*scene.attack("--snapshots", "1,3", *options, iterations=4))["victims"][0]
    for index, stop in enumerate((1, 3)):
        short = scene.folder / f"{stop}.h5"
        own = summary(*scene.attack(*options, iterations=stop, output=short))["victims"][0]
        assert whole["snapshot_success_rates"][index] == own["success_rate"]
        for name, other in (
            ("snapshots", "adversarial"),
            ("victims/0/snapshot_margin", "victims/0/margin"),
        ):
            assert np.array_equal(read(scene.output, name)[index], read(short, other))
    with h5py.File(scene.output) as result:
        assert list(result["snapshots"].attrs["iterations"]) == [1, 3]
    assert config_of(scene.output)["gradients_by_snapshot"] == [9, 27]
    assert "no snapshot" in refusal(*scene.attack("--snapshots", 7))
    assert "rising order" in refusal(*scene.attack("--snapshots", "2,1"))


def test_a_new_value_or_victim_computes_only_what_is_new(scene):
    folder = scene.folder / "out"
    rap("sweep", sweeps.toy_sweep(scene, grid={"seed": [0, 1]}), "-o", folder)
    stamps = {path: path.stat().st_mtime_ns for _, path in sweeps.cells(folder)}
    wider = sweeps.toy_sweep(scene, grid={"seed": [2, 0, 1]})
    plan = summary("sweep", wider, "-o", folder, "--dry-run")
    assert (plan["cells"], plan["finished"], plan["gradients_left"]) == (3, 2, 12 * 27)
    assert plan["seconds_left"] > 0
    assert plan["bytes_left"] >= 2 * 12 * 32 * 32 * 3
    assert len(sweeps.cells(folder)) == 2
    rap("sweep", wider, "-o", folder)
    assert stamps == {path: path.stat().st_mtime_ns for path in stamps}

    def seconds():
        return [
            row["seconds_per_image"]
            for row in sweeps.rows(folder)
            if row["name"].endswith("victim")
        ]

    before = seconds()
    rap(
        "sweep", wider, "-o", folder, "--victims", f"{scene.victim_folder},{scene.surrogate_folder}"
    )
    assert seconds() == before
    assert len(sweeps.rows(folder)) == 6


def test_a_list_of_grids_is_their_union_and_options_replace_axes(scene):
    path = scene.folder / "sweep.yml"
    path.write_text(
        f"\ufeff# a comment\r\ndata: {scene.data}\r\ntargeted: Yes\r\niterations: 1\r\n"
        f"surrogate: [{scene.surrogate_folder}, {scene.victim_folder}]\r\ngrid:\r\n"
        "  - {method: &both [mi, ti], seed: [0, 1]}\r\n  - {method: *both, eps: 2/255}\r\n"
    )
    rap("sweep", path, "-o", scene.folder / "out", "--seed", 5)
    cells = sweeps.cells(scene.folder / "out")
    assert [axes for axes, _ in cells] == [
        *({"method": name} for name in ("mi", "ti")),
        *({"method": name, "eps": "2/255"} for name in ("mi", "ti")),
    ]
    config = config_of(cells[0][1])
    assert (config["settings"]["seed"], config["settings"]["targeted"]) == (5, True)
    assert len(config["surrogates"]) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("- a", "SETTING: VALUE"),
        ("a: [", "line 2"),
        ("seed: 1\nseed: 2", "a second seed"),
        ("seed: 1\n---\nseed: 2", "second document"),
        ("a: " + "[" * 500000, "too deeply"),
        ("method: mi", "no surrogate"),
        ("iteration: 3", "did you mean 'iterations'"),
        ("grid: {eps: [16]}", "16/255"),
        ("eps: [4/255, 8/255]", "several go under grid"),
        ("rap: {eps: 4/255}", "as rap.eps"),
        ("grid: {seed: []}", "no values"),
        ("grid: {victims: [a, b]}", "above grid"),
        ("clean: x", "does not take clean"),
        ("surrogate: a\nmethod: mi\ngrid: {rap.eps: [4/255]}", "no cell's method uses it"),
        (f"grid: {{seed: &a {list(range(1, 99))}, size: *a, limit: *a}}", "more than 20000"),
        ("surrogate: random:toy_relu\nvictims: resnet19", "resnet19"),
        ("grid: {surrogate: [random:toy_relu, random:inception_v3]}", "too small"),
        ("surrogate: random:toy_relu\ngrid: {target: [1, 1000]}", "not '1000'"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named_before_anything_is_written(scene, text, cause):
    (scene.folder / "sweep.yaml").write_text(text)
    folder = scene.folder / "out"
    assert cause in refusal(
        "sweep", scene.folder / "sweep.yaml", "-o", folder, "--data", scene.data
    )
    assert not folder.exists()


def test_a_full_disk_loses_no_finished_unit(scene):
    """Units of 2 images fit under the limit, and a whole result does not."""
    command = ("sweep", sweeps.toy_sweep(scene, batch=2, grid={"seed": [0, 1]}), "-o")
    rap(*command, scene.folder / "roomy")
    folder = scene.folder / "out"
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (60000, 60000))  # noqa: E731
    assert "too large" in refusal(*command, folder, status=1, preexec_fn=limit)
    assert len(list(folder.glob("cells/*.parts/*.h5"))) == 6
    assert summary(*command, folder, "--shard", "1/2")["gradients_left"] == 0
    rap(*command, folder)
    assert sweeps.contents(folder) == sweeps.contents(scene.folder / "roomy")


def test_units_that_overlap_are_joined(scene):
    """Two processes on a file system without locks may cut the same images differently."""
    sweep, folders = sweeps.toy_sweep(scene), [scene.folder / name for name in "abc"]
    rap("sweep", sweep, "-o", folders[0], "--shard", "0/2", "--batch", 4)
    rap("sweep", sweep, "-o", folders[1], "--shard", "1/3")
    shutil.copytree(folders[1], folders[0], dirs_exist_ok=True)
    for folder in folders[::2]:
        rap("sweep", sweep, "-o", folder)
    assert sweeps.contents(folders[0]) == sweeps.contents(folders[2])


def test_only_a_step_of_srun_counts_as_ranks(scene):
    sweep = sweeps.toy_sweep(scene, grid={"seed": [0, 1]})
    script = {"SLURM_PROCID": 0, "SLURM_NTASKS": 2}
    for name, env, finished in (("a", script, 2), ("b", script | {"SLURM_STEP_NUM_TASKS": 2}, 1)):
        assert summary("sweep", sweep, "-o", scene.folder / name, env=env)["finished"] == finished
    assert "from 0 to N - 1" in refusal("sweep", sweep, "-o", scene.folder / "c", "--shard", "3/3")


def test_a_foreign_index_is_kept(scene):
    sweep, folder = sweeps.toy_sweep(scene), scene.folder / "out"
    folder.mkdir()
    for text in ('{"mine": 1}', '{"cells": []}', "notes"):
        (folder / "sweep.json").write_text(text)
        assert "it is kept" in refusal("sweep", sweep, "-o", folder)
        assert (folder / "sweep.json").read_text() == text


def test_a_second_sweep_in_a_folder_loses_nothing_of_the_first(scene):
    folder = scene.folder / "out"
    rap("sweep", sweeps.toy_sweep(scene, grid={"seed": [0, 1]}), "-o", folder)
    first = json.loads((folder / "sweep.json").read_text())
    unrelated = sweeps.toy_sweep(scene, "other.yaml", grid={"seed": [5]})
    assert "holds the sweep of sweep.yaml" in refusal("sweep", unrelated, "-o", folder)
    assert json.loads((folder / "sweep.json").read_text()) == first

    done = run("sweep", sweeps.toy_sweep(scene, grid={"seed": [1, 2]}), "-o", folder)
    assert "sweep-1.json" in done.stderr
    assert json.loads((folder / "sweep-1.json").read_text()) == first
    assert [axes["seed"] for axes, _ in sweeps.cells(folder)] == ["1", "2"]
    rap("sweep", sweeps.toy_sweep(scene, grid={"seed": [1, 2, 3]}), "-o", folder)
    assert not (folder / "sweep-2.json").exists()


def has_claimed_a_precision(folder):
    inodes = {f":{path.stat().st_ino} " for path in folder.glob("cells/*.parts/lock")}
    locks = Path("/proc/locks").read_text().splitlines()
    held = [line for line in locks if any(inode in line for inode in inodes)]
    choosing = any(f" {2**30} " in line for line in held)  # others would wait for that
    return not choosing and any("READ" in line for line in held)


def test_shards_that_start_together_agree_on_a_precision(scene):
    """The first has no bf16. It is stopped before it has saved anything."""
    rap(*scene.attack("--limit", 1))
    if config_of(scene.output)["precision"] != "bf16":
        pytest.skip("this CPU has only one precision")
    folder = scene.folder / "out"
    sweep = ("sweep", sweeps.toy_sweep(scene, iterations=200, limit=4), "-o", folder)
    older = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    with subprocess.Popen(command_line(*sweep, "--shard", "0/2"), env=older) as first:
        while first.poll() is None and not has_claimed_a_precision(folder):
            pass
        first.send_signal(signal.SIGSTOP)
        try:
            second = subprocess.Popen(command_line(*sweep, "--shard", "1/2"))
            while second.poll() is None and not list(folder.glob("cells/*.parts/*2-*2.h5")):
                time.sleep(0.01)
        finally:
            first.send_signal(signal.SIGCONT)
    assert (first.returncode, second.wait()) == (0, 0)
    assert config_of(sweeps.cells(folder)[0][1])["precision"] == "fp32"
