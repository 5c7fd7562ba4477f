"""Reads the tensors of a PyTorch checkpoint, old or new, without running any code from it.

PyTorch's own safe loader refuses the old format, which the published robust models use, and any
object beside the tensors.
"""

import pickle
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import torch
from safetensors.torch import load_file

State = dict[str, torch.Tensor]
TYPES = {
    "FloatStorage": torch.float32, "DoubleStorage": torch.float64, "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16, "LongStorage": torch.int64, "IntStorage": torch.int32,
    "ByteStorage": torch.uint8, "BoolStorage": torch.bool,
}  # fmt: skip


class Inert(dict[Any, Any]):
    """Stands for every class and function that a checkpoint names. An OrderedDict keeps its items."""

    def __init__(self, *_arguments: object) -> None:
        pass

    def __call__(self, *_arguments: object) -> "Inert":
        return Inert()

    def __setstate__(self, state: object) -> None:
        self.state = state

    def extend(self, _items: object) -> None:
        pass


@dataclass(frozen=True, slots=True)
class Window:
    key: str
    offset: int
    size: tuple[int, ...]
    stride: tuple[int, ...]


class Reader(pickle.Unpickler):
    def __init__(self, file: IO[bytes], types: dict[str, torch.dtype]) -> None:
        super().__init__(file, encoding="latin1")
        self.types = types

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name in TYPES:
            return TYPES[name]
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *arguments: Window(*arguments[:4])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda window, *_: window
        return type("Inert", (Inert,), {})  # a class of its own, since a pickle may alter it

    def persistent_load(self, pid: Any) -> Any:
        if pid[0] != "storage":
            return Inert
        self.types[pid[2]] = pid[1]
        return pid[2]


def unpickle(path: Path) -> tuple[Any, dict[str, torch.Tensor]]:
    """The checkpoint's object, with Windows for tensors, and its storages by key."""
    types: dict[str, torch.dtype] = {}
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            folder = archive.namelist()[0].split("/")[0]
            data = Reader(archive.open(f"{folder}/data.pkl"), types).load()
            raw = {key: archive.read(f"{folder}/data/{key}") for key in types}
    else:
        with path.open("rb") as file:
            *_, data, keys = (Reader(file, types).load() for _ in range(5))
            raw = {
                key: file.read(int.from_bytes(file.read(8), "little") * types[key].itemsize)
                for key in keys
            }
    return data, {
        key: torch.frombuffer(bytearray(value), dtype=types[key])
        for key, value in raw.items()
        if value
    }


def read_state(path: Path) -> State:
    """The state dict, out of a training checkpoint if need be, without its wrappers' prefixes."""
    if path.suffix == ".safetensors":
        state = load_file(path)
    else:
        try:
            data, storages = unpickle(path)
        except (
            pickle.UnpicklingError,
            EOFError,
            AttributeError,
            TypeError,
            zipfile.BadZipFile,
        ) as error:
            raise ValueError(f"{path} is not a PyTorch checkpoint: {error}") from None
        for key in ("model", "state_dict", "net"):
            data = data[key] if isinstance(data, dict) and isinstance(data.get(key), dict) else data
        if (
            not isinstance(data, dict)
            or not data
            or not all(isinstance(value, Window) for value in data.values())
        ):
            raise ValueError(
                f"{path} holds no state dict; save model.state_dict() rather than the model"
            )
        state = {
            name: storages[w.key].as_strided(w.size, w.stride, w.offset) for name, w in data.items()
        }
    prefix = next(
        p
        for p in ("module.model.", "1.module.", "module.", "_orig_mod.", "")
        if any(name.startswith(p) for name in state)
    )
    return {
        name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)
    }
