"""The published defences and generators in PyTorch, and their files' parameters under the engine's names."""

import re
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from checkpoints import State


class Functional(nn.Module):
    """A network written as functions of its state dict."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self.names = {name: i for i, name in enumerate(state)}
        self.values = nn.ParameterList(state.values())

    def get(self, name: str) -> Tensor:
        value: Tensor = self.values[self.names[name]]
        return value

    def conv(self, name: str, x: Tensor, stride: int = 1) -> Tensor:
        """With TensorFlow's padding."""
        weight = self.get(f"{name}.weight")
        bias = self.get(f"{name}.bias") if f"{name}.bias" in self.names else None
        return functional.conv2d(
            pad_same(x, weight.shape[-1], stride),
            weight,
            bias,
            stride,
            groups=x.shape[1] // weight.shape[1],
        )


def pad_same(x: Tensor, size: int, stride: int, value: float = 0) -> Tensor:
    totals = [max((-(-n // stride) - 1) * stride + size - n, 0) for n in (x.shape[3], x.shape[2])]
    return functional.pad(
        x, [part for total in totals for part in (total // 2, total - total // 2)], value=value
    )


class Purifier(Functional):
    """NRP or NRP_resG, whichever the parameters are."""

    def dense(self, name: str, x: Tensor) -> Tensor:
        seen = x
        for i in range(1, 5):
            seen = torch.cat(
                [seen, functional.leaky_relu(self.conv(f"{name}.conv{i}", seen), 0.2)], 1
            )
        return x + 0.2 * self.conv(f"{name}.conv5", seen)

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv("conv_first", x)
        if "conv_last.weight" in self.names:
            x = functional.leaky_relu(x, 0.1)
            for i in range(23):
                x = x + self.conv(
                    f"recon_trunk.{i}.conv2", self.conv(f"recon_trunk.{i}.conv1", x).relu()
                )
            return self.conv("conv_last", x)
        for i in range(23):
            block = f"RRDB_trunk.{i}.RDB"
            x = x + 0.2 * self.dense(
                f"{block}3", self.dense(f"{block}2", self.dense(f"{block}1", x))
            )
        return self.conv("trunk_conv", x)


class Generator(nn.Module):
    """TTP's, with its authors' names for the parameters."""

    def __init__(self) -> None:
        super().__init__()

        def padded(inputs: int, outputs: int, size: int, bias: bool = False) -> list[nn.Module]:
            return [nn.ReflectionPad2d(size // 2), nn.Conv2d(inputs, outputs, size, bias=bias)]

        def unit(width: int, *layers: nn.Module) -> nn.Sequential:
            return nn.Sequential(*layers, nn.BatchNorm2d(width), nn.ReLU())

        self.block1 = unit(64, *padded(3, 64, 7))
        for i, width in ((2, 128), (3, 256)):
            self.add_module(
                f"block{i}", unit(width, nn.Conv2d(width // 2, width, 3, 2, 1, bias=False))
            )
        for i in range(1, 7):
            branch = unit(
                256,
                *padded(256, 256, 3),
            )
            branch.extend([nn.Identity(), *padded(256, 256, 3), nn.BatchNorm2d(256)])
            self.add_module(f"resblock{i}", nn.ModuleDict({"block": branch}))
        for i, width in ((1, 128), (2, 64)):
            self.add_module(
                f"upsampl{i}",
                unit(width, nn.ConvTranspose2d(2 * width, width, 3, 2, 1, 1, bias=False)),
            )
        self.blockf = nn.Sequential(*padded(64, 3, 7, bias=True))

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        for part in self.children():
            x = x + part["block"](x) if isinstance(part, nn.ModuleDict) else part(x)
        return (x[..., -height:, :width].tanh() + 1) / 2


class Denoising(Functional):
    """Any of Feature Denoising's three networks, whichever the parameters are."""

    def unit(self, conv: str, norm: str, x: Tensor, stride: int = 1) -> Tensor:
        mean, variance, weight, bias = (
            self.get(f"{norm}.{kind}") for kind in ("running_mean", "running_var", "weight", "bias")
        )
        return functional.batch_norm(self.conv(conv, x, stride), mean, variance, weight, bias)

    def denoise(self, name: str, x: Tensor) -> Tensor:
        if f"{name}.conv.weight" not in self.names:
            return x
        flat = x.flatten(2)
        if f"{name}.theta.weight" in self.names:
            theta, phi = (self.conv(f"{name}.{part}", x).flatten(2) for part in ("theta", "phi"))
            mean = flat @ (theta.mT @ phi / theta.shape[1] ** 0.5).softmax(-1).mT
        else:
            mean = flat @ flat.mT @ flat / flat.shape[2]
        return x + self.unit(f"{name}.conv", f"{name}.bn", mean.view_as(x))

    def forward(self, x: Tensor) -> Tensor:
        x = functional.max_pool2d(
            pad_same(self.unit("conv1", "bn1", x, 2).relu(), 3, 2, -torch.inf), 3, 2
        )
        for stage in range(1, 5):
            index = 0
            while f"{(block := f'layer{stage}.{index}.')}conv1.weight" in self.names:
                stride = 2 if stage > 1 and index == 0 else 1
                y = self.unit(f"{block}conv1", f"{block}bn1", x).relu()
                y = self.unit(
                    f"{block}conv3",
                    f"{block}bn3",
                    self.unit(f"{block}conv2", f"{block}bn2", y, stride).relu(),
                )
                shortcut = (
                    self.unit(f"{block}downsample.0", f"{block}downsample.1", x, stride)
                    if index == 0
                    else x
                )
                x, index = self.denoise(f"{block}denoise", (y + shortcut).relu()), index + 1
            x = self.denoise(f"denoise{stage}", x)
        return functional.linear(x.mean((2, 3)), self.get("fc.weight"), self.get("fc.bias"))


TENSORPACK_KINDS = {
    "W": "weight",
    "b": "bias",
    "gamma": "weight",
    "beta": "bias",
    "mean/EMA": "running_mean",
    "variance/EMA": "running_var",
}


def tensorpack_module(scope: str, norm: bool) -> str:
    if scope in ("conv0", "linear"):
        return "fc" if scope == "linear" else "bn1" if norm else "conv1"
    found = re.fullmatch(
        r"group(\d)(?:/block(\d+)|_denoise)/(?:non_local/|embedding_)?(\w+)", scope
    )
    if not found:
        raise ValueError(f"'{scope}' is not part of a Feature Denoising network")
    stage, block, part = int(found[1]) + 1, found[2], found[3]
    if block is None or part == "conv":
        return (f"denoise{stage}." if block is None else f"layer{stage}.{block}.denoise.") + (
            "bn" if norm else part
        )
    if part == "convshortcut":
        return f"layer{stage}.{block}.downsample.{int(norm)}"
    return f"layer{stage}.{block}.{part.replace('conv', 'bn') if norm else part}"


def from_tensorpack(arrays: Mapping[str, np.ndarray]) -> State:
    """Also turns the first layer from BGR to RGB."""
    state = {}
    for name, array in arrays.items():
        found = re.fullmatch(rf"(.+?)(/bn)?/({'|'.join(TENSORPACK_KINDS)})(:0)?", name)
        if found:
            value = torch.tensor(array, dtype=torch.float32)
            value = (
                value.permute(3, 2, 0, 1)
                if value.ndim == 4
                else value.T
                if value.ndim == 2
                else value
            )
            state[f"{tensorpack_module(found[1], bool(found[2]))}.{TENSORPACK_KINDS[found[3]]}"] = (
                value
            )
    state["conv1.weight"] = state["conv1.weight"].flip(1)
    return state
