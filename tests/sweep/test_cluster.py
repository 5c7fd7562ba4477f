"""One grid on real weights gives the same bytes however it is spread and interrupted."""

import fcntl
import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import pytest

import sweeps
import toys
from command import command_line, rap, summary

ROOT = Path(__file__).parents[2]
HOSTILE = "a b'; touch pwned; '$(touch pwned)`touch pwned`\"%j\n#SBATCH --hold"
ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1"}
needs_slurm = pytest.mark.skipif(
    not shutil.which("sbatch") or os.geteuid(), reason="needs root, slurm-wlm and munge"
)


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """The command without its folder, and what one process gives."""
    home = tmp_path_factory.mktemp("grid")
    data = toys.save_dataset(home / HOSTILE, toys.images(6))
    axes = {"rap.eps": ["4/255", "16/255"], "rap.steps": [1, 3], "rap.start": [0, 2]}
    settings = {"surrogate": "resnet18", "victims": "resnet18", "iterations": 4, "snapshots": [2]}
    sweep = sweeps.write(home / "sweep.yaml", **settings, batch=2, device="cpu", grid=axes)
    command = ("sweep", sweep, "--data", data, "-o")
    rap(*command, home / "out", env=ENVIRONMENT)
    contents = sweeps.contents(home / "out")
    assert len({cell["adversarial"] for cell in contents.values()}) == 8
    return command, contents


def start(*words):
    return subprocess.Popen(command_line(*words), env=ENVIRONMENT, stdout=subprocess.DEVNULL)


def test_as_three_shards(grid, tmp_path):
    command, expected = grid
    left = [summary(*command, tmp_path, "--shard", f"{i}/3", env=ENVIRONMENT) for i in range(3)]
    assert [state["gradients_left"] / state["gradients"] for state in left] == pytest.approx(
        [2 / 3, 1 / 3, 0], abs=0.12
    )
    assert sweeps.contents(tmp_path) == expected


def test_with_processes_on_the_same_shard(grid, tmp_path):
    command, expected = grid
    processes = [
        start(*command, tmp_path, "--shard", shard) for shard in ("0/2", "0/2", "1/2", "1/2")
    ]
    assert [process.wait() for process in processes] == [0] * 4
    assert sweeps.contents(tmp_path) == expected


def test_after_50_kills(grid, tmp_path):
    """Each kill comes at a random moment after the index shows that the work has begun."""
    command, expected = grid
    generator, index = random.Random(0), tmp_path / "sweep.json"
    kills = 0
    while kills < 50:
        index.unlink(missing_ok=True)
        process = start(*command, tmp_path)
        while not index.exists() and process.poll() is None:
            time.sleep(0.002)
        time.sleep(generator.uniform(0, 0.3))
        process.kill()
        if process.wait() == 0:
            assert sweeps.contents(tmp_path) == expected
            shutil.rmtree(tmp_path / "cells")
        kills += process.returncode == -9
        assert process.returncode in {0, -9}
    assert start(*command, tmp_path).wait() == 0
    assert sweeps.contents(tmp_path) == expected


def finished_counts(output):
    return sorted(int(line.split()[0]) for line in output.splitlines() if "cells are" in line)


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs openmpi-bin")
def test_under_mpirun(grid, tmp_path):
    command, expected = grid
    launcher = (
        "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca oob_tcp_if_include lo -n"
    )
    one = [*launcher.split(), "1", *command_line(*command, tmp_path), ":", "-n", "1", "true"]
    assert finished_counts(subprocess.check_output(one, env=ENVIRONMENT, text=True)) == [4]
    subprocess.run(
        [*launcher.split(), "3", *command_line(*command, tmp_path)], env=ENVIRONMENT, check=True
    )
    assert sweeps.contents(tmp_path) == expected


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    with subprocess.Popen(
        [ROOT / "tools/test-cluster", folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as cluster:
        assert cluster.stdout.readline() == "ready\n"
        yield ENVIRONMENT | {"SLURM_CONF": str(folder / "slurm.conf")}


def wait_for(condition):
    for _ in range(900):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("it never happened")


@needs_slurm
def test_under_srun(grid, slurm, tmp_path):
    command, expected = grid
    subprocess.run(["srun", "-n", "3", *command_line(*command, tmp_path)], env=slurm, check=True)
    assert sweeps.contents(tmp_path) == expected


@needs_slurm
def test_as_an_array_with_a_task_that_is_requeued(grid, slurm, tmp_path):
    """A lock on one cell holds a task up until it gets the signal of its time limit."""
    command, expected = grid
    folder = tmp_path / HOSTILE
    parts = folder / "cells" / f"{min(expected)}.parts"
    parts.mkdir(parents=True)

    def ask(*words):
        return subprocess.check_output(words, env=slurm, text=True)

    def tasks():
        return [line.split() for line in ask("squeue", "-h", "-r", "-o", "%A %t").splitlines()]

    with (parts / "lock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        submitted = rap(
            *command, folder, "--slurm", "--tasks", 3, "--sbatch=-p test", env=slurm, cwd=tmp_path
        )
        assert "Submitted batch job" in submitted
        wait_for(lambda: len(list(folder.glob("cells/*.h5"))) == 7 and len(tasks()) == 1)
        job = tasks()[0][0]
        ask("scancel", "--batch", "--signal=USR1", job)
        wait_for(lambda: tasks() == [[job, "PD"]])
    wait_for(lambda: not tasks())
    assert "Restarts=1" in ask("scontrol", "show", "job", job)
    assert sweeps.contents(folder) == expected
    assert len(list(folder.glob("task-*.log"))) == 3
    assert not list(tmp_path.rglob("pwned"))
