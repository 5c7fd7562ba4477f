"""Turns a model into something that rap loads, and proves that the logits match.

  tools/convert torchvision/mobilenet_v2 -o mobilenet.onnx
  tools/convert timm/pit_b_224.in1k -o pit.onnx
  tools/convert mine.pt --architecture timm/resnet18 --mean .5 .5 .5 --std .2 .2 .2 -o mine/
  tools/convert NRP.pth          (or a file of TTP, of Salman et al. or of Feature Denoising)

An output that ends in .onnx may be any architecture; a folder must be a built-in one. With no -o, a
published file goes where its name in 'rap models' finds it.
"""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchvision
from safetensors.torch import save_file

import cifar
from checkpoints import State, read_checkpoint, read_published, unwrap
from parity import distance
from published import Denoising, Generator, Purifier, from_tensorpack
from rap import Classifier, Error, Model, _export
from zoo import Normalised, TorchvisionVgg, photographs, write_onnx

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
DENOISING = {
    "r152": "fd_resnet152",
    "r152-denoise": "fd_resnet152_denoise",
    "x101-denoiseall": "fd_resnext101_denoise_all",
}

RENORMALISING = "inception_v3", "googlenet"

LIBRARY_VICTIMS = (
    "torchvision/mobilenet_v2.IMAGENET1K_V2",
    "timm/pit_b_224.in1k",
    "timm/visformer_small.in1k",
    "timm/swin_tiny_patch4_window7_224.ms_in1k",
)


@dataclass
class Source:
    model: Normalised
    architecture: str
    size: int
    state: State
    name: str | None = None  # of a published file, in the catalogue


def published(path: Path) -> Source:
    stem = path.stem.lower()
    if stem in DENOISING:
        state = from_tensorpack(np.load(path))
        return Source(
            Normalised(Denoising(state), (0.5,) * 3, (0.5,) * 3),
            DENOISING[stem],
            224,
            state,
            DENOISING[stem],
        )
    state = read_published(path)
    if "conv_first.weight" in state:
        name = "nrp_resg" if "conv_last.weight" in state else "nrp"
        return Source(Normalised(Purifier(state), (0,) * 3, (1,) * 3), name, 32, state, name)
    if "upsampl1.0.weight" in state:
        generator = Generator()
        generator.load_state_dict(state)
        parts = re.fullmatch(r"netg_(\w+)_in_\d+_(\d+)", stem)
        short = f"ttp_{parts[1]}_{parts[2]}" if parts else None
        return Source(Normalised(generator, (0,) * 3, (1,) * 3), "ttp", 32, state, short)
    if not re.fullmatch(r"resnet50_(linf|l2)_eps[\d.]+", stem):
        raise ValueError(
            f"{path} is not a published file that is known here; give --architecture, --mean and --std"
        )
    network = torchvision.models.resnet50()
    network.load_state_dict(state)
    return Source(Normalised(network, *IMAGENET), "resnet50", 224, state, stem)


def renormalising_options(
    architecture: str, state: State, transform_input: str | None
) -> dict[str, bool]:
    """torchvision turns `transform_input` on for its own weights, and so for any that are tuned from
    them. A checkpoint does not record it."""
    if transform_input is None:
        raise ValueError(
            f"a checkpoint does not say whether {architecture} had transform_input; give "
            "--transform-input true if it was tuned from torchvision's weights, and else false"
        )
    return {
        "transform_input": transform_input == "true",
        "aux_logits": any("aux" in name.lower() for name in state),
        "init_weights": False,
    }


def from_library(name: str, state: State | None, a: argparse.Namespace) -> Source:
    library, _, own = name.partition("/")
    if library not in ("timm", "torchvision"):
        raise ValueError(f"{name} is not a file, timm/NAME or torchvision/NAME[.WEIGHTS]")
    if state and not (a.mean and a.std):
        raise ValueError("a checkpoint does not say how to normalise; give --mean and --std")
    if a.classes and not state:
        raise ValueError("--classes is for a checkpoint; published weights would get a random head")
    options: dict[str, Any] = {"num_classes": a.classes} if a.classes else {}
    architecture, _, tag = own.partition(".")
    if library == "timm":
        network: Any = timm.create_model(own, pretrained=state is None, **options)
        mean, std, size = (network.pretrained_cfg[key] for key in ("mean", "std", "input_size"))
    else:
        if state and architecture in RENORMALISING:
            options |= renormalising_options(architecture, state, a.transform_input)
        weights = torchvision.models.get_model_weights(architecture)[tag or "IMAGENET1K_V1"]
        network = torchvision.models.get_model(
            architecture, weights=None if state else weights, **options
        )
        mean, std, size = (
            getattr(weights.transforms(), key) for key in ("mean", "std", "crop_size")
        )
    if state:
        network.load_state_dict(unwrap(state, dict(network.named_parameters()), a.prefix))
    parameters = dict(network.state_dict())
    if library == "timm" and architecture.startswith("vgg"):
        network = TorchvisionVgg(network)
    return Source(
        Normalised(network, tuple(a.mean or mean), tuple(a.std or std)),
        architecture,
        a.size or size[-1],
        parameters,
        f"{architecture}/model.onnx" if name in LIBRARY_VICTIMS and not state else None,
    )


