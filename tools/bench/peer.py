"""Times targeted MTDI+RAP-LS in PyTorch, as `rap bench` does.

For each line on standard input it runs one attack and prints one JSON object.

eager     the RAP authors' way: fp32, channels first, batch norms as they are
tuned     batch norms folded, channels last, weights frozen and in the given precision
compiled  the same under torch.compile, which on a GPU also replays CUDA graphs
"""

import argparse
import json
import resource
import sys
import time
from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights

from draws import coin
from zoo import torch_model

EPS, STEP, INNER_STEPS = 16 / 255, 2 / 255, 8
Network = Callable[[Tensor], Tensor]


def fold_norms(network: nn.Module) -> nn.Module:
    """Folds each batch norm that directly follows a convolution, as one forward pass shows them."""
    makers: dict[int, tuple[nn.Conv2d, Tensor]] = {}
    pairs: dict[nn.Module, nn.Conv2d] = {}

    def note(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            makers[id(output)] = module, output  # held, so that its id is not reused
        elif isinstance(module, nn.BatchNorm2d) and id(inputs[0]) in makers:
            pairs[module] = makers[id(inputs[0])][0]

    hooks = [module.register_forward_hook(note) for module in network.modules()]
    config: Any = getattr(network, "pretrained_cfg", {"input_size": (3, 224, 224)})
    network(torch.zeros(1, *config["input_size"], device=next(network.parameters()).device))
    for hook in hooks:
        hook.remove()
    for name, module in list(network.named_modules()):
        if module in pairs:
            conv, norm = pairs[module], cast(Any, module)
            conv.weight, conv.bias = fuse_conv_bn_weights(
                conv.weight,
                conv.bias,
                norm.running_mean,
                norm.running_var,
                norm.eps,
                norm.weight,
                norm.bias,
            )
            network.set_submodule(
                name, getattr(norm, "act", nn.Identity())
            )  # timm's include their ReLU
    return network


def prepare(name: str, variant: str, precision: str, device: str) -> Network:
    if "," in name:
        members = [prepare(member, variant, precision, device) for member in name.split(",")]
        return lambda x: torch.stack([member(x) for member in members]).mean(0)
    model = torch_model(name).to(device)
    if variant == "eager":
        return model
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    model.network = fold_norms(model.network).to(dtype).requires_grad_(False)
    model.network.to(memory_format=torch.channels_last)
    if variant == "tuned":
        return model
    return torch.compile(model, mode="reduce-overhead" if device == "cuda" else None, dynamic=False)


def diversify(x: Tensor) -> Tensor:
    size = x.shape[-1]
    canvas = size * 330 // 299
    side = int(torch.randint(size, canvas, ()))
    top, left = torch.randint(canvas - side, (2,)).tolist()
    return functional.pad(
        functional.interpolate(x, side), (left, canvas - side - left, top, canvas - side - top)
    )


def gradient(
    network: Network, x: Tensor, targets: Tensor, outer: bool, diverse: bool = False
) -> Tensor:
    torch.compiler.cudagraph_mark_step_begin()  # type: ignore[no-untyped-call]
    x = x.detach().requires_grad_()
    logits = network(diversify(x) if diverse else x)
    objective = (
        logits.gather(1, targets[:, None]).sum()
        if outer
        else -functional.cross_entropy(logits, targets, reduction="sum")
    )
    return torch.autograd.grad(objective, x)[0]


def attack(network: Network, clean: Tensor, iterations: int, diversity: float) -> int:
    """Returns the number of gradients."""
    targets = torch.ones(len(clean), dtype=torch.long, device=clean.device)
    taps = torch.exp(-(torch.linspace(-3, 3, 5, device=clean.device) ** 2) / 2)
    blur = (torch.outer(taps, taps) / taps.sum() ** 2).expand(3, 1, 5, 5).contiguous()
    low, high = (clean - EPS).clamp_(min=0), (clean + EPS).clamp_(max=1)
    iterate, momentum, count = clean.clone(), torch.zeros_like(clean), 0
    for k in range(iterations):
        point = iterate
        if k >= iterations // 4:
            near, far = (iterate - EPS).clamp_(min=0), (iterate + EPS).clamp_(max=1)
            point = torch.empty_like(iterate).uniform_(-EPS, EPS).add_(iterate).clamp_(0, 1)
            for _ in range(INNER_STEPS):
                point.sub_(
                    gradient(network, point, targets, outer=False).sign_(), alpha=STEP
                ).clamp_(near, far)
            count += INNER_STEPS
        g = functional.conv2d(
            gradient(network, point, targets, outer=True, diverse=coin(0, k, 0, diversity)),
            blur,
            padding=2,
            groups=3,
        )
        momentum.addcdiv_(g, g.abs().mean((1, 2, 3), keepdim=True))
        iterate.add_(momentum.sign(), alpha=STEP).clamp_(low, high)
        count += 1
    iterate.cpu()
    return count * len(clean)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("variant", choices=("eager", "tuned", "compiled"))
    for name in ("surrogate", "precision", "device"):
        parser.add_argument(f"--{name}", required=True)
    for name in ("size", "iterations"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument(
        "--batches", required=True, help="sizes to try; the fastest runs the attack"
    )
    parser.add_argument("--diversity", type=float, default=0.7)
    parser.add_argument("--scoring", action="store_true", help="time forward passes instead")
    a = parser.parse_args()

    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = not a.scoring  # a victim is in true fp32
    if not torch.cuda.is_available():
        a.device = "cpu"  # tools/gpu-check rehearses without a GPU
    network = prepare(a.surrogate, a.variant, a.precision, a.device)
    layout = torch.contiguous_format if a.variant == "eager" else torch.channels_last

    def images(count: int) -> Tensor:
        return torch.rand(count, 3, a.size, a.size, device=a.device).contiguous(
            memory_format=layout
        )

    def seconds_per_image(count: int, diverse: bool = False) -> float:
        """The least of a few tries, of which the first also warm the libraries up."""
        x, targets, times = images(count), torch.ones(count, dtype=torch.long, device=a.device), []
        for _ in range(5 if a.device == "cuda" else 3):
            began = time.perf_counter()
            (
                network(x) if a.scoring else gradient(network, x, targets, diverse, diverse)
            ).sum().item()
            times.append(time.perf_counter() - began)
        return min(times) / count

    batch = min(map(int, a.batches.split(",")), key=seconds_per_image)
    if a.diversity and not a.scoring:
        seconds_per_image(batch, diverse=True)
    clean = images(batch)
    if a.device == "cuda" and not a.scoring:
        attack(network, clean, 1, a.diversity)
    for _ in sys.stdin:
        began = time.perf_counter()
        count = (
            sum(len(network(clean).cpu()) for _ in range(4))
            if a.scoring
            else attack(network, clean, a.iterations, a.diversity)
        )
        rate = count / (time.perf_counter() - began)
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
        print(
            json.dumps(
                {
                    "images": batch,
                    "images_per_second" if a.scoring else "gradients_per_second": rate,
                    "peak_host_mb": memory,
                    "version": f"{torch.__version__} on {a.device}",
                }
            ),
            flush=True,
        )


if __name__ == "__main__":
    main()
