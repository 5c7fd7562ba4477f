"""A Result stays with its own run."""

import gc
import pickle

import numpy as np
import pytest

import command
import rap


def attack(scene, **options):
    given = scene.images.pixels, scene.images.labels
    return rap.attack(*given, surrogate=scene.surrogate_folder, method="fgsm", **options)


def test_a_later_runs_images_are_never_returned(scene):
    first = attack(scene, eps=2 / 255, output=scene.output)
    loaded = rap.load(scene.output)
    rap.score(first, victims=scene.victim_folder)  # which replaces the file, and not the run
    assert len(loaded.table) == 1
    scene.output.unlink()
    second = attack(scene, eps=8 / 255, output=scene.output)
    assert abs(second.adversarial.astype(int) - scene.images.pixels).max() == 8
    for run in (first, loaded):
        for name in ("adversarial", "table", "verdicts"):
            with pytest.raises(rap.InputError, match="another run"):
                getattr(run, name)


def test_a_temporary_result_outlives_the_object_that_was_pickled(scene):
    """As when a worker process returns it."""
    run = attack(scene, victims=scene.victim_folder)
    expected, path, pickled = command.read(run.path, "adversarial"), run.path, pickle.dumps(run)
    del run
    gc.collect()
    assert not path.exists()
    returned = pickle.loads(pickled)
    assert np.array_equal(returned.adversarial, expected) and len(returned.table) == 1


def test_an_array_that_is_edited_during_a_run_is_stored_as_it_was_hashed(scene):
    pixels = scene.images.pixels.copy()

    class Editor:
        def __init__(self, **_):
            scene.images.pixels[:] = 0

        def update(self, _):
            pass

        def close(self):
            pass

    run = attack(scene, batch=1, progress=Editor)
    assert not scene.images.pixels.any()
    assert np.array_equal(run.clean, pixels)
