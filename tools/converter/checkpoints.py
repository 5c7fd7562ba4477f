"""Reads the tensors of a PyTorch checkpoint, old or new, without running any code from it.

PyTorch's own safe loader refuses the old format, which the published robust models use, and any
object beside the tensors.
"""

import pickle
import re
import zipfile
from collections.abc import Collection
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
AVERAGED = ("state_dict_ema", "model_ema")
USUAL = ("state_dict", "model", "model_state_dict", "net")
# AveragedModel's counter, and a normalising layer, which --mean and --std stand for.
HARMLESS = re.compile(r"(^|\.)(n_averaged|(new_)?(mean|std))$")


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


def state_dicts(data: Any, path: str = "", depth: int = 3) -> dict[str, dict[str, Window]]:
    """Every mapping from names to tensors in a checkpoint, by the keys that lead to it."""
    if not isinstance(data, dict) or not data or depth < 0:
        return {}
    if all(isinstance(name, str) and isinstance(value, Window) for name, value in data.items()):
        return {path: data}
    found: dict[str, dict[str, Window]] = {}
    for key, value in data.items():
        if isinstance(key, str) and "optim" not in key:
            found |= state_dicts(value, f"{path}/{key}" if path else key, depth - 1)
    return found


def same_tensors(first: State, second: State) -> bool:
    return len(first) == len(second) and all(map(torch.equal, first.values(), second.values()))


def choose_key(data: Any, states: dict[str, State]) -> str:
    """The averaged weights if there are any, as in timm, and otherwise the only network."""
    keys = list(states)
    averaged = [key for key in AVERAGED if data.get(key) is not None]
    if averaged:
        keys = [key for key in keys if key.split("/")[0] == averaged[0]]
    elif usual := [key for key in keys if key.split("/")[0] in USUAL]:
        # A loss function's few tensors are no rival to the network, but a teacher's are.
        keys = [key for key in keys if key in usual or 2 * len(states[key]) > len(states[usual[0]])]
    if keys and all(same_tensors(states[keys[0]], states[key]) for key in keys):
        return keys[0]
    raise ValueError(f"it is not clear which weights are meant; give --key with one of {[*states]}")


def read_checkpoint(path: Path, key: str | None = None) -> tuple[State, str]:
    """The state dict, and its key if it comes out of a training checkpoint."""
    if path.suffix == ".safetensors":
        return load_file(path), ""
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
    states = {
        place: {
            name: storages[w.key].as_strided(w.size, w.stride, w.offset)
            for name, w in windows.items()
        }
        for place, windows in state_dicts(data).items()
    }
    if not states:
        raise ValueError(
            f"{path} holds no state dict; save model.state_dict() rather than the model"
        )
    key = choose_key(data, states) if key is None else key
    if key not in states:
        raise ValueError(f"{path} has no state dict under '{key}', only under {[*states]}")
    return states[key], key


def under(state: State, prefix: str) -> State:
    return {
        name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)
    }


def read_published(path: Path) -> State:
    """The state dict of a published file, without the wrappers that its authors used."""
    state, _ = read_checkpoint(path)
    wrappers = ("module.model.", "1.module.", "module.", "_orig_mod.", "")
    return next(part for prefix in wrappers if (part := under(state, prefix)))


def unwrap(state: State, names: Collection[str], prefix: str | None = None) -> State:
    """The tensors of the network whose parameters have these names, out of those of a wrapper such
    as DataParallel or a LightningModule."""
    if prefix is not None:
        return under(state, f"{prefix.rstrip('.')}." if prefix else "")
    first = next(iter(names))
    starts = [name.removesuffix(first) for name in state if f".{name}".endswith(f".{first}")]
    prefixes = [start for start in starts if all(start + name in state for name in names)]
    if not prefixes:  # load_state_dict() will name what is missing
        return under(state, min(starts, key=len, default=""))
    copies = [{name: state[start + name] for name in names} for start in prefixes]
    if not all(same_tensors(copies[0], copy) for copy in copies):
        raise ValueError(f"it holds several such networks; give --prefix with one of {prefixes}")
    for name in state:
        if not name.startswith(tuple(prefixes)) and not HARMLESS.search(name):
            raise ValueError(
                f"'{name}' lies outside the network; if the logits do not depend on it, give --prefix {prefixes[0]}"
            )
    return under(state, min(prefixes, key=len))
