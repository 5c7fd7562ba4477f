"""Times a whole targeted MTDI+RAP-LS attack in rap and in PyTorch, side by side.

Each runs in a process of its own, and they take turns for several rounds, so that a busy machine
slows both. The last column is the median of the rounds' ratios.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from built import BUILD

# Keeps glibc from returning each large tensor to the kernel, which halves PyTorch's speed on a CPU.
TUNED_ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(64 << 30)}
Result = dict[str, Any]


class Peer:
    def __init__(self, variant: str, arguments: list[str]) -> None:
        command = [sys.executable, str(Path(__file__).with_name("peer.py")), variant, *arguments]
        environment = os.environ | ({} if variant == "eager" else TUNED_ALLOCATOR)
        self.process = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def attack(self) -> Result:
        assert self.process.stdin and self.process.stdout
        print(file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        if not line:
            sys.exit("PyTorch failed")
        result: Result = json.loads(line)
        return result


def fastest_floats() -> str:
    """What PyTorch gets: it has no input gradients in 8 bits, and emulates a bf16 that is missing."""
    options = "bench --json --surrogate random:toy_relu --size 8 --method fgsm --device cpu"
    output = subprocess.check_output([BUILD / "rap", *options.split()], stderr=subprocess.DEVNULL)
    return str(json.loads(output)["precision"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--surrogate", default="resnet50")
    parser.add_argument("--size", default="299")
    parser.add_argument("--device", default="cpu", choices=("cpu", "cuda"))
    parser.add_argument("--precision", default="auto", help="rap's; several take turns")
    parser.add_argument("--iterations", default="4")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peers", default="eager,tuned", help="variants of peer.py")
    parser.add_argument("--batches", default="1,4,16,32", help="that PyTorch may choose from")
    parser.add_argument("--single", action="store_true", help="both attack one image")
    parser.add_argument("--diversity", default="0.7", help="DI's chance; 0 leaves one size to tune")
    parser.add_argument("--scoring", action="store_true", help="images/s as a victim, in fp32")
    a = parser.parse_args()

    shared = [
        "--surrogate",
        a.surrogate,
        "--size",
        a.size,
        "--device",
        a.device,
        "--iterations",
        a.iterations,
    ]
    shared += ["--scoring"] if a.scoring else []
    unit = "images" if a.scoring else "gradients"
    precisions, variants = a.precision.split(","), a.peers.split(",")
    results: dict[str, list[Result]] = {name: [] for name in precisions + variants}
    bench = [str(BUILD / "rap"), "bench", "--json", "--targeted", *shared]
    bench += ["--set", f"di.probability={a.diversity}", *(["--limit", "1"] if a.single else [])]
    shared += ["--diversity", a.diversity, "--batches", "1" if a.single else a.batches]
    floats = (
        "fp32"
        if a.scoring or precisions == ["fp32"]
        else "bf16"
        if a.device == "cuda"
        else fastest_floats()
    )
    peers: dict[str, Peer] = {}
    for _ in range(a.rounds):
        for precision in precisions:
            ours = json.loads(subprocess.check_output([*bench, "--precision", precision]))
            results[precision].append(ours)
        for variant in variants:
            if variant not in peers:
                peers[variant] = Peer(variant, [*shared, "--precision", floats])
            results[variant].append(peers[variant].attack())
    for peer in peers.values():
        peer.process.communicate()

    rates = {name: [r[f"{unit}_per_second"] for r in rounds] for name, rounds in results.items()}
    print(f"{a.surrogate} at {a.size}; {ours['device']}; {ours['libraries']}\n")
    print(
        f"| Program | Images | {unit.title()}/s (median) | Range | Peak host MB | rap is faster by |\n|---|---|---|---|---|---|"
    )
    for name, rounds in results.items():
        first = rounds[0]
        title = (
            f"PyTorch {first['version']}, {name}"
            if name in variants
            else f"rap in {first['precision']}"
        )
        ratios = (
            statistics.median(x / y for x, y in zip(rates[own], rates[name], strict=True))
            for own in precisions
            if name in variants
        )
        print(
            f"| {title} | {first['images']} | {statistics.median(rates[name]):.1f} "
            f"| {min(rates[name]):.1f} to {max(rates[name]):.1f} | {rounds[-1]['peak_host_mb']:.0f} "
            f"| {', '.join(f'{ratio:.2f}x' for ratio in ratios)} |"
        )


if __name__ == "__main__":
    main()
