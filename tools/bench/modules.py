"""Gives timm's models to the engine as modules, at their own size and at another, and compares
logits and input gradients on a photograph with PyTorch's. The weights are random."""

import argparse
import sys
import warnings
from typing import Any, NamedTuple

import numpy as np
import timm
import torch
from torch import nn

from parity import distance
from rap import Classifier, InputError
from zoo import Normalised, photographs

FAMILIES = (
    "tf_mobilenetv3_small_minimal_100,resnet10t,seresnet18,ecaresnet26t,skresnet18,res2net50_48w_2s,"
    "resnest14d,dla34,regnety_002,tf_efficientnet_lite0,mixnet_s,ghostnet_050,rexnet_100,"
    "repvgg_a0,mobileone_s0,hrnet_w18_small,nf_regnet_b0,convnextv2_atto,inception_next_atto,"
    "poolformer_s12,deit_tiny_distilled_patch16_224,swin_tiny_patch4_window7_224,pvt_v2_b0,"
    "levit_128s,mobilevit_xxs,edgenext_xx_small,xcit_nano_12_p16_224,coat_lite_tiny,"
    "resmlp_12_224,efficientvit_b0"
)


def create(name: str, **options: Any) -> nn.Module:
    """Batch norms get the statistics of photographs, and no residual branch is scaled to zero."""
    torch.manual_seed(0)
    network: Any = timm.create_model(name, **options)
    config = network.pretrained_cfg
    with torch.no_grad():
        for parameter in network.parameters():
            if parameter.numel() and parameter.min() == parameter.max():
                parameter.add_(torch.empty_like(parameter).uniform_(0.1, 0.3))
        norms = [m for m in network.modules() if isinstance(m, nn.BatchNorm1d | nn.BatchNorm2d)]
        if norms:
            side = options.get("img_size", config["input_size"][-1])
            model = Normalised(network, config["mean"], config["std"])
            for norm in norms:
                norm.train().momentum = 1.0
            model(torch.tensor(photographs(8, side, side)).permute(0, 3, 1, 2) / 255)
    evaluated: nn.Module = network.eval()
    return evaluated


class Errors(NamedTuple):
    logits: float
    gradient: float
    # How far PyTorch's own move when the pixels move by 1e-5, which flips the ReLUs that rounding does.
    nudged_logits: float
    nudged_gradient: float
    resized: bool  # PyTorch cannot run the module at this size

    def are_rounding(self) -> bool:
        limits = max(1e-4, self.nudged_logits), max(1e-3, 2 * self.nudged_gradient)
        return self.logits <= limits[0] and self.gradient <= limits[1]


def compare(network: Any, size: int) -> Errors:
    config, generator = network.pretrained_cfg, np.random.default_rng(0)
    pixels = photographs(1, size, size) / 255
    weights = generator.normal(size=(1, network.num_classes))
    ours = Classifier(network, device="cpu").gradient(pixels, weights)
    model = Normalised(network, config["mean"], config["std"])
    try:
        model(torch.zeros(1, 3, size, size))
    except (AssertionError, RuntimeError):
        model.size = config["input_size"][-1]
    nudge = generator.normal(0, 1e-5, pixels.shape)
    # One batch, since for a lone image PyTorch 2.16's gradient of LeViT is not its finite difference.
    x = torch.tensor(np.concatenate([pixels, pixels + nudge, pixels - nudge]), dtype=torch.float32)
    z = model(x.requires_grad_().permute(0, 3, 1, 2))
    (slopes,) = torch.autograd.grad((z * torch.tensor(weights)).sum(), x)
    theirs, above, below = zip(z.detach().numpy()[:, None], slopes.numpy()[:, None], strict=True)
    logits, gradient = map(distance, ours, theirs)
    nudged_logits, nudged_gradient = map(distance, above, below)
    return Errors(logits, gradient, nudged_logits, nudged_gradient, model.size is not None)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default=FAMILIES)
    parser.add_argument("--other", type=int, default=139, help="the second size")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(
        "| Model | Size | Logits | Gradient | Nudged logits | Nudged gradient |\n"
        + "|---" * 6
        + "|"
    )
    wrong = False
    for name in arguments.models.split(","):
        network: Any = create(name)
        for size in (network.pretrained_cfg["input_size"][-1], arguments.other):
            try:
                errors = compare(network, size)
            except InputError as refusal:
                print(f"| {name} | {size} | {refusal} | | | |", flush=True)
                continue
            wrong = wrong or not errors.are_rounding()
            side = f"{size}, resized" if errors.resized else size
            figures = " | ".join(f"{error:.1e}" for error in errors[:4])
            print(f"| {name} | {side} | {figures} |", flush=True)
    return int(wrong)


if __name__ == "__main__":
    sys.exit(main())
