"""A result is read back as it was written, or refused. It can name no other file."""

import os
import random
import shutil
import subprocess
import sys

import h5py
import pytest

from built import BUILD
from command import rap, read, refusal, run, starts_python
from rap import InputError, load

FLIPS = int(os.environ.get("RAP_FLIPS", "150"))


@pytest.fixture
def result(scene):
    options = ("--limit", 3, "--size", 4, "--targeted", "--snapshots", 1)
    rap(*scene.attack(*options, "--victims", scene.victim_folder))
    return scene.output


def test_every_array_has_a_checksum(result):
    checked = {}
    with h5py.File(result) as file:
        file.visititems(lambda name, item: checked.update({name: getattr(item, "fletcher32", 1)}))
    assert {"id", "label", "target", "linf", "victims/0/snapshot_margin"} < checked.keys()
    assert all(checked.values())


@pytest.mark.usefixtures("libraries_may_leak")
def test_a_flipped_bit_is_refused_or_changes_nothing(result):
    """Half of the flips hit text, which HDF5 itself does not protect."""
    command = ("eval", result, "--json", "--per-image")
    whole, expected, rng = result.read_bytes(), rap(*command), random.Random(0)
    texts = [whole.index(text) for text in (b'mi+ti+di+rap"', b"image-1", b"/victim")]
    used = [at for at, byte in enumerate(whole) if byte]
    outcomes = set()
    for flip in range(FLIPS):
        at = rng.choice(used) if flip % 2 else rng.choice(texts) + rng.randrange(6)
        result.write_bytes(
            whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :]
        )
        done = run(*command, timeout=60)
        assert done.stdout == expected or (done.returncode in (1, 2) and not done.stdout), at
        outcomes.add(done.returncode)
    assert 2 in outcomes


@pytest.mark.parametrize("name", ["adversarial", "label", "victims/0/prediction"])
@pytest.mark.parametrize("kind", ["storage", "link", "virtual", "group"])
def test_a_result_cannot_refer_to_another_file(result, name, kind):
    other = shutil.copy(result, result.with_name("private.h5"))
    values = read(result, name)
    values.tofile(result.with_name("private.raw"))
    name = "victims" if kind == "group" else name
    with h5py.File(result, "r+") as file:
        del file[name]
        if kind == "storage":
            raw = [(result.with_name("private.raw"), 0, values.nbytes)]
            file.create_dataset(name, values.shape, values.dtype, external=raw)
        elif kind == "virtual":
            layout = h5py.VirtualLayout(values.shape, values.dtype)
            layout[:] = h5py.VirtualSource(other, name, values.shape)
            file.create_virtual_dataset(name, layout)
        else:
            file[name] = h5py.ExternalLink(other, name)
    assert "outside itself" in refusal("eval", result)
    if name == "adversarial":
        assert "outside itself" in refusal("export", result, "-o", result.with_name("out"))
        with pytest.raises(InputError, match="outside itself"):
            load(result)


def test_a_named_pipe_is_refused_without_waiting(scene):
    pipe = scene.folder / "pipe.csv"
    os.mkfifo(pipe)
    for command in (scene.attack("--labels", pipe), ("eval", pipe), scene.attack(output=pipe)):
        assert "not a regular file" in refusal(*command, timeout=60)


def test_a_name_that_is_not_utf8_is_refused_before_it_is_stored(scene, result):
    before, odd = result.read_bytes(), scene.folder / os.fsdecode(b"mod\xe8le")
    shutil.copytree(scene.surrogate_folder, odd)
    assert "not UTF-8" in refusal("eval", result, "--victims", odd)
    assert result.read_bytes() == before
    assert "mine" in rap("eval", result, "--victims", f"mine={odd}")


@pytest.mark.parametrize("control", ["\x1b", "\x7f", "\x9b", "\u202e", "\u2066", "\u2028"])
def test_no_control_character_reaches_the_terminal(scene, result, control):
    scored = ("eval", result, "--victims", f"é{control}猫={scene.victim_folder}")
    assert "é?猫" in rap(*scored)
    assert control not in rap(*scored, "--json").replace("\x7f", "")
    assert control not in refusal("eval", scene.folder / f"a{control}b.h5")


THREADS = """
import concurrent.futures, sys, rap
data, surrogate, folder = sys.argv[1:]
def job(i):
    rap.attack(data, surrogate=surrogate, method="fgsm", batch=2, output=f"{folder}/{i}.h5")
list(concurrent.futures.ThreadPoolExecutor(3).map(job, range(3)))
"""


@starts_python
def test_threads_take_turns_in_hdf5(scene):
    """A build of HDF5 that is not thread-safe would be corrupted where this library exits."""
    done = subprocess.run(
        [sys.executable, "-c", THREADS, scene.data, scene.surrogate_folder, scene.folder],
        env=os.environ | {"LD_PRELOAD": str(BUILD / "tests" / "librap-one-caller.so")},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stderr.count("one caller")) == (0, 1), done.stderr
