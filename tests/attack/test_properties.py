"""What holds for every attack."""

import numpy as np
import pytest
import torch

import toys
from command import rap, summary
from rap import Classifier, Error
from toys import Images, attack_on
from zoo import wrap


def test_the_seed_and_the_name_key_the_draws():
    data, models = toys.images(2), [toys.toy().rap]
    twins = Images(data.pixels[[0, 0, 0]], ["a", "a", "b"], [1] * 3, [2] * 3)
    first, second = (
        attack_on(models, data, {"method": "rap", "iterations": 2, "seed": s})(twins)
        for s in (0, 1)
    )
    assert np.array_equal(first[0], first[1])
    assert not np.array_equal(first[0], first[2])
    assert not np.array_equal(first[0], second[0])


def altered(change):
    model = toys.toy().torch
    with torch.no_grad():
        change(model.network)
    return wrap("toy_smooth", model, toys.CLASSES)


def test_a_zero_gradient_leaves_the_image_alone():
    data, blind = toys.images(3), altered(lambda network: network.stem[0].weight.zero_())
    assert np.array_equal(
        attack_on([blind], data, {"method": "mtdi+rap", "iterations": 3})(data), data.pixels
    )


@pytest.mark.parametrize("settings", [{"method": "i"}, {"method": "mtdi+rap", "targeted": True}])
def test_values_that_are_not_finite_stop_the_run(settings):
    def overflow(network):
        network.mix[0].weight.mul_(1e30)
        network.fc.weight.mul_(1e30)

    data = toys.images(2)
    with pytest.raises(Error, match="image-0 are not finite"):
        attack_on([altered(overflow)], data, settings | {"iterations": 2})(data)
    with pytest.raises(Error, match="not finite"):
        Classifier(altered(overflow)).logits(data.pixels)


def test_wrong_arguments_are_refused_and_leave_the_attack_usable():
    data, models = toys.images(3), [toys.toy().rap]
    attack = attack_on(models, data, {"method": "mi", "iterations": 2})
    expected = attack(data)
    with pytest.raises(Error, match="partner images of 32x31"):
        attack_on(models, data, {"method": "admix"})(toys.images(3, 31, 32))
    with pytest.raises(Error, match="outside 0 to 9"):
        attack(Images(data.pixels, data.ids, [0, 10, 0], data.targets))
    assert np.array_equal(attack(data), expected)
    with pytest.raises(Error, match="another class"):
        attack_on(models, toys.subset(data, [0]), {"method": "admix"})(data)
    with pytest.raises(Error, match="10 classes but toy_smooth has 7"):
        attack_on([*models, toys.toy(classes=7).rap], data, {})(data)


@pytest.mark.parametrize(
    ("base", "costs"),
    [("mtdi", (400, 3600, 2800)), ("mtdsi", (2000, 5200, 4400)), ("mtdai", (6000, 15600, 13200))],
)
def test_the_papers_gradient_counts(scene, base, costs):
    for search, cost in zip(("", "+rap", "+rap-ls"), costs, strict=True):
        command = (
            "attack",
            scene.data,
            "-o",
            scene.folder / f"{cost}.h5",
            "--surrogate",
            scene.surrogate_folder,
        )
        assert (
            summary(
                *command,
                "--method",
                base + search,
                "--limit",
                1,
                "--size",
                4,
                "--device",
                "reference",
            )["gradients_per_image"]
            == cost
        )


def test_names_of_one_method_are_one_result(scene):
    rap(*scene.attack("--set", "rap.start=1", method="mtdai+rap-ls"))
    before = scene.output.stat().st_ino
    for name in ("RAP-LS + Admix+DI+ti+mi", "i+si+mtdi+mtdai+rap+rap-ls"):
        assert (
            summary(*scene.attack("--set", "rap.start=1", method=name))["method"]
            == "mi+ti+di+si+admix+rap-ls"
        )
    assert scene.output.stat().st_ino == before
