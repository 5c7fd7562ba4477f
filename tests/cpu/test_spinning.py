"""Beside busy processes, OpenMP's threads sleep at barriers, unless the user says otherwise."""

import os
import sys

import pytest

from command import command_line
from contention import busy_processes, environment

COMMAND = "bench --surrogate random:resnet18 --size 64 --limit 1 --method mi --device cpu"
SCRIPT = """
import numpy, rap
classifier = rap.Classifier(rap.Model("random:resnet18"), device="cpu")
for _ in range(40):
    classifier.gradient(numpy.zeros((1, 64, 64, 3)), numpy.ones((1, 1000)))
"""


@pytest.fixture
def two_busy_cores():
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        pytest.skip("needs two cores")
    os.sched_setaffinity(0, sorted(cores)[:2])
    with busy_processes(2):
        yield
    os.sched_setaffinity(0, cores)


def sleeps(words, variables):
    """How often the program's threads gave up their cores of their own accord."""
    _, status, usage = os.wait4(os.posix_spawn(words[0], words, variables), 0)
    assert status == 0
    return usage.ru_nvcsw


@pytest.mark.usefixtures("two_busy_cores")
def test_threads_stop_spinning_when_they_are_preempted():
    command = command_line(*COMMAND.split(), "--iterations=40")
    assert sleeps(command, environment("default")) > sleeps(command, environment("passive")) / 4


@pytest.mark.usefixtures("two_busy_cores")
def test_the_users_spin_count_wins():
    command = command_line(*COMMAND.split(), "--iterations=2")
    endless = environment("default") | {"GOMP_SPINCOUNT": "infinite"}
    assert sleeps(command, endless) < sleeps(command, environment("default")) / 4


@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="Python would need the runtime preloaded")
@pytest.mark.usefixtures("two_busy_cores")
def test_so_do_those_of_the_library():
    command = [sys.executable, "-c", SCRIPT]
    assert sleeps(command, environment("default")) > sleeps(command, environment("passive")) / 4
