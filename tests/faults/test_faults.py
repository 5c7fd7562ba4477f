"""A failed allocation or write, at each point of some small runs.

CI takes one point in so many, and RAP_FAULTS=all takes each. An allocation is a point if
its stack is new; under RAP_FAULTS=every, always.
"""

import os
import re
import shutil
import subprocess

import h5py
import numpy as np
import pytest
from PIL import Image

import sweeps
from built import BUILD
from command import rap, run
from zoo import write_onnx

MODE = os.environ.get("RAP_FAULTS")
SAMPLED = 60  # points of each run, in CI


def commands(scene):
    """Each with what it needs to have run before."""
    victim = f"jpeg+{scene.victim_folder}"
    small = ("--limit", 2, "--batch", 1, "--size", 8, "--targeted", "--snapshots", 1)
    attack = scene.attack(*small, "--set", "rap.steps=1", output="run.h5", iterations=2)
    grid = {"rap.steps": [1, 2]}
    file = sweeps.toy_sweep(scene, grid=grid, limit=2, size=8, iterations=1, method="rap")
    sweep = ("sweep", file, "-o", "grid")
    onnx = write_onnx(scene.victim.torch, 8, scene.folder / "victim.onnx")
    return {
        "attack": (None, (*attack, "--victims", victim)),
        "eval": (attack, ("eval", "run.h5", "--victims", onnx, "--json", "--per-image")),
        "export": (attack, ("export", "run.h5", "-o", "images")),
        "flatness": (attack, ("flatness", "run.h5", "--directions", 1, "--points", 3, "--json")),
        "sweep": (None, sweep),
        "report": (sweep, ("report", "grid", "-o", "report.html")),
    }


def content(path):
    if path.suffix == ".png":
        return np.asarray(Image.open(path)).tobytes()
    if path.suffix != ".h5":
        return path.read_bytes()
    with h5py.File(path) as result:
        facts = {key: value for key, value in result.attrs.items() if key != "seconds"}
    return facts, sweeps.arrays(path)


def contents(folder):
    """Units that could not be removed beside a finished result do no harm."""
    files = (p for p in folder.rglob("*") if p.is_file() and p.parent.suffix != ".parts")
    return {path.relative_to(folder): content(path) for path in files}


def callers(stack):
    addresses = re.findall(r"/rap\(\+(\w+)\)", stack.read_text())
    lines = subprocess.check_output(["addr2line", "-fe", BUILD / "rap", "0", *addresses], text=True)
    return re.findall(r"\((\w+)\+", stack.read_text())[1:] + lines.split("\n")[2:10:2]


@pytest.mark.parametrize("kind", ["memory", "disk"])
@pytest.mark.parametrize("name", ["attack", "eval", "export", "flatness", "sweep", "report"])
@pytest.mark.usefixtures("libraries_may_leak")
def test_a_fault_ends_in_an_error_and_the_same_command_then_succeeds(scene, name, kind):
    before, command = commands(scene)[name]
    start, work, count, stack = (scene.folder / p for p in ("start", "work", "count", "stack"))
    start.mkdir()
    plain = {"OMP_NUM_THREADS": 1}
    if before:
        rap(*before, cwd=start, env=plain)
    preloaded = BUILD / "tests" / "librap-faults.so"
    plain |= {"ASAN_OPTIONS": "verify_asan_link_order=0:exitcode=99"}
    faulty = plain | {"LD_PRELOAD": preloaded, "FAULT_KIND": kind, "FAULT_COUNT": count}
    faulty |= {"FAULT_STACK": stack} | (
        {"FAULT_EVERY": 1} if MODE == "every" or kind == "disk" else {}
    )

    def attempt(point):
        shutil.rmtree(work, ignore_errors=True)
        shutil.copytree(start, work)
        return run(*command, cwd=work, env=faulty | {"FAULT_AT": point})

    whole = attempt(0)
    expected, points = contents(work), int(count.read_text())
    assert whole.returncode == 0 and points > 0
    failures, wrong = 0, []
    for point in range(1, points + 1, 1 if MODE else points // SAMPLED + 1):
        done = attempt(point)
        if done.returncode in (1, 2) and done.stderr.splitlines()[-1].startswith("rap: "):
            failures += 1
            done = run(*command, cwd=work, env=plain)
        if (done.returncode, done.stdout) != (0, whole.stdout) or contents(work) != expected:
            wrong.append(f"{point}: {done.returncode} {done.stderr[-300:]!r} in {callers(stack)}")
    print(f"{name}, {kind}: {points} points, {failures} errors")
    assert not wrong, "\n".join(wrong)
    assert failures > 0
