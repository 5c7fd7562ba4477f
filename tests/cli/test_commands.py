import re
import subprocess

import pytest
import timm
import torch
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

from built import BUILD
from command import rap, refusal, run, summary
from zoo import photographs


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--eps", "16"), "write 16/255"),
        (("--eps", "1"), "write 1/255"),
        (("--eps", "nan"), "must be a number"),
        (("--eps", "1/0"), "must be a number"),
        (("--eps=-1/255",), "from 0 to 1"),
        (("--epsilon", "8/255"), "did you mean 'eps'"),
        (("--seed", "1.5"), "whole number"),
        (("--size", "100000"), "from 1 to 4096"),
        (("--limit",), "--limit needs a value"),
        (("--targeted=false",), "takes no value"),
        (("--seed", "1", "--seed", "2"), "given twice"),
        (("--loss", "mse"), "auto, ce or logit"),
        (("--device", "gpu"), "auto, cpu, cuda"),
        (("--clean", "x"), "does not take --clean"),
        (("--set", "rap.stepz=2"), "did you mean 'rap.steps'"),
        (("--set", "rap.steps"), "KEY=VALUE"),
        (("--rap.steps", "2"), "--set rap.steps=VALUE"),
        (("--set", "ti.size=4"), "must be odd"),
        (("--set", "si.scales=2"), "does not use it"),
        (("--target", "10"), "a class from 0 to 9"),
        (("--victims", "resnet5"), "did you mean 'resnet50'"),
        (("--victims", "jpg:75+resnet18"), "did you mean 'jpeg'"),
        (("--victims", "resnet18,"), "empty name"),
        (("--victims", "random:toy_relu"), "has 1000 classes"),
        (("--labels", "absent.csv"), "absent.csv: No such file"),
    ],
    ids=str,
)
def test_a_bad_option_gets_one_line(scene, options, cause):
    assert cause in refusal(*scene.attack(*options))
    assert not scene.output.exists()
    assert not scene.parts.exists()


def test_bad_commands_get_one_line(scene):
    assert "did you mean 'attack'" in refusal("atack")
    assert "-o is missing" in refusal("attack", scene.data)
    assert "--surrogate" in refusal("attack", scene.data, "-o", scene.output)
    assert "did you mean 'mtdi'" in refusal(*scene.attack(method="mtdii+rap"))
    assert "unknown method ''" in refusal(*scene.attack(method="mi+"))
    assert "fgsm is one step" in refusal(*scene.attack(method="fgsm"))
    assert "nowhere: No such file" in refusal(*scene.attack(data="nowhere"))
    assert "nowhere/run.h5: No such file" in refusal(*scene.attack(output="nowhere/run.h5"))
    assert "is a folder" in refusal(*scene.attack(output=scene.data))
    assert "--target CLASS" in refusal(*scene.attack("--targeted", data=scene.data / "images"))
    assert "absent.h5: No such file" in refusal("eval", "absent.h5")
    assert "for folders" in refusal("eval", "absent.h5", "--limit", 2)


def test_a_late_start_that_never_comes_is_pointed_out(scene):
    assert "RAP never starts" in run(*scene.attack("--set", "rap.start=3", method="rap-ls")).stderr
    fast = scene.attack("--set", "rap.start=2", method="rap-fast", output=scene.folder / "fast.h5")
    assert "note" not in run(*fast).stderr


def test_the_table_shows_the_json_figures(scene):
    command = scene.attack("--victims", scene.victim_folder, "--per-image")
    table, (victim,) = rap(*command), summary(*command)["victims"]
    row = next(line for line in table.splitlines() if line.startswith(victim["name"])).split()
    assert float(row[2]) == pytest.approx(100 * victim["success_rate"], abs=0.051)
    assert float(row[-1]) == pytest.approx(victim["mean_margin"], abs=0.0051)
    assert table.count("image-") == 12


def test_every_command_has_help_and_every_listed_method_runs(scene):
    commands = re.findall(r"(?m)^  (\w+) ", rap("--help"))
    assert {"attack", "eval", "export", "models", "methods", "bench", "selftest"} <= set(commands)
    for command in commands:
        assert f"usage: rap {command}" in rap(command, "-h")
    assert "timm/resnet50.tv_in1k" in rap("models")
    methods = re.findall(r"(?m)^([\w-]+): ", rap("methods"))
    assert len(methods) >= 12
    bench = (
        "bench",
        "--surrogate",
        "random:toy_relu",
        "--size",
        70,
        "--limit",
        1,
        "--iterations",
        1,
    )
    for method in set(methods) - {"ttp"}:
        assert summary(*bench, "--method", method)["gradients"] > 0
    assert "needs --target" in refusal(*bench[:-2], "--method", "ttp")


def test_bench_keeps_the_protocols_share_of_inner_gradients():
    result = summary("bench", "--surrogate", "random:toy_relu", "--size", 8, "--limit", 3)
    assert result["gradients"] == 3 * 8 * 2800 / 400


def test_the_roofline_counts_pytorchs_multiplications_and_at_least_each_activation():
    network, written = timm.create_model("resnet50").eval(), []
    for module in network.modules():
        if isinstance(module, torch.nn.Conv2d) and module.out_channels >= 4 * module.in_channels:
            module.register_forward_hook(lambda _module, _inputs, y: written.append(2 * y.numel()))
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, 224, 224))
    result = summary("bench", "--roofline", "--size", 224, "--method", "i")
    assert result["gflop"] == pytest.approx(2 * counter.get_total_flops() / 1e9, rel=0.04)
    assert 4 * sum(written) < 1e6 * result["mb"] < 12 * sum(written)


def test_bench_times_scoring_too():
    assert (
        summary("bench", "--scoring", "--surrogate", "random:toy_relu", "--size", 8)[
            "images_per_second"
        ]
        > 0
    )


def test_the_example_program_fools_its_surrogate(tmp_path):
    Image.fromarray(photographs(1, 200, 300)[0]).save(tmp_path / "cat.png")
    output = subprocess.check_output(
        [BUILD / "rap-example", tmp_path / "cat.png", "285", "779", tmp_path / "out.png"], text=True
    )
    assert "resnet18 sees class 779" in output
    assert Image.open(tmp_path / "out.png").size == (128, 128)
