"""The real cuDNN plans ResNet-50's layers for GPUs that are not there. RAP_PLAN=all takes every
layer at both of DI's sizes, in place of one of each kind."""

import os

import pytest

from command import needs_cuda_build, plans

BIAS, GATE = 1, 8


@needs_cuda_build
@pytest.mark.parametrize("precision", ["bf16", "fp32"])
@pytest.mark.parametrize("gpu", ["h100", "a100"])
@pytest.mark.usefixtures("libraries_may_leak")
def test_every_layer_has_plans(gpu, precision):
    layers = plans(gpu, os.environ.get("RAP_PLAN", "kinds"), precision, "random:resnet50", 299)
    assert len(layers) >= 14
    for layer in layers:
        facts = dict(word.split("=") for word in layer.split() if "=" in word)
        assert facts["plain"].startswith("P"), layer
        if layer.startswith("bf16") and int(facts["parts"]) & BIAS:
            assert facts["fused"].startswith("P"), layer
        if layer.startswith("bf16") and int(facts["parts"]) & GATE:
            assert facts["fused"], layer
