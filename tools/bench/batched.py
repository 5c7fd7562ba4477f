"""Pairs a method with its definition in TransferAttack, which works on batches of 32.

  batched.py run.h5 --victims resnet50,densenet121

run.h5 is an untargeted `decowa`, `cwa`, `mi+sgm` or `naa` from built-in ResNets. The same images are
attacked in PyTorch, and the table has the margin that each variant gains over run.h5.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from typing import Any

import h5py
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from transfer import gain
from zoo import twin

BATCH = 32
Settings = dict[str, Any]


def slope(function: Callable[[Tensor], Tensor], point: Tensor) -> Tensor:
    point = point.detach().requires_grad_()
    return torch.autograd.grad(function(point), point)[0]


class Batch:
    def __init__(self, models: list[Any], clean: Tensor, labels: Tensor, settings: Settings):
        self.models, self.clean, self.labels, self.settings = models, clean, labels, settings

    def loss(self, images: Tensor, models: list[Any] | None = None) -> Tensor:
        logits = torch.stack([model(images) for model in models or self.models]).mean(0)
        return functional.cross_entropy(logits, self.labels)

    def project(self, images: Tensor) -> Tensor:
        eps = self.settings["eps"]
        return images.clamp(self.clean - eps, self.clean + eps).clamp(0, 1)

    def ascend(self, gradient: Callable[[Tensor], Tensor], start: Tensor | None = None) -> Tensor:
        """`gradient` gives what joins the momentum."""
        images, momentum = self.clean if start is None else start, torch.zeros(())
        for _ in range(self.settings["iterations"]):
            momentum = self.settings["mi.decay"] * momentum + gradient(images)
            images = self.project(images + self.settings["step"] * momentum.sign())
        return images


def by_mean(gradient: Tensor) -> Tensor:
    return gradient / gradient.abs().mean((1, 2, 3), keepdim=True)


def thin_plate(side: int) -> tuple[Tensor, Tensor]:
    """The pixels' positions, and the share of the centre's move that each one takes."""
    knots = torch.cartesian_prod(*[torch.tensor([-1.0, 0, 1])] * 2)
    pixels = torch.cartesian_prod(*[torch.linspace(-1, 1, side)] * 2).flip(1)

    def terms(points: Tensor) -> Tensor:
        squares = (points[:, None] - knots).square().sum(2)
        return torch.cat([squares * (squares + 1e-9).log(), points[:, :1] * 0 + 1, points], 1)

    system = torch.cat([terms(knots), functional.pad(terms(knots)[:, 9:].T, (0, 3))])
    shares = terms(pixels) @ torch.linalg.solve(system, torch.eye(12)[4])
    return pixels.view(side, side, 2), shares.view(side, side, 1)


def decowa(batch: Batch) -> Iterator[tuple[str, Tensor]]:
    pixels, shares = thin_plate(batch.clean.shape[2])

    def loss(images: Tensor, move: Tensor) -> Tensor:
        grid = (pixels + shares * move).expand(len(images), -1, -1, -1)
        return batch.loss(functional.grid_sample(images, grid, align_corners=False))

    def one_copy(images: Tensor) -> Tensor:
        move = 2 * torch.rand(2) - 1
        move = move - 0.01 * slope(lambda d: loss(images, d), move)
        return slope(lambda u: loss(u, move), images)

    copies = range(batch.settings["decowa.copies"])
    yield (
        "as it is",
        batch.ascend(lambda v: by_mean(torch.stack([one_copy(v) for _ in copies]).sum(0))),
    )


def cwa(batch: Batch) -> Iterator[tuple[str, Tensor]]:
    eps = batch.settings["eps"]

    def direction(images: Tensor) -> Tensor:
        point = batch.project(images - eps / 15 * slope(batch.loss, images).sign())
        for model in batch.models:
            own = slope(lambda u, model=model: batch.loss(u, [model]), point)  # type: ignore[misc]
            inner.add_(own / own.flatten(1).norm(dim=1).view(-1, 1, 1, 1))
            point = batch.project(point + 250 * inner)
        return (point - images) / (point - images).abs().sum()

    for name, radius in (("as it is", eps), ("without its random start", 0)):
        inner = torch.zeros_like(batch.clean)
        noise = radius * (2 * torch.rand_like(inner) - 1)
        yield name, batch.ascend(direction, batch.project(batch.clean + noise))


def sgm(batch: Batch) -> Iterator[tuple[str, Tensor]]:
    """A branch has one ReLU or two, which share the factor."""

    def damp(block: nn.Module) -> Any:
        factor = 0.2**0.5 if hasattr(block, "act3") else 0.2
        relus = [block.act1, block.act2][: 1 + hasattr(block, "act3")]
        return [
            relu.register_forward_hook(lambda _m, _x, y: factor * y + (1 - factor) * y.detach())  # type: ignore[union-attr]
            for relu in relus
        ]

    network = batch.models[0].network
    blocks = [block for stage in range(1, 5) for block in getattr(network, f"layer{stage}")[1:]]
    hooks = [hook for block in blocks for hook in damp(block)]
    images = batch.ascend(lambda v: by_mean(slope(batch.loss, v)))
    for hook in hooks:
        hook.remove()
    yield "as it is", images


def naa(batch: Batch) -> Iterator[tuple[str, Tensor]]:
    model = batch.models[0]
    seen: dict[str, Tensor] = {}
    hook = model.network.layer1.register_forward_hook(lambda _m, _x, y: seen.update(layer=y))

    def weights(scale: float) -> Tensor:
        scores = model((scale * batch.clean).requires_grad_()).softmax(1)
        return torch.autograd.grad(scores.gather(1, batch.labels[:, None]).sum(), seen["layer"])[0]

    def features(images: Tensor) -> Tensor:
        network = model.network
        stem = network.act1(network.bn1(network.conv1((images - model.shift) / model.scale)))
        return torch.as_tensor(network.layer1(network.maxpool(stem)))

    count = batch.settings["naa.probes"]
    between = torch.stack([weights(i / count) for i in range(1, count)]).sum(0)
    for name, end in (("as it is", 0.0), ("with the image in place of black", 1.0)):
        total = between + weights(end)
        yield name, batch.ascend(lambda v, w=total: slope(lambda u: -(features(u) * w).sum(), v))  # type: ignore[misc]
    hook.remove()


def margins(victims: list[Any], levels: Tensor, labels: Tensor) -> NDArray[np.float64]:
    """The best other logit less the label's, as the mean over the victims."""
    each = []
    for victim in victims:
        logits = victim(levels / 255)
        others = logits.scatter(1, labels[:, None], -torch.inf).amax(1)
        each.append(others - logits.gather(1, labels[:, None])[:, 0])
    return torch.stack(each).mean(0).double().numpy()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("result")
    parser.add_argument("--victims", default="resnet50,densenet121")
    arguments = parser.parse_args()
    with h5py.File(arguments.result) as result:
        config = json.loads(result.attrs["config"])
        clean, ours = (
            torch.tensor(result[name][:]).permute(0, 3, 1, 2).float()
            for name in ("clean", "adversarial")
        )
        labels = torch.tensor(result["label"][:]).long()
    settings = config["settings"]
    method = {"decowa": decowa, "cwa": cwa, "sgm": sgm, "naa": naa}[
        settings["method"].split("+")[-1]
    ]
    models = [twin(model["name"]).torch for model in config["surrogates"]]
    victims = [twin(name).torch for name in arguments.victims.split(",")]

    torch.manual_seed(0)
    rows: dict[str, list[NDArray[np.float64]]] = {}
    for first in range(0, len(clean), BATCH):
        part = slice(first, first + BATCH)
        found = {"": ours[part]}
        for name, images in method(Batch(models, clean[part] / 255, labels[part], settings)):
            found[f"{name}, rounded"] = (255 * images).round()
            found[f"{name}, truncated"] = (255 * images).floor()
        for name, levels in found.items():
            rows.setdefault(name, []).append(margins(victims, levels, labels[part]))
    baseline = np.concatenate(rows.pop(""))
    print("| The library's | Margin gained |\n|---|---|")
    for name, parts in rows.items():
        print(f"| {name} | {gain(np.concatenate(parts), baseline)} |")


if __name__ == "__main__":
    main()
