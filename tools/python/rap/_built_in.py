"""Recognises an unaltered timm or torchvision model of a built-in architecture, and writes it as a
folder. It then has the identity of any other model with those weights, and needs no resize."""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from rap._export import Source
from rap._model import Model
from rap._native import InputError


def _names(network: nn.Module) -> list[str]:
    """What its library may call it. timm's VGG has another head than the engine's."""
    home, config = type(network).__module__, getattr(network, "pretrained_cfg", None)
    if home.startswith("timm.models.") and home != "timm.models.vgg" and isinstance(config, dict):
        return [config.get("architecture", "")]
    if home in ("torchvision.models.resnet", "torchvision.models.densenet"):
        models = sys.modules["torchvision.models"]
        return [name for name in models.list_models(models) if hasattr(sys.modules[home], name)]
    return []


def _layout(network: nn.Module) -> list[object]:
    layers = (
        (type(m), bool(m._forward_hooks or m._forward_pre_hooks or "forward" in vars(m)))
        for m in network.modules()
    )
    return [repr(network), *layers]


def _is_unaltered(network: nn.Module, name: str, classes: int) -> bool:
    """The proof covers one size. This covers the others, at which another pooling would show."""
    library: Any = sys.modules[type(network).__module__.partition(".")[0]]
    create = library.create_model if library.__name__ == "timm" else library.models.get_model
    with torch.device("meta"):
        return _layout(network) == _layout(create(name, num_classes=classes))


def _write_safetensors(state: dict[str, Tensor], path: Path) -> None:
    header, end = {}, 0
    for name, tensor in state.items():
        offsets = end, (end := end + 4 * tensor.numel())
        header[name] = {"dtype": "F32", "shape": list(tensor.shape), "data_offsets": offsets}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.writelines(tensor.numpy().tobytes() for tensor in state.values())


def write_folder(source: Source, folder: Path) -> Path | None:
    """Returns the file of weights, or None if the module is no such model."""
    network, facts = source.network, {"mean": source.mean, "std": source.std}
    names = _names(network)
    entries = network.state_dict().items() if names else ()
    state = {name: tensor for name, tensor in entries if tensor.is_floating_point()}
    for name in names:
        try:
            Model.from_state(name, state, classes=source.outputs, **facts)
        except InputError:
            continue
        if not _is_unaltered(network, name, source.outputs):
            return None
        config = {
            "architecture": name,
            "num_classes": source.outputs,
            "pretrained_cfg": {**facts, "input_size": [3, source.height, source.width]},
        }
        (folder / "config.json").write_text(json.dumps(config))
        _write_safetensors(state, folder / "model.safetensors")
        return folder / "model.safetensors"
    return None
