"""Times one MTDI+RAP-LS attack through the command and through Python, and compares the bytes.

They take turns. Each time includes loading the weights and compiling, but not Python's own start.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import rap
from built import BUILD


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--surrogate", default="resnet50")
    parser.add_argument("--size", type=int, default=299)
    parser.add_argument("--limit", type=int, default=2)
    parser.add_argument("--iterations", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=9)
    a = parser.parse_args()
    settings = {"iterations": a.iterations, "rap.start": a.iterations // 4, "targeted": True}
    unchecked = settings | {"label-check": False}  # a compiled attack makes no such check

    def command() -> rap.Result:
        output = Path(folder.name) / f"{time.time_ns()}.h5"
        chosen = unchecked | {"surrogate": a.surrogate, "size": a.size, "limit": a.limit}
        options = [f"--set={key}={value}" for key, value in chosen.items()]
        words = [str(BUILD / "rap"), "attack", a.data, "-o", str(output), *options]
        subprocess.run(words, check=True, capture_output=True)
        return rap.Result(output)

    folder = tempfile.TemporaryDirectory()
    first = command()
    given = first.clean, first.labels, first.targets
    ways: dict[str, Callable[[], object]] = {
        "the command": lambda: command().adversarial,
        "rap.attack": lambda: (
            rap.attack(*given, ids=first.ids, surrogate=a.surrogate, settings=unchecked).adversarial
        ),
        "rap.Attack": lambda: rap.Attack(a.surrogate, settings=settings)(*given, ids=first.ids),
    }
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    for _ in range(a.rounds):
        for name, way in ways.items():
            began = time.perf_counter()
            adversarial = way()
            seconds[name].append(time.perf_counter() - began)
            if not np.array_equal(np.asarray(adversarial), first.adversarial):
                sys.exit(f"{name} gave other bytes")
    print("| Interface | Seconds (median) | Range | Over the command's |\n|---|---|---|---|")
    for name, times in seconds.items():
        ratios = [own / base for own, base in zip(times, seconds["the command"], strict=True)]
        spread = f"{min(times):.2f} to {max(times):.2f}"
        print(
            f"| {name} | {statistics.median(times):.2f} | {spread} | {statistics.median(ratios):.3f} |"
        )
    return 0


if __name__ == "__main__":
    sys.exit(main())
