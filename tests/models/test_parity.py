"""Logits and input gradients against PyTorch. tools/bench/parity.py prints the whole table."""

import numpy as np
import pytest
import torch

import toys
from parity import distance, measure, torch_gradient
from rap import Classifier, Error, Model
from zoo import photographs, twin


@pytest.mark.parametrize(
    ("name", "size"), [("resnet18", 224), ("resnet18", 299), ("resnet50", 330)]
)
def test_pretrained(name, size):
    errors = measure(twin(name), photographs(2, size, size), "cpu")
    assert errors.logits < 1e-5
    # One flipped ReLU moves either side's error tenfold, so two images cannot rank them.
    assert errors.fp32 < 0.01
    assert errors.bf16 is None or errors.bf16 <= errors.torch_bf16


@pytest.mark.parametrize(
    ("name", "size"),
    [
        *(
            ("resnet18", (1, 1)),
            ("resnet34", (45, 32)),
            ("resnet101", (45, 32)),
            ("resnet152", (20, 33)),
        ),
        *(("resnext50_32x4d", (45, 32)), ("wide_resnet50_2", (20, 33)), ("densenet169", (45, 32))),
        *(("vgg11_bn", (70, 33)), ("inception_v3", (75, 92)), ("inception_resnet_v2", (75, 92))),
        *(("nasnetalarge", (45, 32)), ("vit_tiny_patch16_224", (299, 100))),
    ],
)
def test_random_weights_at_odd_sizes(name, size):
    pair, pixels = twin(f"random:{name}"), toys.pictures(3, *size) / 255
    weights = np.random.default_rng(0).normal(size=(3, 1000))
    logits, gradient = Classifier(pair.rap, device="cpu").gradient(pixels, weights)
    exact_logits, exact = torch_gradient(pair.torch, pixels, weights, torch.float64)
    assert distance(logits, exact_logits) < 1e-5
    # A flipped ReLU shows in one image's gradient, but not in all three.
    assert min(map(distance, gradient, exact)) < 1e-4


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_the_gradient_is_the_slope_of_the_logits(device):
    generator = np.random.default_rng(1)
    pixels, weights = toys.pictures(1) / 255, generator.normal(size=(1, toys.CLASSES))
    classifier = Classifier(toys.toy().rap, device=device)
    _, gradient = classifier.gradient(pixels, weights)
    step = 1e-3 * np.sign(gradient) * generator.uniform(size=pixels.shape)
    above, below = (classifier.gradient(pixels + sign * step, weights)[0] for sign in (1, -1))
    assert ((above - below) * weights).sum() / 2 == pytest.approx((gradient * step).sum(), rel=2e-3)


def test_the_reference_back_end_matches_pytorch():
    pair, pixels = toys.toy("toy_relu"), toys.pictures(2, 33, 30) / 255
    weights = np.random.default_rng(2).normal(size=(2, toys.CLASSES))
    ours = Classifier(pair.rap, device="reference").gradient(pixels, weights)
    theirs = torch_gradient(pair.torch, pixels, weights, torch.float64)
    assert max(map(distance, ours, theirs)) < 1e-5


@pytest.mark.parametrize(
    "name", ["densenet121", "inception_v3", "microsoft/resnet-50", "google/vit-base-patch16-224"]
)
def test_other_pretrained_families(name):
    pair, pixels = twin(name), photographs(2, 160, 160)
    assert (
        distance(
            Classifier(pair.rap).logits(pixels),
            toys.logits(pair, pixels),
        )
        < 1e-5
    )


def test_a_background_class_is_dropped_so_that_models_can_be_mixed():
    pairs, pixels = [toys.toy(classes=1001), toys.toy(seed=1, classes=1000)], toys.pictures(1) / 255
    weights = np.random.default_rng(3).normal(size=(1, 1000))
    ours = Classifier([pair.rap for pair in pairs]).gradient(pixels, weights)
    first = torch_gradient(pairs[0].torch, pixels, np.pad(weights, ((0, 0), (1, 0))), torch.float64)
    second = torch_gradient(pairs[1].torch, pixels, weights, torch.float64)
    assert distance(ours[0], (first[0][:, 1:] + second[0]) / 2) < 1e-5
    assert distance(ours[1], (first[1] + second[1]) / 2) < 1e-5


def test_an_image_that_is_too_small_names_the_model_and_the_cure():
    with pytest.raises(Error, match=r"inception_v3: the image is too small .* --size"):
        Classifier(Model("random:inception_v3")).logits(toys.pictures(1))
