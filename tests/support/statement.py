"""The loop of docs/methods.md in PyTorch and float64, for one image in [0, 1], with autograd for
every adjoint. It shares only the random draws with the engine."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch.nn import functional

from draws import Stream, below, coin, key_of, philox, uniform

ALIASES = {"mtdi": "mi+ti+di", "mtdsi": "mi+ti+di+si", "mtdai": "mi+ti+di+admix", "rap-ls": "rap"}


def stages_of(method):
    stages = {stage for word in method.split("+") for stage in ALIASES.get(word, word).split("+")}
    return stages | ({"si"} if "admix" in stages else set())


def to_tensor(levels):
    return torch.tensor(np.asarray(levels, np.float64) / 255).permute(2, 0, 1)[None]


def to_levels(tensor):
    return 255 * tensor[0].permute(1, 2, 0).numpy()


@dataclass
class Statement:
    models: list
    data: object  # all images, which are also Admix's partners
    index: int
    stages: set
    targeted: bool
    settings: dict = field(default_factory=dict)

    def __post_init__(self):
        self.clean = to_tensor(self.data.pixels[self.index])
        self.seed = self.settings.get("seed", 0)
        self.key = key_of(self.seed, self.data.ids[self.index])
        self.goal = int((self.data.targets if self.targeted else self.data.labels)[self.index])
        self.loss = self.settings.get("loss", "logit" if self.targeted else "ce")
        self.eps = self.settings.get("eps", 16 / 255)
        self.radius = self.settings.get("rap.eps", 16 / 255)
        self.inner_steps = self.settings.get("rap.steps", 8)
        self.mixes = self.settings.get("admix.partners", 3) if "admix" in self.stages else 1
        self.scales = self.settings.get("si.scales", 5) if "si" in self.stages else 1
        weights = [
            float(w)
            for w in self.settings.get("weights", ",".join("1" * len(self.models))).split(",")
        ]
        self.shares = [w / sum(weights) for w in weights]
        self.momentum = torch.zeros_like(self.clean)

    def gradient(self, point, loss, transform=lambda u: u):
        point = point.detach().requires_grad_()
        image = transform(point)
        logits = sum(
            share * model(image)[0] for share, model in zip(self.shares, self.models, strict=True)
        )
        # log sum exp(z) - z[goal], in a form that keeps its gradient on a confident image.
        others = torch.cat([logits[: self.goal], logits[self.goal + 1 :]]).logsumexp(0)
        objective = (
            functional.softplus(others - logits[self.goal], threshold=700)
            if loss == "ce"
            else -logits[self.goal]
        )
        return torch.autograd.grad(-objective if self.targeted else objective, point)[0]

    def mixed(self, iterate, k, i):
        if "admix" not in self.stages:
            return iterate
        others = np.flatnonzero(self.data.labels != self.data.labels[self.index])
        partner = others[below(philox(self.key, Stream.PARTNER, k, i)[0], len(others))]
        return (
            iterate + self.settings.get("admix.weight", 0.2) * to_tensor(self.data.pixels[partner])
        ).clamp(0, 1)

    def searches(self, k):
        return "rap" in self.stages and k >= self.settings.get("rap.start", 0)

    def inner_start(self, centre, k, i):
        if not self.searches(k) or self.settings.get("rap.init") == "zero":
            return centre
        height, width = centre.shape[2:]
        words = philox(
            self.key, Stream.JITTER, k, i, np.arange(height * width).reshape(height, width)
        )
        return (centre + self.radius * to_tensor(255 * (2 * uniform(words[..., :3]) - 1))).clamp(
            0, 1
        )

    def inner_step(self, point, centre):
        size = self.settings.get("rap.step", self.radius / self.inner_steps)
        low, high = (centre - self.radius).clamp(min=0), (centre + self.radius).clamp(max=1)
        return (point - size * self.gradient(point, "ce").sign()).clamp(low, high)

    def diversified(self, image, k, copy):
        if "di" not in self.stages or not coin(
            self.seed, k, copy, self.settings.get("di.probability", 0.7)
        ):
            return image
        words = philox(self.key, Stream.PLACEMENT, k, copy)
        canvas = [side * 330 // 299 for side in image.shape[2:]]
        size = [
            side + below(words[0], c - side)
            for side, c in zip(image.shape[2:], canvas, strict=True)
        ]
        spare = [c - s for c, s in zip(canvas, size, strict=True)]
        top, left = below(words[1], spare[0]), below(words[2], spare[1])
        return functional.pad(
            functional.interpolate(image, size), (left, spare[1] - left, top, spare[0] - top)
        )

    def mean_gradient(self, points, k):
        gradients = [
            self.gradient(
                point,
                self.loss,
                lambda u, j=j, copy=i * self.scales + j: self.diversified(u / 2**j, k, copy),
            )
            for i, point in enumerate(points)
            for j in range(self.scales)
        ]
        return torch.stack(gradients).mean(0)

    def update(self, iterate, gradient):
        if "ti" in self.stages:
            size = self.settings.get("ti.size", 5)
            taps = torch.exp(-(torch.linspace(-3, 3, size, dtype=torch.float64) ** 2) / 2)
            kernel = torch.outer(taps, taps) / taps.sum() ** 2
            gradient = functional.conv2d(
                gradient, kernel.expand(3, 1, size, size), padding=size // 2, groups=3
            )
        if "mi" in self.stages:
            self.momentum = gradient = (
                self.settings.get("mi.decay", 1) * self.momentum + gradient / gradient.abs().mean()
            )
        size = self.eps if "fgsm" in self.stages else self.settings.get("step", 2 / 255)
        return (
            (iterate + size * gradient.sign())
            .clamp(self.clean - self.eps, self.clean + self.eps)
            .clamp(0, 1)
        )

    def run(self):
        """The whole trajectory's final bytes."""
        iterate = self.clean
        for k in range(self.settings.get("iterations", 1)):
            points = []
            for i in range(self.mixes):
                centre = self.mixed(iterate, k, i)
                point = self.inner_start(centre, k, i)
                for _ in range(self.inner_steps if self.searches(k) else 0):
                    point = self.inner_step(point, centre)
                points.append(point)
            iterate = self.update(iterate, self.mean_gradient(points, k))
        clean, budget = self.data.pixels[self.index].astype(int), int(255 * self.eps + 1e-9)
        return np.rint(to_levels(iterate)).clip(clean - budget, clean + budget).astype(np.uint8)
