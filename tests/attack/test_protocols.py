"""Each method's defaults, TransferAttack's protocol, TTP and the ten targets."""

import re
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional

import convert
import toys
from command import config_of, rap, read, refusal, summary
from published import Generator
from zoo import randomise


def test_each_methods_cost_by_default():
    costs = dict(re.findall(r"^([\w-]+): .*\n.* per image: (\d+)", rap("methods"), re.MULTILINE))
    expected = {"vt": 210, "emi": 110, "pgn": 400, "mef": 400, "ssa": 200, "sia": 200, "bsr": 200}
    expected |= {"decowa": 400, "ops": 9010, "linbp": 300, "cfm": 299, "everywhere": 1495}
    expected |= {"ila": 20, "fia": 40, "rpa": 70, "naa": 40, "safer": 40, "bfa": 70, "cwa": 20}
    assert {name: int(costs[name]) for name in expected} == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("--method", "bsr+rap-ls", "--set", "bsr.copies=1"), {"iterations": 400, "step": 2 / 255}),
        (
            ("--method", "ila+linbp"),
            {"iterations": 300, "ila.iterations": 100, "method": "linbp+ila"},
        ),
        (
            ("--method", "sgm", "--iterations", 3),
            {"iterations": 3, "step": 16 / 255 / 3, "sgm.gamma": None},
        ),
        (
            ("--method", "di+ti", "--protocol", "transferattack"),
            {
                "method": "mi+ti+di",
                "iterations": 10,
                "ti.size": 15,
                "di.canvas": 1.1,
                "di.probability": 0.5,
            },
        ),
        (
            ("--method", "i", "--protocol", "transferattack", "--targeted"),
            {"method": "i", "iterations": 300, "loss": "ce"},
        ),
        (
            ("--method", "cfm", "--protocol", "transferattack", "--targeted"),
            {"ti.size": 5, "di.preset": "rdi", "loss": "logit"},
        ),
    ],
    ids=str,
)
def test_defaults_follow_the_method_and_the_protocol(scene, options, expected):
    command = ("attack", scene.data, "-o", scene.output, "--surrogate", scene.surrogate_folder)
    rap(*command, "--limit", 1, "--size", 4, "--device", "reference", *options)
    settings = config_of(scene.output)["settings"]
    assert {key: settings[key] for key in expected} == expected


def test_the_librarys_size_weights_and_victims(scene, tmp_path):
    library = ("--protocol", "transferattack")
    rap(*scene.attack(*library, "--limit", 1, method="mi"))
    assert read(scene.output, "adversarial").shape == (1, 224, 224, 3)
    offline = {"HF_HUB_OFFLINE": 1, "HF_HUB_CACHE": tmp_path / "empty"}
    assert "resnet50.tv2_in1k" in refusal("bench", *library, "--surrogate", "resnet50", env=offline)
    assert "resnet50.tv2_in1k" in refusal("eval", scene.output, *library, env=offline)
    assert "augreg2" in refusal(
        "eval", scene.output, *library, "--victims", "jpeg:75+vit_base_patch16_224", env=offline
    )
    assert "tools/convert timm/pit_b_224.in1k" in refusal(
        "eval", scene.output, "--victims", "pit_b_224", env={"XDG_CACHE_HOME": tmp_path}
    )


def test_groups_stay_whole_across_batches_and_shards(scene):
    options = ("--set", "cfm.group=5", "--set", "cfm.chance=0.5")
    rap(*scene.attack(*options, method="cfm"))
    rap(*scene.attack(*options, "--batch", 3, method="cfm", output=scene.folder / "small.h5"))
    grid = scene.folder / "grid.yaml"
    grid.write_text(f"surrogate: {scene.surrogate_folder}\nmethod: cfm\niterations: 3\n")
    for shard in range(3):
        rap(
            "sweep",
            grid,
            "-o",
            scene.folder / "out",
            "--data",
            scene.data,
            *options,
            "--shard",
            f"{shard}/3",
        )
    for path in (scene.folder / "small.h5", *(scene.folder / "out/cells").glob("*.h5")):
        assert np.array_equal(read(path, "adversarial"), read(scene.output, "adversarial"))
    assert len(list((scene.folder / "out/cells").glob("*.h5"))) == 1


def test_a_report_calls_safer_reconstructed(scene):
    rap(*scene.attack("--victims", scene.victim_folder, "--set", "safer.probes=1", method="safer"))
    assert "safer (reconstructed)" in rap("report", scene.output)


def test_ttp_from_a_file_with_the_published_name(scene, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    command = ("attack", scene.data, "-o", scene.output, "--surrogate", scene.surrogate_folder)
    command += (
        "--method",
        "ttp",
        "--target",
        7,
        "--limit",
        2,
        "--protocol",
        "ten-targets",
        "--size",
        35,
    )
    command += ("--set", "ttp.generator=ttp_resnet50_{target}", "--eps", "100/255")
    assert "tools/convert netG_resnet50_IN_19_7.pth" in refusal(*command)

    generator = Generator().eval().requires_grad_(False)
    randomise(generator, gain=0.5)
    torch.save(generator.state_dict(), tmp_path / "netG_resnet50_IN_19_7.pth")
    monkeypatch.setattr(sys, "argv", ["convert", str(tmp_path / "netG_resnet50_IN_19_7.pth")])
    assert convert.main() == 0
    assert summary(*command)["gradients_per_image"] == 1
    assert len(config_of(scene.output)["generator_sha256"]) == 64

    larger = [
        Image.fromarray(p).resize((40, 40), Image.Resampling.BILINEAR)
        for p in scene.images.pixels[:2]
    ]
    clean = np.stack([np.asarray(picture)[2:37, 2:37] for picture in larger])
    assert np.array_equal(read(scene.output, "clean"), clean)
    taps = torch.tensor([-0.5, 0, -0.5]).softmax(0)
    image = functional.conv2d(
        generator(toys.as_input(clean)),
        torch.outer(taps, taps).expand(3, 1, 3, 3),
        padding=1,
        groups=3,
    )
    expected = np.rint(255 * image.permute(0, 2, 3, 1).numpy()).clip(clean - 100.0, clean + 100.0)
    assert expected.std() > 10
    assert (read(scene.output, "adversarial") == expected).mean() > 0.999