def find_source(a: argparse.Namespace) -> Source:
    file = Path(a.source)
    if a.architecture:
        state, key = read_checkpoint(file, a.key)
        if key:
            print(f"{file}: the weights under '{key}'")
        return from_library(a.architecture, state, a)
    if not file.is_file():
        return from_library(a.source, None, a)
    if any((a.classes, a.size, a.mean, a.std, a.key, a.prefix)):
        raise ValueError("those options are for a checkpoint of your own; give its --architecture")
    return published(file)


def write_folder(source: Source, classes: int, folder: Path) -> None:
    folder.mkdir()
    save_file(
        {name: value.detach().contiguous().clone() for name, value in source.state.items()},
        folder / "model.safetensors",
    )
    preprocessing = {
        "mean": source.model.mean,
        "std": source.model.std,
        "input_size": [3, source.size, source.size],
    }
    config = {
        "architecture": source.architecture,
        "num_classes": classes,
        "pretrained_cfg": preprocessing,
    }
    (folder / "config.json").write_text(json.dumps(config, indent=2))


def convert(source: Source, output: Path) -> float:
    """Nothing reaches `output` unless the engine matches PyTorch. Returns the logits' distance."""
    as_onnx = output.suffix == ".onnx"
    for path in [output, output.with_suffix(".json")] if as_onnx else [output]:  # it would override
        if path.exists():
            raise ValueError(f"{path} exists; it is kept, so choose another -o")
    pixels = photographs(2, source.size, source.size)
    expected = source.model(torch.tensor(pixels / 255, dtype=torch.float32).permute(0, 3, 1, 2))
    expected = (expected.permute(0, 2, 3, 1) if expected.ndim == 4 else expected).numpy()
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent) as staging:
        staged = Path(staging) / output.name
        if as_onnx:
            write_onnx(source.model, source.size, staged)
            with _export.plain_pytorch():
                normalisation = source.model.mean, source.model.std
                _export.prove_canvases(
                    source.model.network, source.size, source.size, *normalisation, staged
                )
        else:
            write_folder(source, expected.shape[-1], staged)
        ours = Classifier(Model(staged), device="cpu").logits(pixels)
        error = distance(ours, expected[..., -ours.shape[-1] :])  # without a background class
        if not error <= 1e-4:
            raise ValueError(
                f"the logits differ from PyTorch's by {error:.1e}; try an output that ends in .onnx"
            )
        for path in Path(staging).iterdir():
            shutil.move(path, output.parent)
    return error


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="tools/convert", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("source")
    parser.add_argument("-o", "--output", type=Path)
    parser.add_argument("--architecture", help="of a checkpoint: timm/NAME or torchvision/NAME")
    parser.add_argument("--key", help="of the state dict, in a checkpoint that holds several")
    parser.add_argument("--prefix", help="of the network's tensors, in a state dict with others")
    parser.add_argument(
        "--transform-input", choices=("true", "false"), help="of torchvision's Inceptions"
    )
    parser.add_argument("--classes", type=int)
    parser.add_argument("--size", type=int)
    parser.add_argument("--mean", type=float, nargs=3)
    parser.add_argument("--std", type=float, nargs=3)
    a = parser.parse_args()
    try:
        file = Path(a.source)
        if cifar.is_batch(file) and a.output:
            print(f"{a.output}: {cifar.unpack(file, a.output)} images")
            return 0
        source = find_source(a)
        if not a.output and not source.name:
            raise ValueError("name the output with -o")
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        output = a.output or cache / "rap" / "models" / str(source.name)
        print(f"{output}: matches PyTorch to {convert(source, output):.1e}")
    except (ValueError, KeyError, OSError, RuntimeError, Error) as error:
        print(f"convert: {' '.join(str(error).split())[:400]}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
