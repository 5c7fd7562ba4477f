"""The paired difference in victims' margins between two results on the same images.

A success rate over 100 images is only known to ten points; this needs far fewer.
"""

import argparse

import h5py
import numpy as np
from scipy import stats

from librap import Array


def margins(path: str) -> tuple[list[bytes], dict[str, Array]]:
    """Each victim's margins, signed so that more is better for the attacker."""
    with h5py.File(path) as result:
        sign = 1 if "target" in result else -1
        return list(result["id"]), {
            v.attrs["name"]: sign * v["margin"][:] for v in result["victims"].values()
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline")
    parser.add_argument("candidate")
    arguments = parser.parse_args()
    (ids, before), (other_ids, after) = margins(arguments.baseline), margins(arguments.candidate)
    if ids != other_ids:
        parser.error("the results hold different images")
    for name in sorted(before.keys() & after.keys()):
        gain = after[name].astype(np.float64) - before[name]
        radius = stats.t.ppf(0.975, len(gain) - 1) * stats.sem(gain)
        print(f"{name}: {gain.mean():+.2f} ± {radius:.2f} (95% interval, {len(gain)} images)")


if __name__ == "__main__":
    main()
