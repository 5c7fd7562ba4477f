"""Every method beyond the RAP paper's against the statement, given the same draws."""

from functools import cache

import numpy as np
import pytest
import torch

import toys
import transforms
from statement import stages_of, to_tensor
from toys import Images
from trajectories import agreement, engine, settings_for, state
from zoo import photographs, twin

OF_IMAGES = ("ni", "vt", "emi", "pgn", "mef", "ssa", "sia", "bsr", "decowa", "ops")
COMBINED = (
    "ni+vt",
    "mtdsi+ni+vt",
    "bsr+mi+rap-ls",
    "ssa+sia+bsr+decowa+di",
    "admix+pgn+rap",
    "ops+si+bsr",
    "mef+ti+sia",
)
OF_NETWORKS = (
    *("mi+ghost", "sgm", "linbp", "linbp+sgm", "bpa+sgm", "cfm", "ftm", "everywhere"),
    *("fia", "rpa", "naa", "safer", "bfa", "ila"),
    *("linbp+ila+sgm", "cfm+mi+ti+rap-ls", "fia+ghost+di+decowa"),
)
network = cache(twin)


def scenes(count, side):
    return Images(
        photographs(count, side, side),
        "abcde"[:count],
        [285, 968, 812, 3, 4][:count],
        [779, 12, 5, 6, 7][:count],
    )


@pytest.mark.parametrize("targeted", [False, True])
@pytest.mark.parametrize("method", OF_IMAGES + COMBINED)
def test_trajectories_on_a_smooth_network(method, targeted):
    data = toys.images(5, 27, 38)
    assert agreement(method, targeted, settings_for(method), data=data) > 0.99


@pytest.mark.parametrize("method", OF_IMAGES)
def test_the_comparison_fails_without_the_stage(method):
    assert agreement(method, False, settings_for(method, step=1.6 / 255), stages={"mi"}) < 0.97


@pytest.mark.parametrize(
    ("method", "setting"),
    [
        *(("di", {"di.preset": preset, "di.probability": 0.8}) for preset in transforms.DI),
        *(("di+si", {"di.preset": preset}) for preset in transforms.DI),
        ("ti", {"ti.size": 7}),
        ("admix", {"admix.clip": False}),
        ("ni+vt", {"vt.ahead": True}),
        ("sia", {"sia.operations": 7}),
        ("decowa", {"decowa.rate": 0.3, "iterations": 1}),
        ("ops", {"ops.copies": 40, "iterations": 1}),
    ],
    ids=str,
)
def test_presets_and_settings(method, setting):
    assert (
        agreement(method, False, settings_for(method, **setting), data=toys.images(5, 41, 34))
        > 0.995
    )


@pytest.mark.parametrize("targeted", [False, True])
@pytest.mark.parametrize(
    ("method", "setting"),
    [
        ("mi+mean-loss+si+rap", {"weights": "5,0,2", "loss": "ce"}),
        ("cwa", {}),
        ("cwa+di", {"cwa.rate": 0.5}),
    ],
    ids=str,
)
def test_ensemble_rules(method, setting, targeted):
    pairs, settings = [toys.toy(seed=seed) for seed in range(3)], settings_for(method, **setting)
    assert agreement(method, targeted, settings, pairs) > 0.99
    plain = stages_of(method) - {"mean-loss", "cwa"}
    assert agreement(method, targeted, settings, pairs, stages=plain) < 0.9


@pytest.mark.parametrize("method", OF_NETWORKS)
def test_two_iterations_on_a_pretrained_resnet(method):
    """The last image is in a short group of its own."""
    settings = settings_for(method, iterations=2)
    settings |= {"cfm.group": 3, "cfm.chance": 0.3} if "cfm" in stages_of(method) else {}
    targeted, pairs, data = len(method) % 2, [network("resnet18")], scenes(5, 40)
    share = agreement(method, bool(targeted), settings, pairs, data, images=(1, 4))
    assert share > 0.98
    if "+" not in method.removeprefix("mi+"):
        others = stages_of(method) - {method.removeprefix("mi+")}
        settings["step"] = state(pairs, data, 0, stages_of(method), False, settings).step
        assert (
            agreement(method, bool(targeted), settings, pairs, data, others, images=(1,))
            < share - 0.02
        )


def first_gradient_error(names, side, method, **more):
    pairs, data, seen = [network(name) for name in names], scenes(1, side), []
    settings = settings_for(method, iterations=1, **more)
    engine(pairs, data, method, False, settings, lambda t: seen.append((t.name, t.values)))
    ours = to_tensor(dict(seen)["gradient"][0])
    s = state(pairs, data, 0, stages_of(method), False, settings)
    if "fia" in method:
        s.weigh_features("fia")
        s.k = s.count["pass"] = 0
    theirs = s.mean_at(s.clean)
    return float((ours / ours.norm() - theirs / theirs.norm()).norm())


@pytest.mark.parametrize(
    ("names", "side", "method", "settings"),
    [
        (["resnet50"], 48, "linbp+sgm", {}),
        (["resnet50"], 47, "bpa+sgm+ghost", {}),
        (["resnet18", "resnet50"], 32, "fia+ghost", {}),
        (["densenet121"], 32, "sgm", {}),
        (["densenet121"], 32, "fia", {"module": "features.denseblock3"}),
        (["inception_v3"], 75, "fia+ghost", {"module": "Mixed_5b"}),
        (["random:vgg19_bn"], 32, "linbp", {}),
        (["random:vgg19_bn"], 32, "bpa", {}),
    ],
    ids=str,
)
def test_one_gradient_on_other_architectures(names, side, method, settings):
    assert first_gradient_error(names, side, method, **settings) < 0.01


@pytest.mark.parametrize("count", [1, 2, 9, 93, 180, 1000])
def test_the_permutation_is_one_and_is_even(count):
    words = np.random.default_rng(count).integers(0, 2**32, (3000, 4))
    assert sorted(transforms.permuted(words[0], count, i) for i in range(count)) == list(
        range(count)
    )
    firsts = torch.tensor([transforms.permuted(w, count, 0) for w in words]).bincount(
        minlength=count
    )
    chi_squared = float(((firsts - 3000 / count) ** 2).sum() * count / 3000)
    assert chi_squared < count + 5 * (2 * count) ** 0.5
