"""One grid on real weights gives the same bytes however it is spread and interrupted."""

import fcntl
import os
import random
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

import sweeps
import toys
from command import command_line, rap, refusal, run, summary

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


def queue(slurm):
    """Each task's index and state."""
    listed = subprocess.check_output(["squeue", "-h", "-r", "-o", "%K %t"], env=slurm, text=True)
    return sorted(listed.splitlines())


@needs_slurm
def test_the_task_with_the_arrays_id_requeues_only_itself_and_slurm_says_so(scene, slurm):
    sweep, folder = sweeps.toy_sweep(scene, device="cpu"), scene.folder / "out"
    rap("sweep", sweep, "-o", folder, "--shard", "0/3")
    (parts,) = folder.glob("cells/*.parts")
    with (parts / "lock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        job = rap("sweep", sweep, "-o", folder, "--slurm", "--tasks", 3, env=slurm).split()[-1]
        wait_for(lambda: queue(slurm) == ["1 R", "2 R"])
        log = folder / f"task-{job}_2.log"
        os.utime(next(parts.glob("*.h5")))  # as if the sweep had moved on
        subprocess.run(["scancel", "--batch", "--signal=USR1", f"{job}_2"], env=slurm, check=True)
        wait_for(lambda: "2 PD" in queue(slurm))
        assert queue(slurm) == ["1 R", "2 PD"]
        assert "REQUEUE" in log.read_text()
        subprocess.run(["scancel", job], env=slurm, check=True)
        wait_for(lambda: not queue(slurm))


@needs_slurm
def test_a_submission_replaces_no_file_and_fits_the_clusters_arrays(scene, slurm):
    folder = scene.folder / "back\\slash %j"
    command = ("sweep", sweeps.toy_sweep(scene, device="cpu"), "-o", folder, "--slurm")
    assert "limit of 1001" in refusal(*command, "--tasks", 1002, env=slurm)
    (folder / "job.sh").write_text("mine")
    for _ in range(2):
        rap(*command, "--sbatch=--wait", env=slurm)
    assert (folder / "job.sh").read_text() == "mine"
    assert [path.name for path in folder.glob("job-*")] == ["job-2.sh"]
    assert (folder / "slurm-tasks.log").read_text().count("1 of 1 cells") == 2


@needs_slurm
@pytest.mark.parametrize(
    ("launcher", "shards"),
    [("bash -c {}", 1), ("sbatch --wait --wrap {}", 1), ("srun --overlap -n 2 bash -c {}", 2)],
)
def test_a_shell_from_srun_is_not_a_rank(scene, slurm, launcher, shards):
    """Nor is a batch script that inherits its variables, but a step that it starts has ranks."""
    sweep = sweeps.toy_sweep(scene, grid={"seed": [0, 1]})
    line = shlex.join(command_line("sweep", sweep, "-o")) + " out-$SLURM_PROCID"
    typed = launcher.format(shlex.quote(line))
    (scene.folder / "typed").write_text(f"[ -t 0 ] || exit 0\n{typed}\n")
    shell = "srun -n 2 --mpi=pmi2 --pty bash typed"
    with subprocess.Popen(
        ["script", "-qec", shell, "/dev/null"], env=slurm, cwd=scene.folder, stdin=subprocess.PIPE
    ) as terminal:
        assert terminal.wait() == 0
    folders = sorted(scene.folder.glob("out-*"))
    assert [len(list(folder.glob("cells/*.h5"))) for folder in folders] == [2 // shards] * shards


def test_a_shard_says_that_the_sweep_is_not_finished(scene):
    command = ("sweep", sweeps.toy_sweep(scene), "-o", scene.folder / "out", "--json")
    first, last = (
        run(*command, env={"SLURM_PROCID": rank, "SLURM_STEP_NUM_TASKS": 2}) for rank in range(2)
    )
    assert "only shard 0/2" in first.stderr and "only shard" not in last.stderr


MOCK_MODULE = """
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int rap_cuda_count(void) { return atoi(getenv("VISIBLE")); }
void *rap_cuda_open(int index, void *error) { printf("opened %d\\n", index); fflush(stdout); pause(); }
"""


@pytest.mark.parametrize(
    ("visible", "variables", "opened"),
    [
        (4, {"SLURM_GPUS_PER_TASK": 2, "SLURM_GPUS_ON_NODE": 4}, [1, 3]),  # --gpu-bind=none
        (2, {"SLURM_GPUS_PER_TASK": "h100:1"}, [1]),
        (2, {"SLURM_GPUS_PER_TASK": "h100:2"}, [0, 1]),
        (2, {"SLURM_GPUS_ON_NODE": 4}, [0, 1]),  # --gpu-bind=per_task:2
    ],
)
def test_the_second_of_two_ranks_opens_only_its_gpus(scene, visible, variables, opened):
    module = scene.folder / "module.so"
    compiler = f"{os.uname().machine}-conda-linux-gnu-gcc"
    subprocess.run(
        [compiler, "-shared", "-fPIC", "-xc", "-", "-o", module],
        input=MOCK_MODULE.encode(),
        check=True,
    )
    rank = {"SLURM_PROCID": 1, "SLURM_LOCALID": 1, "SLURM_NODEID": 0}
    rank |= {"SLURM_STEP_NUM_TASKS": 2, "SLURM_STEP_TASKS_PER_NODE": 2}
    variables = rank | variables | {"RAP_CUDA_MODULE": module, "VISIBLE": visible}
    sweep = sweeps.toy_sweep(scene, device="cuda", grid={"seed": list(range(8))})
    with subprocess.Popen(
        command_line("sweep", sweep, "-o", scene.folder / "out"),
        env=ENVIRONMENT | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            lines = sorted(process.stdout.readline() for _ in opened)
            children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        finally:
            process.kill()
    assert (lines, len(children) + 1) == ([f"opened {index}\n" for index in opened], len(opened))
