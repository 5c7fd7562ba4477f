"""Measures how the time and the bytes written grow with the number of victims."""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file

from built import BUILD

REPOSITORY = "timm/resnet18.tv_in1k"


def save_victims(home: Path, count: int) -> list[str]:
    """ResNet-18s that differ in one weight, so that none can reuse another's scores."""
    state = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    folders = [home / f"victim-{i}" for i in range(count)]
    for folder in folders:
        folder.mkdir()
        shutil.copyfile(hf_hub_download(REPOSITORY, "config.json"), folder / "config.json")
        state["fc.bias"][0] += 0.01
        save_file(state, folder / "model.safetensors")
    return list(map(str, folders))


def measure(*words: object) -> str:
    """A shell's counters include those of the children that it has waited for."""
    script = '"$@" >/dev/null 2>&1 && cat /proc/$$/io'
    began = time.perf_counter()
    counters = subprocess.check_output(["sh", "-c", script, "sh", *map(str, words)], text=True)
    seconds = time.perf_counter() - began
    written = int(re.findall(r"wchar: (\d+)", counters)[0])
    return f"{seconds:.1f} s, {written / 1e6:.0f} MB written"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the NIPS 2017 set")
    parser.add_argument("--limit", type=int, default=50, help="images")
    parser.add_argument("--rap", type=Path, default=BUILD / "rap", help="the command to time")
    a = parser.parse_args()
    settings = {"surrogate": "resnet18", "method": "fgsm", "size": 160, "limit": a.limit}
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        names = save_victims(home, 60)
        attack = (a.rap, "attack", a.data, *(f"--{k}={v}" for k, v in settings.items()), "-o")
        grid = home / "grid.yaml"
        grid.write_text(json.dumps(settings | {"grid": {"seed": [0, 1, 2, 3]}}))
        for count in (6, 60):
            victims = "--victims", ",".join(names[:count])
            sweep = (
                a.rap,
                "sweep",
                grid,
                "--data",
                a.data,
                "-o",
                home / f"sweep-{count}",
                *victims,
            )
            measure(*attack, home / f"eval-{count}.h5")
            for name, words in (
                ("attack", (*attack, home / f"attack-{count}.h5", *victims)),
                ("eval", (a.rap, "eval", home / f"eval-{count}.h5", *victims)),
                ("sweep of 4 cells", sweep),
                ("that sweep again, finished", sweep),
            ):
                print(f"{count} victims, {name}: {measure(*words)}", flush=True)


if __name__ == "__main__":
    main()
