"""Compares methods by success and by the victims' paired margin over the first of them.

  transfer.py nips2017/ out/ mi 'vt --set vt.samples=5' -- --surrogate resnet50 --victims A,B

A row is a method with options of its own, which replace those after --. Finished results in the
output folder are reused. A margin is the mean over the victims, signed so that more is better.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray
from scipy import stats

from built import BUILD


def merged(common: list[str], own: list[str]) -> list[str]:
    """The common options, but for those that the row gives too."""
    kept, skipping = [], False
    for word in common:
        skipping = word in own and word != "--set" if word.startswith("--") else skipping
        kept += [] if skipping else [word]
    return kept + own


def margins(path: Path) -> NDArray[np.float64]:
    with h5py.File(path) as result:
        each = np.mean([victim["margin"][:] for victim in result["victims"].values()], 0)
        return np.asarray(each if "target" in result else -each)


def gain(ours: NDArray[np.float64], baseline: NDArray[np.float64]) -> str:
    differences = ours - baseline[: len(ours)]
    if not differences.any():
        return ""
    half = stats.sem(differences) * stats.t.ppf(0.975, len(differences) - 1)
    return f"{differences.mean():+.2f} ± {half:.2f}".replace("-", "−")  # noqa: RUF001


def timing(options: list[str], gradients: int) -> list[str]:
    """Seconds per image and the share outside the network, from a short run of its own."""
    for name in ("--victims", "--limit"):
        options = merged(options, [name, ""])[:-2]
    if gradients > 1000:
        options = merged(options, ["--iterations", "1"])
    command = [str(BUILD / "rap"), "bench", "--json", *options]
    result = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    seconds = gradients / result["gradients_per_second"]
    return [f"{seconds:.2f}", f"{result.get('percent_outside_network', 0):.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data")
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", nargs="+")
    parser.add_argument("--timed", action="store_true", help="also time each row with rap bench")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    a, common = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    a.folder.mkdir(parents=True, exist_ok=True)

    baseline = None
    for row in a.rows:
        options = merged(common, ["--method", *row.split()])
        path = a.folder / (re.sub(r"[^\w+.=-]+", "_", row.replace("--set ", "")) + ".h5")
        command = [str(BUILD / "rap"), "attack", a.data, "-o", str(path), "--json", *options]
        summary = json.loads(subprocess.check_output(command))
        if baseline is None:
            baseline = margins(path)
            names = [f"{victim['name']}, %" for victim in summary["victims"]]
            heads = ["Method", "Gradients", *names, "Margin gained"]
            heads += ["Seconds per image", "Outside the network, %"] if a.timed else []
            print("| " + " | ".join(heads) + " |\n" + "|---" * len(heads) + "|")
        cost = summary["gradients_per_image"]
        rates = [f"{100 * victim['success_rate']:.0f}" for victim in summary["victims"]]
        cells = [f"`{row}`", f"{cost:,}", *rates, gain(margins(path), baseline)]
        print(
            "| " + " | ".join(cells + (timing(options, cost) if a.timed else [])) + " |", flush=True
        )


if __name__ == "__main__":
    main()
