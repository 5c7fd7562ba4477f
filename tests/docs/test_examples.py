"""Each page's examples run in order and as they stand, in a folder with the files that they name.
There are three small images, and every model of the catalogue is a toy network."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import torchvision
import yaml
from PIL import Image

import convert
import sweeps
import toys
from built import BUILD
from command import rap
from pages import INSTALLING, PAGES, ROOT, blocks, commands, fill_caches, shell, words_of
from published import Generator
from zoo import Normalised, write_onnx

# tools/test runs this, and tests/cuda/test_gpu_check.py runs the other two.
ELSEWHERE = ("tools/test", "tools/pack", "tools/gpu-check")
# What a Python needs to load a sanitized library. Read before conftest.py takes it from commands.
RUNTIME = {name: os.environ.get(name, "") for name in ("LD_PRELOAD", "ASAN_OPTIONS")}
# A pattern in a command, and what makes it smaller.
SMALLER = {
    r"compare.py.*": r"\g<0> --surrogate random:resnet18 --size 16 --rounds 1 --peers tuned --single",
    r"interfaces.py.*": r"\g<0> --rounds 1",
    r"^rap flatness": r"\g<0> --directions 1 --points 3",
    r"--size \d+(?=.*--(iterations|victims))": "--size 16",
    r"--iterations 100 (.*)rap.start=25": r"--iterations 4 \1rap.start=2",
    r"^rap (attack|sweep)(?!.*(--iterations|ttp))": r"\g<0> --iterations 4",
    r"^(rap sweep|rap attack.*rap-ls)(?!.*rap.start)": r"\g<0> --set rap.start=2",
    r"^tools/demo": f"XDG_CACHE_HOME='{os.environ.get('XDG_CACHE_HOME', '')}' {ROOT}/tools/demo demo",
}


def save_results(folder):
    brief = ("--surrogate", "resnet50", "--victims", "densenet121", "--iterations", 2)
    for name, method in (("run", "i"), ("mi", "mi"), ("rap", "mi+rap")):
        rap("attack", "nips2017", "-o", f"{name}.h5", "--method", method, *brief, cwd=folder)
    grid = {"rap.eps": ["4/255", "8/255"], "rap.steps": [1, 2]}
    file = sweeps.write(folder / "brief.yaml", data="nips2017", method="rap", grid=grid)
    rap("sweep", file, "-o", "grid", *brief, cwd=folder)


def save_others_output(folder, data):
    (folder / "their-images").mkdir()
    for name, pixels in zip(data.ids, data.pixels, strict=True):
        Image.fromarray(pixels).save(folder / "their-images" / f"{name}.png")
    floats = data.pixels.transpose(0, 3, 1, 2).astype(np.float32)
    np.save(folder / "iter_400.npy", floats / 255)
    for i, image in enumerate(floats):
        np.save(folder / f"batch_{i}.npy", image[None])
    (folder / "responses").mkdir()
    (_, response), *_ = (b for b in blocks("docs/other-tools.md") if b[0] == "json")
    for name in data.ids:
        (folder / "responses" / f"{name}.json").write_text(response)
    (folder / "words.csv").write_text("".join(f"{i},dog\n" for i in range(10)))


def save_checkpoints(folder):
    torch.save(timm.create_model("resnet18", num_classes=10).state_dict(), folder / "mine.pt")
    torch.save(torchvision.models.resnet50().state_dict(), folder / "resnet50_linf_eps4.0.ckpt")
    torch.save(Generator().state_dict(), folder / "netG_resnet50_IN_19_24.pth")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in fill_caches(home).items():
            patch.setenv(name, str(value))
        files, data = home / "files", toys.images(3, 16, 16)
        toys.save_dataset(files / "nips2017", data)
        for name in ("data", "second-half"):
            (files / name).symlink_to("nips2017")
        for name, path in (
            ("build", BUILD),
            ("experiments", ROOT / "experiments"),
            ("tools", ROOT / "tools"),
        ):
            (files / name).symlink_to(path)
        for name, pixels in zip(("chelsea", "coffee"), data.pixels, strict=False):
            Image.fromarray(pixels).save(files / f"{name}.png")
        save_results(files)
        save_others_output(files, data)
        write_onnx(Normalised(toys.Toy(False, 1000), toys.MEAN, toys.STD), 16, files / "mine.onnx")
        (home / "checkpoints").mkdir()
        save_checkpoints(home / "checkpoints")
        yield home


def run_converter(words, home, monkeypatch):
    """In this process, which has imported PyTorch, and with a toy for what it would download."""
    toy = toys.Toy(False, 1000)
    toy.pretrained_cfg = {"mean": toys.MEAN, "std": toys.STD, "input_size": [3, 16, 16]}
    checkpoint = home / "checkpoints" / words[1]
    with monkeypatch.context() as patch:
        if not checkpoint.exists():
            patch.setattr(timm, "create_model", lambda *_, **__: toy)
            patch.setattr(torchvision.models, "get_model", lambda *_, **__: toy)
        patch.setenv("XDG_CACHE_HOME", "converted")
        patch.setattr(
            sys,
            "argv",
            ["convert", str(checkpoint) if checkpoint.exists() else words[1], *words[2:]],
        )
        assert convert.main() == 0
    for generator in Path("converted").glob("rap/models/ttp_*"):
        shutil.copytree(generator, home / "cache/rap/models" / generator.name, dirs_exist_ok=True)


def run_command(line, home, monkeypatch, request):
    words = words_of(line)
    if words[0] in ELSEWHERE or "--device cuda" in line:
        return
    if words[0] == "tools/convert":
        return run_converter(words, home, monkeypatch)
    if "-o" in words and words[1] in ("attack", "sweep") and "--dry-run" not in words:
        shell(f"rm -rf {words[words.index('-o') + 1]}", ".")  # a prepared one has other settings
    variables = RUNTIME if "interfaces.py" in line else {}
    if words[1:2] == ["fetch"]:
        variables = request.getfixturevalue("mirror")
        shutil.rmtree("nips2017")
    for pattern, smaller in SMALLER.items():
        line = re.sub(pattern, smaller, line)
    shell(line, ".", PATH=f"{BUILD}:{os.environ['PATH']}", **variables)


@pytest.mark.filterwarnings("ignore::rap.Notice")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p) and p.name not in INSTALLING], ids=lambda p: p.name
)
def test_the_examples_run(page, home, tmp_path, monkeypatch, request):
    monkeypatch.chdir(shutil.copytree(home / "files", tmp_path / "page", symlinks=True))
    names = {}
    for language, text in blocks(page):
        if language == "sh":
            for line in commands(text):
                run_command(line, home, monkeypatch, request)
        elif language == "python":
            for made in re.findall(r'(?:output|path)="(.*?)"', text):
                Path(made).unlink(missing_ok=True)
            exec(text, names)
        elif language == "yaml":
            assert yaml.safe_load(text)
            Path("grid.yaml").write_text(text)
        elif language == "json":
            assert json.loads(text)
        else:
            assert (language, page.name) == ("c", "adding-a-method.md")  # in test_registry.py


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            headings = (
                re.findall(r"(?m)^#+ (.*)", file.read_text()) if anchor and file.exists() else []
            )
            anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
            if not file.exists() or (anchor and anchor not in anchors):
                broken.append((page.name, target, anchor))
    assert not broken
