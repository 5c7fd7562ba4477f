"""The loop of docs/methods.md in PyTorch and float64, for one image in [0, 1], with autograd for
every adjoint. It shares only the random draws with the engine."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import torch
from torch.nn import functional

import surgery
import transforms
from draws import Stream, below, coin, key_of, philox, uniform
from transforms import DI, MASK, Dice, noise_like, permuted

ALIASES = {
    "mtdi": "mi+ti+di",
    "mtdsi": "mi+ti+di+si",
    "mtdai": "mi+ti+di+admix",
    "rap-ls": "rap",
    "rap-fast": "rap+lean",
}
PROBING = {"fia", "rpa", "naa", "safer", "bfa"}
WITH_MOMENTUM = PROBING | {"ni", "vt", "emi", "pgn", "mef", "cwa", "sia", "bsr", "decowa", "ops"}
BRIEF = WITH_MOMENTUM | {"ssa", "ghost", "sgm", "bpa", "ila"}
# Each stage's defaults, of which the later ones win. A step of "eps/N" is the budget over N, or over
# the iterations if they are fewer.
DEFAULTS = [(stage, {"step": "eps/10"}) for stage in BRIEF] + [
    ("cwa", {"step": "eps/5"}),
    ("mef", {"mi.decay": 0.5}),
    ("linbp", {"step": 1 / 255, "di.preset": "linbp", "ila.step": 1 / 255}),
    ("cfm", {"step": 2 / 255, "di.preset": "rdi"}),
    ("everywhere", {"step": 1.6 / 255, "di.preset": "everywhere"}),
    *((stage, {"di.preset": "transferattack"}) for stage in PROBING),
    ("rap", {"step": 2 / 255}),
]


def stages_of(method):
    stages = {stage for word in method.split("+") for stage in ALIASES.get(word, word).split("+")}
    stages |= {"si"} if "admix" in stages else set()
    stages |= {"cfm", "mi", "ti", "di"} if stages & {"cfm", "ftm", "everywhere"} else set()
    return stages | ({"mi"} if stages & WITH_MOMENTUM else set())


def to_tensor(levels):
    return torch.tensor(np.asarray(levels, np.float64) / 255).permute(2, 0, 1)[None]


def to_levels(tensor):
    return 255 * tensor[0].permute(1, 2, 0).numpy()


def by_mean(gradient):
    return gradient / gradient.abs().mean()


@dataclass
class Statement:
    make_models: object  # gives fresh copies, which it may change
    data: object  # all images, which are also the partners
    index: int
    stages: set
    targeted: bool
    settings: dict = field(default_factory=dict)

    def __post_init__(self):
        usual = {
            k: v for stage, values in DEFAULTS if stage in self.stages for k, v in values.items()
        }
        self.settings = usual | self.settings
        self.get = get = self.settings.get
        self.clean = to_tensor(self.data.pixels[self.index])
        self.seed = get("seed", 0)
        self.key = key_of(self.seed, self.data.ids[self.index])
        self.goal = int((self.data.targets if self.targeted else self.data.labels)[self.index])
        self.loss = get("loss", "logit" if self.targeted else "ce")
        self.eps = get("eps", 16 / 255)
        self.step = (
            self.eps if "fgsm" in self.stages else self.step_of("step", 2 / 255, get("iterations"))
        )
        self.radius, self.inner_steps = (
            get("rap.eps", 16 / 255),
            get("rap.steps", 0 if "lean" in self.stages else 8),
        )
        self.mixes = get("admix.partners", 3) if "admix" in self.stages else 1
        self.scales = get("si.scales", 5) if "si" in self.stages else 1
        counts = [get(f"{s}.copies") for s in self.stages & {"ssa", "sia", "bsr", "decowa", "ops"}]
        self.copies = max([5 if "everywhere" in self.stages else 1, *counts])
        self.k, self.count, self.mixups, self.lures = 0, Counter(), [], None
        self.models = self.make_models()
        for member, model in enumerate(self.models):
            self.operate(model, member)
        weights = [float(w) for w in get("weights", ",".join("1" * len(self.models))).split(",")]
        self.shares = [w / sum(weights) for w in weights]
        self.members = range(len(self.models))
        self.momentum = self.memory = self.last = torch.zeros_like(self.clean)

    def operate(self, model, member):
        def now():
            return self.key, self.k, self.count["pass"]

        surgery.out_of_place(model)
        if "ghost" in self.stages:
            surgery.ghost(model, member, now)
        if "linbp" in self.stages:
            surgery.linbp(model, self.get("sgm.gamma", 0.5) if "sgm" in self.stages else 1)
        elif "sgm" in self.stages:
            surgery.sgm(model, self.get("sgm.gamma"))
        if "bpa" in self.stages:
            surgery.bpa(model)
        if "cfm" in self.stages:
            size, variants = self.get("cfm.group", 32), 10 if "everywhere" in self.stages else 1
            group = self.data.pixels[self.index // size * size :][:size]
            clean = [
                [transforms.single_cell(to_tensor(p), v) for v in range(variants)] for p in group
            ]
            self.mixups.append(
                surgery.Mixup(
                    model, member, now, clean, self.get("cfm.chance", 0.1), "ftm" in self.stages
                )
            )

    def score(self, logits, loss):
        # log sum exp(z) - z[goal], in a form that keeps its gradient on a confident image.
        others = torch.cat([logits[: self.goal], logits[self.goal + 1 :]]).logsumexp(0)
        value = {
            "ce": functional.softplus(others - logits[self.goal], threshold=700),
            "logit": -logits[self.goal],
            "probability": torch.sigmoid(others - logits[self.goal]),
        }[loss]
        return -value if self.targeted else value

    def forward(self, image, layer=None):
        """The members' logits, and the outputs of that layer."""
        models, features = [self.models[m] for m in self.members], []
        hooks = [
            surgery.after(m.network.get_submodule(layer), features.append) for m in models if layer
        ]
        logits = [model(image)[0] for model in models]
        for hook in hooks:
            hook.remove()
        return logits, features

    def objective(self, image, loss, layer=None):
        logits, features = self.forward(image, layer)
        pairs = list(zip(self.shares if len(logits) > 1 else [1], logits, strict=True))
        if loss == "features":
            return sum((w * f).sum() for w, f in zip(self.lures, features, strict=True)), features
        if "mean-loss" in self.stages:
            return sum(share * self.score(z, loss) for share, z in pairs), features
        return self.score(sum(share * z for share, z in pairs), loss), features

    def gradient(self, point, loss, transform=lambda u: u):
        point = point.detach().requires_grad_()
        value, _ = self.objective(
            transform(point), loss, self.layer if loss == "features" else None
        )
        offsets = [offset for mixup in self.mixups for offset in mixup.take_fired()]
        gradient, *slopes = torch.autograd.grad(value, [point, *offsets])
        for offset, slope in zip(offsets, slopes, strict=True):
            offset.data -= slope
        self.count["pass"] += 1
        return gradient

    def partner(self, k, i):
        others = np.flatnonzero(self.data.labels != self.data.labels[self.index])
        word = philox(self.key, Stream.PARTNER, k & MASK, i)[0]
        return to_tensor(self.data.pixels[others[below(word, len(others))]])

    def mixed(self, iterate, k, i):
        if "admix" not in self.stages:
            return iterate
        mixture = iterate + self.get("admix.weight", 0.2) * self.partner(k, i)
        return mixture.clamp(0, 1) if self.get("admix.clip", True) else mixture

    def searches(self, k):
        return "rap" in self.stages and k >= self.get("rap.start", 0)

    def inner_start(self, centre, k, i):
        if not self.searches(k):
            return centre
        noise = 2 * transforms.pixel_fractions(centre, self.key, Stream.JITTER, k, i) - 1
        offset = self.radius * noise * (self.get("rap.init") != "zero")
        if "lean" in self.stages:
            offset = offset - self.get("rap.lean", 6 / 255) * self.last.sign()
        return (centre + offset.clamp(-self.radius, self.radius)).clamp(0, 1)

    def step_of(self, key, default, iterations):
        step = self.get(key, default)
        if not isinstance(step, str):
            return step
        divisor = int(step.removeprefix("eps/"))
        return self.eps / min(divisor, iterations or divisor)

    def inner_step(self, point, centre):
        size = self.get("rap.step", self.radius / self.inner_steps)
        for mixup in self.mixups:
            mixup.variant = 0
        moved = point - size * self.gradient(point, "ce").sign()
        return moved.clamp(centre - self.radius, centre + self.radius).clamp(0, 1)

    def diversified(self, image, k, copy, turn):
        preset = self.get("di.preset", "rap")
        chance = self.get("di.probability", DI[preset][1])
        words = philox(self.key, Stream.PLACEMENT, k, copy - turn * (preset == "everywhere"))
        heads = coin(self.seed, k, copy, chance) if preset == "rap" else uniform(words[3]) < chance
        return (
            transforms.diversified(image, words, preset) if heads and "di" in self.stages else image
        )

    def transformed(self, image, copy, turn, plain, bend):
        key, k = self.key, self.k
        if "ssa" in self.stages:
            image = transforms.spectrum(image, key, k, copy)
        if "sia" in self.stages:
            image = transforms.blocks(image, key, k, copy, self.get("sia.operations", 10))
        if "bsr" in self.stages:
            image = transforms.strips(image, key, k, copy)
        if "decowa" in self.stages:
            image = transforms.bent(image, bend)
        if "ops" in self.stages and not plain:
            image = transforms.chained(image, key, k, copy, turn)
        if "everywhere" in self.stages:
            words = philox(key, Stream.CELL, k, copy - turn % 5)
            variant = 1 + permuted(words, 9, turn % 5 - 1) if turn % 5 else 0
            image = transforms.single_cell(image, variant)
            for mixup in self.mixups:
                mixup.variant = variant
        return self.diversified(image, k, copy, turn)

    def copy_gradient(self, point, scale, turn, plain):
        copy, loss = self.count["copy"], "features" if self.stages & PROBING else self.loss
        self.count["copy"] += 1
        dice = Dice(self.key, Stream.BEND, self.k, copy)
        bend = torch.tensor([dice.between(-1, 1) for _ in range(2)], dtype=torch.float64)
        if "decowa" in self.stages:
            slope = self.gradient(
                bend, loss, lambda d: self.transformed(point / 2**scale, copy, turn, plain, d)
            )
            bend = bend - self.get("decowa.rate", 0.01 / 32) * slope
        return self.gradient(
            point, loss, lambda u: self.transformed(u / 2**scale, copy, turn, plain, bend)
        )

    def copies_of(self, point, plain=False):
        turns = range(1 if plain else self.copies)
        return [
            self.copy_gradient(point, j, turn, plain) for j in range(self.scales) for turn in turns
        ]

    def gradients_at(self, sample, plain=False):
        gradients = []
        for _ in range(self.mixes):
            centre = self.mixed(sample, self.k, self.count["mix"])
            point = self.inner_start(centre, self.k, self.count["mix"])
            self.count["mix"] += 1
            for _ in range(self.inner_steps if self.searches(self.k) else 0):
                point = self.inner_step(point, centre)
            gradients += self.copies_of(point, plain)
        return torch.stack(gradients)

    def mean_at(self, sample):
        return self.gradients_at(sample).mean(0)

    def neighbour(self, centre, radius, k=None, copy=None):
        k, copy = self.k if k is None else k, self.count["copy"] if copy is None else copy
        return centre + radius * self.eps * (
            2 * noise_like(centre, self.key, Stream.SAMPLE, k, copy) - 1
        )

    def vt(self, iterate, ahead):
        own = self.mean_at(ahead)
        centre = ahead if self.get("vt.ahead") else iterate
        near = [self.mean_at(self.neighbour(centre, 1.5)) for _ in range(self.get("vt.samples"))]
        gradient, self.memory = own + self.memory, torch.stack(near).mean(0) - own
        return gradient

    def emi(self, _iterate, ahead):
        reaches = np.linspace(-7, 7, self.get("emi.samples", 11))
        self.memory = by_mean(
            sum(self.mean_at(ahead + c * self.step * self.memory) for c in reaches)
        )
        return self.memory

    def pgn(self, _iterate, ahead):
        total = 0
        for _ in range(self.get("pgn.samples")):
            first = self.mean_at(near := self.neighbour(ahead, 3))
            total += first + self.mean_at(near - self.step * by_mean(first))
        return total

    def mef(self, _iterate, ahead):
        directions = self.memory.expand(self.get("mef.samples"), -1, -1, -1)
        each = [self.mean_at(self.neighbour(ahead, 2) + 0.15 * self.eps * e) for e in directions]
        self.memory = torch.cat([by_mean(g) for g in each]) - 0.9 * directions
        return sum(each)

    def ops(self, _iterate, ahead):
        total, order = (
            self.gradients_at(ahead, plain=True).sum(0),
            philox(self.key, Stream.PICK, self.k, 0),
        )
        for sample in range(self.get("ops.samples")):
            pick = permuted(order, 180, sample)
            total += self.gradients_at(self.neighbour(ahead, 0.5 * (1 + pick // 30), 0, pick)).sum(
                0
            )
        return total

    def cwa(self, iterate, ahead):
        point = self.projected(iterate - self.eps / 15 * self.mean_at(ahead).sign())
        for member in range(len(self.models)):
            self.members = [member]
            own = self.mean_at(point)
            self.memory = self.memory + own / own.norm()
            point = self.projected(point + self.get("cwa.rate", 250) * self.memory)
        self.members = range(len(self.models))
        return point - iterate

    def projected(self, image):
        return image.clamp(self.clean - self.eps, self.clean + self.eps).clamp(0, 1)

    def update(self, iterate, gradient):
        self.last = gradient
        if "ti" in self.stages:
            size = self.get("ti.size", 5)
            taps = torch.exp(-(torch.linspace(-3, 3, size, dtype=torch.float64) ** 2) / 2)
            kernel = torch.outer(taps, taps) / taps.sum() ** 2
            gradient = functional.conv2d(
                gradient, kernel.expand(3, 1, size, size), padding=size // 2, groups=3
            )
        if "mi" in self.stages:
            self.momentum = gradient = self.get("mi.decay", 1) * self.momentum + by_mean(gradient)
        return self.projected(iterate + self.step * gradient.sign())

    def probe(self, method, number, last):
        x, key = self.clean, self.key
        if method == "fia":
            return x * (noise_like(x, key, Stream.PROBE, -1, number) < 0.7)
        if method == "rpa":
            return transforms.patched(x, key, number)
        if method == "naa":
            noisy = x + 0.1 * noise_like(x, key, Stream.PROBE, -1, number, normal=True)
            return (1 - number / self.get("naa.probes")) * noisy
        if method == "safer":
            return transforms.spectrum(
                transforms.grafted(x, self.partner(-1, number), key, number), key, -1, number
            )
        steer = self.gradient(last, "ce")
        return x + 28 * steer / steer.norm()

    def weigh_features(self, method):
        """`module` is timm's name for the layer."""
        self.k, image, sums = -1, self.clean, [0] * len(self.models)
        self.layer = self.get("module", "layer2.1" if method == "bfa" else "layer2")
        score = self.get(f"{method}.score", "probability" if method == "naa" else "logit")
        for number in range(self.get(f"{method}.probes")):
            image = self.probe(method, number, image).detach().requires_grad_()
            self.count["pass"] = number
            slopes = torch.autograd.grad(*self.objective(image, score, self.layer))
            sums = [total + slope for total, slope in zip(sums, slopes, strict=True)]
        self.lures = [total / total.norm() for total in sums]

    def refined(self, reference):
        self.models, self.mixups, self.layer = self.make_models(), [], self.get("module", "layer2")
        moved, clean = (self.forward(image, self.layer)[1] for image in (reference, self.clean))
        self.lures, iterate = [a - b for a, b in zip(moved, clean, strict=True)], self.clean
        for _ in range(self.get("ila.iterations")):
            step = (
                self.step_of("ila.step", "eps/10", self.get("ila.iterations"))
                * self.gradient(iterate, "features").sign()
            )
            iterate = self.projected(iterate + step)
        return iterate

    def run(self):
        """The whole trajectory's final bytes."""
        for method in self.stages & PROBING:
            self.weigh_features(method)
        iterate = (
            self.projected(self.neighbour(self.clean, 1, -1, 0))
            if "cwa" in self.stages
            else self.clean
        )
        sampler = self.stages & {"vt", "emi", "pgn", "mef", "ops", "cwa"}
        for k in range(self.get("iterations", 1)):
            self.k = k
            self.count.clear()
            ahead = (
                iterate
                + ("ni" in self.stages) * self.step * self.get("mi.decay", 1) * self.momentum
            )
            gradient = getattr(self, *sampler)(iterate, ahead) if sampler else self.mean_at(ahead)
            iterate = self.update(iterate, gradient)
        iterate = self.refined(iterate) if "ila" in self.stages else iterate
        clean, budget = self.data.pixels[self.index].astype(int), int(255 * self.eps + 1e-9)
        return np.rint(to_levels(iterate)).clip(clean - budget, clean + budget).astype(np.uint8)
