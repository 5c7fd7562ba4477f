"""Running the examples of the README and the docs as they stand, on small images and networks."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

from safetensors.torch import save_file

import toys
from command import rap

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# tests/install runs these pages' examples.
INSTALLING = ("installing.md", "library.md", "building.md")


def blocks(page):
    """Each example's language and text."""
    return re.findall(r"(?ms)^```(\w*)\n(.*?)^```", (ROOT / page).read_text())


def commands(text):
    return text.replace("\\\n", " ").strip().splitlines()


def shell(line, folder, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", line],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, f"{line}\n{done.stdout[-2000:]}{done.stderr[-4000:]}"
    return done.stdout


def words_of(line):
    return shlex.split(line, comments=True)


def fill_caches(home):
    """Puts a toy network under each name of the catalogue. Returns the variables that lead there."""
    rows = [line.split()[:2] for line in rap("models").split("\n\n")[0].splitlines()[1:]]
    for seed, (name, source) in enumerate(rows):
        if ".tv" in source or ".tf" in source or ".augreg" in source:
            repository = home / "hub" / f"models--{source.replace('/', '--')}"
            (repository / "refs").mkdir(parents=True, exist_ok=True)
            (repository / "refs" / "main").write_text("0" * 40)
            folder = repository / "snapshots" / ("0" * 40)
        else:
            folder = home / "cache" / "rap" / "models" / name
        network = toys.Toy(False, 1000)
        toys.randomise(network, seed)
        toys.save_model(folder, "toy_relu", toys.Normalised(network, toys.MEAN, toys.STD), 1000)
    purifier = home / "cache" / "rap" / "models" / "nrp"
    save_file(toys.purifier_state(dense=False), purifier / "model.safetensors")
    config = json.loads((purifier / "config.json").read_text()) | {"architecture": "nrp_resg"}
    (purifier / "config.json").write_text(json.dumps(config))
    return {"HF_HUB_CACHE": home / "hub", "HF_HUB_OFFLINE": 1, "XDG_CACHE_HOME": home / "cache"}
