"""Every family through the GPU checks that need no GPU. They are slow, so CI takes one model for
each kind of layer, and RAP_PLAN=all takes them all."""

import os

import pytest

from command import STANDIN, needs_cuda_build, plans, rap

# Each with its native size, and the least that it takes.
FAMILIES = {
    "resnext50_32x4d": (224, 8),
    "densenet121": (224, 29),
    "vgg11_bn": (224, 32),
    "inception_v3": (299, 75),
    "inception_resnet_v2": (299, 75),
    "nasnetalarge": (331, 3),
    "vit_tiny_patch16_224": (224, 224),
}
EVERYTHING = os.environ.get("RAP_PLAN") == "all"
pytestmark = needs_cuda_build


@pytest.mark.parametrize("name", FAMILIES if EVERYTHING else ["nasnetalarge"])
@pytest.mark.usefixtures("libraries_may_leak")
def test_cudnn_plans_each_kind_of_layer(name):
    layers = plans("h100", "kinds", "bf16", f"random:{name}", FAMILIES[name][0])
    assert layers
    assert all(" plain=P" in layer or " plain=J" in layer for layer in layers)


@pytest.mark.parametrize("name", FAMILIES if EVERYTHING else ["densenet121"])
def test_the_stand_ins_gradient_passes_the_proof_against_the_cpu(tmp_path, name):
    gpu = {"RAP_CUDA_MODULE": STANDIN, "XDG_CACHE_HOME": tmp_path, "STANDIN_SMS": 0}
    options = ("--surrogate", f"random:{name}", "--size", FAMILIES[name][1], "--precision", "fp32")
    assert "cuda: stand-in" in rap(
        "bench", "--device", "cuda", "--method", "fgsm", *options, env=gpu
    )
