"""Gradients per second on the CPU, alone and beside busy processes, for each way of waiting.

  python tools/bench/contention.py [--busy 1] [--repeats 3] [--seconds 2]

Run it on an idle machine. "default" should keep up with "spinning" when it is alone, and with
"passive" and "1 thread" beside a busy process. The figures are medians of interleaved runs.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from built import BUILD

WAYS = {
    "default": {},
    "spinning": {"GOMP_SPINCOUNT": "300000"},  # libgomp's own default
    "passive": {"OMP_WAIT_POLICY": "passive"},
    "1 thread": {"OMP_NUM_THREADS": "1"},
}
JOBS = (("resnet18", 64, 1), ("resnet50", 224, 1), ("resnet18", 64, 16), ("resnet50", 224, 4))


@contextmanager
def busy_processes(count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def environment(way: str) -> dict[str, str]:
    others = {
        name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "GOMP_"))
    }
    return others | WAYS[way]


def rate(job: tuple[str, int, int], iterations: int, way: str) -> float:
    model, size, images = job
    command = [str(BUILD / "rap"), "bench", "--json", "--device=cpu", "--method=mi"]
    command += [f"--surrogate=random:{model}", f"--size={size}", f"--limit={images}"]
    command += [f"--iterations={iterations}"]
    done = subprocess.run(command, env=environment(way), capture_output=True, check=True)
    return float(json.loads(done.stdout)["gradients_per_second"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--busy", type=int, default=1, help="processes beside the attack")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="of a run on one thread")
    a = parser.parse_args()
    print(f"{'model, size, images':22} busy", *(f"{way:>9}" for way in WAYS))
    for job in JOBS:
        iterations = max(2, round(a.seconds * rate(job, 2, "1 thread") / job[2]))
        for busy in sorted({0, a.busy}):
            with busy_processes(busy):
                runs = [[rate(job, iterations, way) for way in WAYS] for _ in range(a.repeats)]
            medians = (f"{statistics.median(column):9.1f}" for column in zip(*runs, strict=True))
            print(f"{', '.join(map(str, job)):22} {busy:4}", *medians, flush=True)


if __name__ == "__main__":
    main()
