"""The loop against an independent statement of it, given the same draws."""

from collections import defaultdict

import numpy as np
import pytest

import toys
from draws import philox
from statement import stages_of, to_levels, to_tensor
from toys import Images
from trajectories import agreement, engine, settings_for, state
from zoo import Twin, photographs, twin, wrap

BASES = ("i", "mi", "ti", "di", "si", "admix", "mtdi", "mtdsi", "mtdai")
PAPER = [base + search for base in BASES for search in ("", "+rap", "+rap-ls")]


def test_philox_gives_the_published_answers():
    """From Random123's list of known answers."""
    assert philox((0, 0), 0, 0, 0).tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    pi = philox((0xA4093822, 0x299F31D0), 0x03707344, 0x13198A2E, 0x85A308D3, 0x243F6A88)
    assert pi.tolist() == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]


@pytest.mark.parametrize("targeted", [False, True])
@pytest.mark.parametrize("method", [*PAPER, "fgsm", "fgsm+di+ti", "fgsm+rap"])
def test_whole_trajectories_on_a_smooth_network(method, targeted):
    assert agreement(method, targeted, settings_for(method)) > 0.995


def test_a_long_trajectory_with_the_default_inner_search():
    assert agreement("mtdi+rap-ls", True, {"iterations": 24, "rap.start": 6}) > 0.98


@pytest.mark.parametrize(
    ("method", "more"),
    [
        ("mi+rap-fast", {}),
        ("mtdai+rap-fast", {"rap.start": 0, "rap.lean": 11 / 255}),
        ("vt+rap-fast", {"vt.samples": 2, "rap.steps": 1}),
    ],
)
def test_rap_fast_leans_against_the_last_gradient(method, more):
    settings = {"iterations": 6, "rap.start": 2, "rap.steps": 0} | more
    assert agreement(method, True, settings) > 0.99
    assert agreement(method, True, settings, stages=stages_of(method) - {"lean"}) < 0.98


@pytest.mark.parametrize("stage", ["mi", "ti", "di", "si", "admix", "rap"])
def test_the_comparison_fails_without_any_one_stage(stage):
    method = "mtdai+rap-ls"
    assert agreement(method, True, settings_for(method), stages=stages_of(method) - {stage}) < 0.97


@pytest.mark.parametrize(
    ("targeted", "setting"),
    [
        (True, {"loss": "ce"}),
        (False, {"loss": "logit"}),
        (False, {"eps": 0.0137}),
        (True, {"step": 0.0051}),
        (True, {"seed": 2**40 + 3}),
        (True, {"rap.init": "zero"}),
        (True, {"rap.eps": 5 / 255}),
        (True, {"rap.step": 1 / 255}),
        (True, {"mi.decay": 0.3}),
        (True, {"ti.size": 15}),
        (True, {"di.probability": 1}),
        (True, {"di.probability": 0}),
        (True, {"si.scales": 1}),
        (True, {"admix.partners": 2, "admix.weight": 0.5}),
    ],
    ids=str,
)
def test_each_setting_acts_as_stated(targeted, setting):
    method, pairs, data = "mtdai+rap-ls", [toys.toy()], toys.images(5)
    assert agreement(method, targeted, settings_for(method, **setting)) > 0.995
    changed, usual = (
        engine(pairs, data, method, targeted, settings_for(method, **s)) for s in (setting, {})
    )
    assert (changed != usual).mean() > 0.01


@pytest.mark.parametrize("weights", [{}, {"weights": "5,1,2"}])
def test_an_ensemble_averages_logits(weights):
    pairs = [toys.toy(seed=seed) for seed in range(3)]
    assert agreement("mtdsi+rap", False, settings_for("rap", **weights), pairs) > 0.995


def test_images_need_not_be_square():
    assert agreement("mtdai+rap", True, settings_for("rap"), data=toys.images(5, 27, 50)) > 0.995


def test_a_confident_image_still_moves():
    """With a margin of hundreds, PyTorch's own fp32 gradient is exactly zero."""
    model = toys.toy().torch
    model.network.fc.bias[2] += 300
    pair = Twin(model, wrap("toy_smooth", model, toys.CLASSES))
    data = Images(toys.pictures(5), list("abcde"), [2] * 5, [0] * 5)
    assert agreement("mi", False, {"iterations": 1}, [pair], data) > 0.995


def check_each_step(pairs, data, method, targeted, settings, share, distance):
    """Restarts the statement from the engine's state before every step."""
    seen = defaultdict(dict)

    def observe(trace):
        name, iteration, mix, step, first, values = trace
        if first == 0:
            seen[name, iteration][mix, step] = values[0]

    engine(pairs, data, method, targeted, settings, observe)
    s = state(pairs, data, 0, stages_of(method), targeted, settings)

    def assert_same(ours, theirs):
        assert (np.abs(ours - to_levels(theirs)) < 1e-3).mean() >= share

    iterate = s.clean
    for k in range(settings["iterations"]):
        points = []
        for i in range(s.mixes):
            centre = s.mixed(iterate, k, i)
            trail = [seen["point", k][i, step] for step in range(1 + s.searches(k) * s.inner_steps)]
            np.testing.assert_allclose(trail[0], to_levels(s.inner_start(centre, k, i)), atol=1e-3)
            for step in range(1, len(trail)):
                assert_same(trail[step], s.inner_step(to_tensor(trail[step - 1]), centre))
            points.append(to_tensor(trail[-1]))
        s.k = k
        s.count.clear()
        ours = to_tensor(seen["gradient", k][0, 0])
        theirs = sum(gradient for point in points for gradient in s.copies_of(point))
        assert (ours / ours.norm() - theirs / theirs.norm()).norm() < distance
        assert (
            np.abs(seen["iterate", k][0, 0] - to_levels(s.update(iterate, ours))) < 1e-3
        ).mean() > 0.9999
        iterate = to_tensor(seen["iterate", k][0, 0])


@pytest.mark.parametrize("targeted", [False, True])
def test_each_step_on_a_smooth_network(targeted):
    method = "mtdai+rap-ls"
    check_each_step(
        [toys.toy()], toys.images(5), method, targeted, settings_for(method), 0.999, 1e-5
    )


@pytest.mark.parametrize("targeted", [False, True])
def test_each_step_on_a_pretrained_resnet(targeted):
    data = Images(photographs(2, 96, 96), ["cat", "cup"], [285, 968], [779, 12])
    settings = settings_for("rap-ls", **{"si.scales": 2, "admix.partners": 2, "iterations": 2})
    check_each_step([twin("resnet18")], data, "mtdai+rap-ls", targeted, settings, 0.99, 0.02)
