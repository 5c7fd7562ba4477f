"""What holds for every method that `rap methods` lists, and for seeded combinations of them."""

import json
import random
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import toys
from built import BUILD
from command import STANDIN, needs_cuda_build, rap, refusal
from rap import Error
from statement import stages_of
from toys import attack_on
from trajectories import settings_for
from zoo import wrap

METHODS = re.findall(r"^([\w-]+): .*\n  \w", rap("methods"), re.MULTILINE)
# Of each group, a combination has at most one.
RIVALS = [
    ("vt", "emi", "pgn", "mef", "ops", "cwa"),
    ("fia", "rpa", "naa", "safer", "bfa", "cfm", "everywhere"),
    ("linbp", "bpa"),
    ("rap", "rap-ls", "rap-fast"),
    ("mean-loss", "mean-logit"),
]


def combination(seed):
    draw = random.Random(seed)
    free = set(METHODS) - {"fgsm", "ttp", "ftm"} - {name for group in RIVALS for name in group}
    names = [draw.choice(group) for group in RIVALS if draw.random() < 0.4]
    return "+".join(names + draw.sample(sorted(free), draw.randrange(1, 4)))


CASES = METHODS + [combination(seed) for seed in range(16)]


def small(method):
    stages = stages_of(method)
    settings = settings_for(method) | {"method": method}
    settings |= {"iterations": 2} if "iterations" in settings else {}
    settings |= {"cfm.group": 2, "cfm.chance": 0.4} if "cfm" in stages else {}
    settings |= {"admix.partners": 2} if "admix" in stages else {}
    settings |= {"si.scales": 2} if "si" in stages else {}
    return settings | ({"ttp.generator": "random:ttp", "target": 3} if method == "ttp" else {})


def test_the_list_is_whole():
    assert len(METHODS) >= 35
    assert {name for group in RIVALS for name in group} <= set(METHODS)


@pytest.mark.parametrize("method", CASES)
def test_budget_repeatability_and_independence_of_the_batch(method):
    draw = random.Random(method)
    eps = draw.choice([0, 1 / 255, 0.03, 16 / 255, 0.0627, 0.9])
    settings = small(method) | {"targeted": draw.random() < 0.5, "eps": eps, "device": "cpu"}
    settings |= {} if method == "fgsm" else {"step": draw.choice([2 / 255, 0.0063, 0.4])}
    least = 8 if method == "ttp" else 1
    data = toys.images(5, draw.randrange(least, 45), draw.randrange(least, 45))
    models = [toys.toy("toy_relu", seed).rap for seed in range(draw.randrange(1, 3))]
    attack = attack_on(models, data, settings)
    result = attack(data)
    moved = np.abs(result.astype(int) - data.pixels).max()
    assert moved <= 255 * eps + 1e-9
    assert (moved > 0) == (eps > 0)
    assert np.array_equal(attack(data), result)
    order = [2, 3, 0, 1] if "cfm.group" in settings else [4, 1, 2]
    again = attack_on(models, data, settings | {"batch": 1})(toys.subset(data, order))
    assert np.array_equal(again, result[order])


@pytest.fixture(scope="module")
def plans(tmp_path_factory):
    return tmp_path_factory.mktemp("plans")


@needs_cuda_build
@pytest.mark.parametrize("method", CASES)
def test_the_cuda_back_end_matches_the_reference(method, plans, monkeypatch):
    """Its micro-batch is 4 images here, so groups and the last batch are both short."""
    monkeypatch.setenv("RAP_CUDA_MODULE", str(STANDIN))
    monkeypatch.setenv("XDG_CACHE_HOME", str(plans))
    monkeypatch.setenv("STANDIN_SMS", "0")
    data = toys.images(3, 8, 8) if method == "ttp" else toys.images(3, 14, 12)
    models = [toys.toy("toy_relu" if "bp" in method else "toy_smooth").rap]
    settings = small(method) | {"precision": "fp32"}
    ours, theirs = (
        attack_on(models, data, settings | {"device": device})(data)
        for device in ("cuda", "reference")
    )
    assert (ours != data.pixels).mean() > 0.2
    assert (ours == theirs).mean() > 0.97


@pytest.mark.parametrize(
    ("surrogate", "method", "options", "reason"),
    [
        ("vgg11", "sgm", (), "needs the skip connections"),
        ("densenet121", "linbp", (), "ResNets and VGGs"),
        ("inception_v3", "mi+bpa", (), "ResNets and VGGs"),
        ("densenet121", "ghost", (), "set ghost.keep"),
        ("vgg11", "ila", (), "set ila.layer to one of its own, from conv1_1 to conv5_2"),
        ("resnet18", "vt+emi", (), "both choose the points"),
        ("resnet18", "linbp+bpa", (), "same ReLUs"),
        ("resnet18", "fia+naa", (), "both replace the loss"),
        ("resnet18", "fia+cfm", (), "mixes the features"),
        ("resnet18", "linbp+ftm", (), "two gradients"),
        ("resnet18", "mean-loss+mean-logit", (), "how an ensemble"),
        ("resnet18", "ttp+mi", (), "takes no gradient"),
        ("resnet18", "ttp", (), "--target CLASS"),
        ("resnet18", "fia", ("--loss", "ce"), "objective of its own"),
        ("resnet18", "fia+di", ("--set", "di.preset=rap"), "must resize back"),
        ("resnet18", "cfm", ("--set", "di.preset=rap"), "must resize back"),
        (
            "resnet18",
            "ops+admix",
            ("--set", "admix.partners=1000", "--set", "ops.copies=1000"),
            "10 million",
        ),
    ],
)
def test_what_is_not_defined_is_refused_with_the_reason(surrogate, method, options, reason):
    command = ("bench", "--surrogate", f"random:{surrogate}", "--size", 80, "--method", method)
    assert reason in refusal(*command, *options)


def test_a_surrogate_that_overflows_stops_every_method():
    model = toys.toy().torch
    model.network.stem[0].weight.mul_(1e38)
    broken, data = wrap("toy_smooth", model, toys.CLASSES), toys.images(3, 12, 12)
    for method in set(METHODS) - {"ttp"}:
        with pytest.raises(Error, match="not finite"):
            attack_on([broken], data, small(method))(data)


def test_the_guides_method_is_short_and_compiles(tmp_path):
    root = Path(__file__).parents[2]
    source = re.search(
        r"```c\n(.*?)```", (root / "docs/adding-a-method.md").read_text(), re.DOTALL
    )[1]
    assert source.count("\n") < 60
    (tmp_path / "noisy.c").write_text(source)
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    model = next(c for c in commands if c["file"].endswith("methods/ssa.c"))["command"].split()
    subprocess.run([*model[: model.index("-o")], "-c", "noisy.c"], cwd=tmp_path, check=True)


def test_the_docs_name_every_method():
    text = "".join(
        (Path(__file__).parents[2] / "docs" / name).read_text()
        for name in ("methods.md", "catalogue.md")
    )
    assert not [method for method in METHODS if f"`{method}`" not in text]
