"""Running the command and reading its results."""

import json
import os
import re
import subprocess
from pathlib import Path

import h5py
import pytest

from built import BUILD

STANDIN = BUILD / "tests" / "librap-cuda-standin.so"
needs_cuda_build = pytest.mark.skipif(not STANDIN.exists(), reason="built without a CUDA toolkit")
starts_python = pytest.mark.skipif(
    "ASAN_OPTIONS" in os.environ, reason="it would lack the sanitizer's runtime"
)


def command_line(*arguments):
    return [str(BUILD / "rap"), *map(str, arguments)]


def run(*arguments, env=None, **options):
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    return subprocess.run(
        command_line(*arguments),
        capture_output=True,
        text=True,
        env=environment,
        check=False,
        **options,
    )


def rap(*arguments, **options):
    """The standard output of a command that must succeed."""
    done = run(*arguments, **options)
    assert done.returncode == 0, done.stderr + done.stdout
    return done.stdout


def summary(*arguments, **options):
    return json.loads(rap(*arguments, "--json", **options))


def refusal(*arguments, status=2, **options):
    """The one line with which a command must fail."""
    done = run(*arguments, **options)
    lines = [line for line in done.stderr.splitlines() if not re.match(r"note: |==\d+==WARN", line)]
    assert (done.returncode, len(lines), done.stdout) == (status, 1, ""), done.stderr
    return lines[0]


def plans(gpu, *arguments):
    """The lines of tests/cuda/plan.c, for a GPU that a file there describes."""
    device = Path(__file__).parents[1] / "cuda" / f"{gpu}-sxm.json"
    return subprocess.check_output(
        [BUILD / "tests" / "rap-plan", device, *map(str, arguments)],
        env=os.environ | {"LD_LIBRARY_PATH": str(BUILD / "tests" / "driver")},
        text=True,
    ).splitlines()


def read(path, name):
    with h5py.File(path) as result:
        return result[name][:]


def config_of(path):
    with h5py.File(path) as result:
        return json.loads(result.attrs["config"])
