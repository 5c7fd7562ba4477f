"""The changes to a surrogate of docs/catalogue.md, as hooks on timm's networks. Each function changes
its model for good."""

import torch
from torch import nn
from torch.nn import functional

from draws import Stream
from transforms import Dice, fractions


class Applied(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def with_gradient_of(value, stand_in):
    return value.detach() + (stand_in - stand_in.detach())


def after(module, change):
    return module.register_forward_hook(lambda _module, _inputs, output: change(output))


def blocks_of(model, start="layer1.0"):
    named = {n: m for n, m in model.named_modules() if n.count(".") == 2 and ".layer" in n}
    return {n: m for n, m in named.items() if n >= f"network.{start}"}


def branch_end(block):
    return getattr(block, "bn3", block.bn2)


def out_of_place(model):
    for module in model.modules():
        if hasattr(module, "inplace"):
            module.inplace = False


def sgm(model, gamma=None):
    ends = [(m, 0.5) for n, m in model.named_modules() if "denselayer" in n and n.endswith("conv2")]
    ends += [(branch_end(b), 0.2) for n, b in blocks_of(model).items() if not n.endswith(".0")]
    for module, usual in ends:
        after(module, lambda y, g=gamma or usual: with_gradient_of(y, g * y))


class Straight(torch.autograd.Function):
    @staticmethod
    def forward(context, x, branch, factor):
        context.inputs = x.detach(), branch, factor
        return branch(x, functional.relu)

    @staticmethod
    def backward(context, gradient):
        x, branch, factor = context.inputs
        usual, linear = (
            torch.autograd.functional.vjp(lambda u, f=f: branch(u, f), x, gradient)[1]
            for f in (functional.relu, lambda u: with_gradient_of(u.relu(), u))
        )
        return factor * usual.norm() / linear.norm() * linear, None, None


def vgg_relus(model):
    return [(i, m) for i, m in enumerate(model.network.features) if isinstance(m, nn.ReLU)]


def linbp(model, factor=1):
    for block in blocks_of(model, "layer3.1").values():

        def branch(x, relu, b=block):
            x = b.bn2(b.conv2(relu(b.bn1(b.conv1(x)))))
            return b.bn3(b.conv3(relu(x))) if hasattr(b, "bn3") else x

        block.forward = lambda x, b=block, branch=branch: functional.relu(
            Straight.apply(x, branch, factor) + (b.downsample(x) if b.downsample else x)
        )
    if not blocks_of(model):
        for index, _ in vgg_relus(model)[11:]:  # of VGG-19
            model.network.features[index] = Applied(lambda x: with_gradient_of(x.relu(), x))


def soft_pool(size, padding, temperature):
    def pool(x):
        hard = functional.max_pool2d(x, size, 2, padding)
        windows = functional.unfold(x, size, 1, padding, 2).view(1, x.shape[1], size**2, -1)
        return with_gradient_of(
            hard, (temperature * windows).logsumexp(2).view_as(hard) / temperature
        )

    return Applied(pool)


def bpa(model):
    smooth, network = (
        Applied(lambda x: with_gradient_of(x.relu(), functional.silu(x))),
        model.network,
    )
    for block in blocks_of(model, "layer3.1").values():
        block.act1 = block.act2 = block.act3 = smooth
    if blocks_of(model):
        network.maxpool = soft_pool(3, 1, 10)
        return
    for index, _ in vgg_relus(model)[-2:]:
        network.features[index] = smooth
    for index, module in enumerate(network.features):
        if isinstance(module, nn.MaxPool2d):
            network.features[index] = soft_pool(2, 0, 1)


def stream_of(stream, member, place):
    return stream | (member << 16 | place) << 8


def ghost(model, member, now):
    """`now` gives the key, the iteration and the pass."""

    def noise(place, shape):
        key, k, number = now()
        return fractions(key, stream_of(Stream.GHOST, member, place), k, number, shape)

    for place, block in enumerate(blocks_of(model).values()):
        scale = Applied(lambda x, p=place: x * (0.78 + 0.44 * noise(p, (1, x.shape[1], 1, 1))))
        block.downsample = nn.Sequential(block.downsample or nn.Identity(), scale)
    dropped = [
        m for n, m in model.network.named_children() if n.startswith(("Conv2d", "Pool", "Mixed"))
    ]
    for place, module in enumerate(dropped[:-1]):
        after(
            module,
            lambda y, p=place: (
                y * (noise(p, y.permute(0, 2, 3, 1).shape).permute(0, 3, 1, 2) < 0.994) / 0.994
            ),
        )


class Mixup:
    """CFM on a ResNet, or FTM if it `tunes`. `clean` is by image of the group, and then by variant."""

    def __init__(self, model, member, now, clean, chance, tunes):
        self.member, self.now, self.chance, self.tunes = member, now, chance, tunes
        self.variant, self.fired, self.offsets = 0, [], {}
        layers = [(n, m) for n, m in model.named_modules() if isinstance(m, nn.Conv2d | nn.Linear)]
        # The stem is too wide, and a block's shortcut is numbered before its branch.
        layers = (
            sorted(layers[1:-1], key=lambda pair: pair[0].replace("downsample", "a")) + layers[-1:]
        )
        self.banks = [[] for _ in layers]
        hooks = [
            after(m, lambda y, b=b: b.append(y.clone()))
            for (_, m), b in zip(layers, self.banks, strict=True)
        ]
        for variants in clean:
            model(torch.cat(variants))
        for place, (hook, (_, module)) in enumerate(zip(hooks, layers, strict=True)):
            hook.remove()
            after(module, lambda y, p=place: self.mix(p, y))

    def mix(self, place, y):
        key, k, number = self.now()
        dice = Dice(key, stream_of(Stream.MIXUP, self.member, place), k, number)
        fires = dice.between(0, 1) < self.chance
        if self.tunes:
            offset = self.offsets.setdefault(place, torch.zeros_like(y).requires_grad_())
            y = y + (0.01 * y.norm() / (offset.norm() + 1e-7)).detach() * offset
            self.fired += [offset] if fires else []
        if not fires:
            return y
        partner = self.banks[place][dice.below(len(self.banks[place]))][self.variant]
        shares = torch.tensor([dice.between(0, 0.75) for _ in range(y.shape[1])])
        return torch.lerp(y, partner[None], shares.double().view(-1, *[1] * (y.ndim - 2)))

    def take_fired(self):
        fired, self.fired = self.fired, []
        return fired
