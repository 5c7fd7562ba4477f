"""Measures what a sweep costs beside its gradients: overhead, memory, and a large grid's upkeep."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from PIL import Image

from built import BUILD


def measure(*words: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of a command."""
    began = time.perf_counter()
    process = subprocess.Popen([BUILD / "rap", *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"rap {words} failed")
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6


def sweep(home: Path, name: str, **settings: Any) -> tuple[object, ...]:
    (home / f"{name}.yaml").write_text(json.dumps(settings, default=str))
    return "sweep", home / f"{name}.yaml", "-o", home / name


def overhead(home: Path, data: Path, limit: int, iterations: int) -> None:
    grid = {"rap.eps": ["4/255", "16/255"], "seed": [0, 1]}
    common = {"surrogate": "resnet50", "limit": limit, "iterations": iterations}
    common["rap.start"] = iterations // 4
    seconds, _ = measure(*sweep(home, "overhead", data=data, grid=grid, **common))
    attacking = 0.0
    for path in (home / "overhead" / "cells").glob("*.h5"):
        with h5py.File(path) as result:
            attacking += result.attrs["seconds"]
    print(f"{seconds:.1f} s, of which {attacking:.1f} s in the loop: {seconds / attacking - 1:.1%}")


def save_noise(folder: Path, count: int) -> Path:
    folder.mkdir()
    generator = np.random.default_rng(0)
    for i in range(count):
        Image.fromarray(generator.integers(0, 256, (32, 32, 3), np.uint8)).save(folder / f"{i}.png")
    rows = "".join(f"{i}.png,{i % 1000}\n" for i in range(count))
    (folder / "labels.csv").write_text("filename,label\n" + rows)
    return folder


def memory(home: Path) -> None:
    models = {"surrogate": "random:resnet18", "victims": "random:resnet18", "method": "fgsm"}
    for count in (5000, 50000):
        data = save_noise(home / f"images-{count}", count)
        _, peak = measure(*sweep(home, f"memory-{count}", data=data, **models))
        print(f"{count} images: {peak:.0f} MB")


def many_cells(home: Path) -> None:
    grid = {
        "rap.eps": [f"{n}/255" for n in range(1, 11)],
        "rap.start": list(range(10)),
        "seed": list(range(10)),
    }
    victims = ["random:toy_relu", "random:toy_smooth", "jpeg+random:toy_relu"]
    settings = {"surrogate": "random:toy_relu", "iterations": 1, "rap.steps": 1, "size": 8}
    data = save_noise(home / "images", 1000)
    command = sweep(home, "many", data=data, victims=victims, grid=grid, **settings)
    for name, words in (
        ("planned, with --dry-run", (*command, "--dry-run")),
        ("run", command),
        ("resumed", command),
        ("reported as HTML", ("report", home / "many", "--format", "html")),
    ):
        print(f"1,000 cells {name}: {measure(*words)[0]:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the NIPS 2017 set")
    parser.add_argument("--limit", type=int, default=4, help="images, for the overhead")
    parser.add_argument("--iterations", type=int, default=12)
    a = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        overhead(Path(home), a.data, a.limit, a.iterations)
        memory(Path(home))
        many_cells(Path(home))


if __name__ == "__main__":
    main()
