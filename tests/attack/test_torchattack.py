"""The deterministic methods of PyPI's torchattack. Where it departs from a paper, the comparison
stops short of that."""

from functools import cache

import numpy as np
import pytest
import torch
import torchattack
import torchvision

import toys
from toys import Images
from trajectories import engine
from zoo import Normalised, Twin, photographs, twin

EPS, STEP = 16 / 255, 2 / 255


@cache
def resnet50():
    """It finds layers by torchvision's names."""
    ours = twin("resnet50")
    state = ours.torch.network.state_dict()

    def fresh():
        network = torchvision.models.resnet50()
        network.load_state_dict(state)
        return Twin(Normalised(network, ours.torch.mean, ours.torch.std), ours.rap)

    return fresh


def agreement(pair, data, method, settings, name, **options):
    model = pair.torch.double().requires_grad_()
    steps = {} if name == "FGSM" else {"steps": settings["iterations"], "alpha": STEP}
    attack = getattr(torchattack, name)(
        model.network,
        lambda x: (x - model.shift) / model.scale,
        torch.device("cpu"),
        eps=EPS,
        **steps,
        **options,
    )
    pixels = torch.tensor(data.pixels / 255).permute(0, 3, 1, 2)
    theirs = attack(pixels, torch.tensor(data.labels).long()).detach().permute(0, 2, 3, 1)
    ours = engine([pair], data, method, False, settings | ({"step": STEP} if steps else {}))
    assert (ours != data.pixels).mean() > 0.3
    return (ours == np.rint(255 * theirs.numpy())).mean()


@pytest.mark.parametrize(
    ("method", "settings", "name", "options"),
    [
        ("fgsm", {}, "FGSM", {}),
        ("i", {"iterations": 6}, "PGD", {"random_start": False}),
        ("mi", {"iterations": 6}, "MIFGSM", {}),
        # From the second step on, these two put the latest gradient in place of the momentum.
        ("ni", {"iterations": 1}, "NIFGSM", {}),
        ("ni+si", {"iterations": 1, "si.scales": 1}, "SINIFGSM", {"m": 1}),
        # With no radius, it draws nothing.
        ("vt", {"iterations": 4, "vt.radius": 0, "vt.samples": 2}, "VMIFGSM", {"beta": 0, "n": 2}),
    ],
    ids=str,
)
def test_on_a_smooth_network(method, settings, name, options):
    assert agreement(toys.toy(), toys.images(3), method, settings, name, **options) > 0.995


@pytest.mark.parametrize(
    ("method", "settings", "name", "options"),
    [
        ("mi+sgm", {}, "SGM", {"hook_cfg": "resnet50"}),
        ("mi+bpa", {}, "BPA", {}),
        (
            "bfa",
            {"bfa.probes": 1, "bfa.layer": "layer2.3"},
            "BFA",
            {"num_ens": 1, "feature_layer_cfg": "layer2.3"},
        ),
        (
            "fia",
            {"fia.probes": 1, "fia.keep": 1, "fia.score": "probability"},
            "FIA",
            {"num_ens": 1, "drop_rate": 0, "feature_layer_cfg": "layer2.3"},
        ),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_on_a_pretrained_resnet(method, settings, name, options):
    data = Images(photographs(1, 48, 48), ["cat"], [285], [0])
    assert (
        agreement(resnet50()(), data, method, settings | {"iterations": 1}, name, **options) > 0.99
    )
