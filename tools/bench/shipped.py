"""Times each method that PyPI's torchattack has, in it as it is shipped and in rap, on ResNet-50.

Both take the same few iterations and copies, in turns. The last column is the median of the rounds'
ratios.
"""

import argparse
import statistics
import time
import warnings
from collections.abc import Callable
from typing import Any

import torch
import torchattack
import torchvision

from rap import Attack
from zoo import photographs, twin

LAYER = {"feature_layer_cfg": "layer2.3"}
# Our method and settings, and then its name and options.
PAIRS: list[tuple[str, dict[str, Any], str, dict[str, Any]]] = [
    ("i", {}, "PGD", {}),
    ("mi", {}, "MIFGSM", {}),
    ("ni", {}, "NIFGSM", {}),
    ("mi+di", {"di.preset": "transferattack", "di.probability": 1}, "DIFGSM", {}),
    ("mi+ti", {"ti.size": 15}, "TIFGSM", {}),
    ("ni+si", {"si.scales": 3}, "SINIFGSM", {}),
    ("mi+admix", {"admix.partners": 1}, "Admix", {"size": 1}),
    ("vt", {"vt.samples": 2}, "VMIFGSM", {"n": 2}),
    ("vni", {"vt.samples": 2}, "VNIFGSM", {"n": 2}),
    ("mi+ssa", {"ssa.copies": 3}, "SSA", {"num_spectrum": 3}),
    ("bsr", {"bsr.copies": 3}, "BSR", {"num_scale": 3}),
    ("decowa", {"decowa.copies": 2}, "DeCoWA", {"num_warping": 2}),
    ("mi+sgm", {}, "SGM", {"hook_cfg": "resnet50"}),
    ("mi+bpa", {}, "BPA", {}),
    ("fia", {"fia.probes": 3}, "FIA", {"num_ens": 3, **LAYER}),
    ("naa", {"naa.probes": 3}, "NAA", {"num_ens": 3, **LAYER}),
    ("bfa", {"bfa.probes": 3, "bfa.layer": "layer2.3"}, "BFA", {"num_ens": 3, **LAYER}),
]


def seconds(run: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    run(*arguments)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=224, help="its SSA takes no other")
    parser.add_argument("--images", type=int, default=2)
    parser.add_argument("--iterations", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    a = parser.parse_args()
    warnings.simplefilter("ignore")

    pair, labels = twin("resnet50"), list(range(a.images))
    pixels = (
        torch.tensor(photographs(a.images, a.size, a.size) / 255, dtype=torch.float32)
        .permute(0, 3, 1, 2)
        .contiguous()
    )
    normalise = torchvision.transforms.Normalize(pair.torch.mean, pair.torch.std)
    print("| Method | torchattack's | Faster by |\n|---|---|---|")
    for method, settings, name, options in PAIRS:
        network = torchvision.models.resnet50().eval()
        network.load_state_dict(pair.torch.network.state_dict())
        theirs = getattr(torchattack, name)(
            network, normalise, torch.device("cpu"), steps=a.iterations, **options
        )
        ours = Attack(
            pair.rap,
            partners=(pixels, labels),
            settings=settings,
            method=method,
            iterations=a.iterations,
            device="cpu",
        )
        ratios = [
            seconds(theirs, pixels, torch.tensor(labels)) / seconds(ours, pixels, labels)
            for _ in range(1 + a.rounds)
        ]
        print(f"| `{method}` | {name} | {statistics.median(ratios[1:]):.1f}x |", flush=True)


if __name__ == "__main__":
    main()
