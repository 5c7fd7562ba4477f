"""Default steps follow the budget as the papers define them, and a budget can move a pixel."""

import numpy as np
import pytest

import toys
from command import config_of, rap, read, refusal
from trajectories import agreement, engine, settings_for


def attack(scene, method, *options):
    command = ("attack", scene.data, "-o", scene.output, "--surrogate", scene.surrogate_folder)
    return (*command, "--limit", 1, "--size", 8, "--method", method, *options)


@pytest.mark.parametrize(
    ("method", "options", "levels"),
    [
        ("ni", ("--eps", "32/255"), {"step": 3.2}),
        ("ni", ("--eps", "4/255"), {"step": 0.4}),
        ("ni", ("--eps", "4/255", "--iterations", 4), {"step": 1}),
        ("ni", ("--iterations", 5), {"step": 3.2}),
        ("ni", ("--eps", "32/255", "--step", "1/255"), {"step": 1}),
        ("cwa", ("--eps", "8/255"), {"step": 1.6}),
        ("ssa", ("--eps", "8/255", "--set", "ssa.copies=1"), {"ssa.noise": 8}),
        ("ila", ("--eps", "64/255"), {"step": 6.4, "ila.step": 6.4}),
        ("mi", ("--eps", "64/255", "--protocol", "transferattack"), {"step": 6.4}),
        # These papers give a number, which serves as long as it reaches the budget.
        ("mi+rap-fast", ("--eps", "32/255"), {"step": 2, "rap.eps": 16}),
        ("linbp+ila", ("--eps", "8/255"), {"step": 1, "ila.step": 1}),
        ("mi", ("--eps", "64/255", "--iterations", 10), {"step": 6.4}),
    ],
    ids=str,
)
def test_the_resolved_steps(scene, method, options, levels):
    layer = ("--set", "linbp.from=layer2") if "linbp" in method else ()
    rap(*attack(scene, method, *options, *layer))
    settings = config_of(scene.output)["settings"]
    assert {key: 255 * settings[key] for key in levels} == pytest.approx(levels)


@pytest.mark.parametrize(
    ("method", "key", "value"),
    [("ni", "step", 1.6), ("cwa", "step", 3.2), ("ila", "ila.step", 1.6), ("ssa", "ssa.noise", 16)],
)
def test_the_published_budget_gives_the_published_number_to_the_last_bit(scene, method, key, value):
    """Results' keys hash these."""
    rap(*attack(scene, method))
    assert config_of(scene.output)["settings"][key] == value / 255


@pytest.mark.parametrize("method", ["ni", "vt", "ila", "naa"])
def test_ten_steps_reach_a_larger_budget(method):
    data = toys.images(3)
    settings = {key: 2 for key in ("vt.samples", "naa.probes") if key.startswith(method)}
    result = engine([toys.toy()], data, method, False, settings | {"eps": 40 / 255})
    assert np.abs(result.astype(int) - data.pixels).max() == 40


def test_what_can_move_nothing_is_refused_but_zero_is_not(scene):
    assert "0.765 of one 8-bit level" in refusal(*attack(scene, "mi", "--eps", "0.003"))
    assert "step is 0.04/255" in refusal(*attack(scene, "ni", "--step", "0.04/255"))
    assert "ila.step is" in refusal(*attack(scene, "ila", "--set", "ila.step=0.0001"))
    rap(*attack(scene, "ni", "--eps", "0"))
    assert not read(scene.output, "linf").any()


def test_decowa_takes_an_images_share_of_the_batchs_step():
    """The library's one bend moves by 0.01 times the mean of 32 images' slopes."""
    data, settings = toys.images(5, 27, 38), settings_for("decowa", iterations=1)
    results = [
        engine([toys.toy()], data, "decowa", False, settings | rate)
        for rate in ({}, {"decowa.rate": 0.01 / 32}, {"decowa.rate": 0.01})
    ]
    assert np.array_equal(results[0], results[1])
    assert not np.array_equal(results[0], results[2])
    assert agreement("decowa", False, settings, data=data) > 0.99


@pytest.mark.parametrize("method", ["naa", "rpa"])
def test_the_librarys_layer_is_in_every_resnet(scene, method):
    options = ("--protocol", "transferattack", "--size", 32, "--set", f"{method}.probes=2")
    command = ("attack", scene.data, "-o", scene.output, "--limit", 1, "--method", method)
    rap(*command, "--surrogate", "random:resnet18", *options)
    assert config_of(scene.output)["settings"][f"{method}.layer"] == "layer1"


def test_ttp_records_the_precision_that_it_runs_in(scene):
    command = attack(scene, "ttp", "--target", 3, "--set", "ttp.generator=random:ttp")
    assert "fp32 only" in refusal(*command, "--precision", "bf16")
    rap(*command)
    assert config_of(scene.output)["precision"] == "fp32"


@pytest.mark.parametrize(("iterations", "start"), [(8, 2), (100, 25), (101, 100)])
def test_a_late_start_comes_before_the_end_by_default(scene, iterations, start):
    rap(*attack(scene, "rap-ls", "--iterations", iterations))
    config = config_of(scene.output)
    assert config["settings"]["rap.start"] == start
    assert config["gradients_per_image"] == iterations + 8 * (iterations - start)
