"""All of cuda/ and every kernel's source, run on the CPU over tests/cuda/standin/."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
import torch
from torch import nn

from built import BUILD
from command import STANDIN, config_of, needs_cuda_build, rap, read, refusal, run, summary

pytestmark = needs_cuda_build


@pytest.fixture
def gpu(tmp_path):
    """An environment with a stand-in GPU whose memory holds a few toy images."""
    return {
        "RAP_CUDA_MODULE": STANDIN,
        "XDG_CACHE_HOME": tmp_path / "cache",
        "STANDIN_MEMORY": 1_600_000,
    }


def reports(gpu):
    """The text of each stored choice, as lines: the route, the layer and the candidates."""
    files = (gpu["XDG_CACHE_HOME"] / "rap" / "plans").iterdir()
    return [file.read_bytes().split(b"\0")[0].decode().splitlines() for file in files]


def test_every_case_and_whole_attacks_match_the_reference_under_sanitizers(gpu):
    environment = gpu | {
        "RAP_CUDA_MODULE": BUILD / "tests" / "librap-cuda-sanitized.so",
        "STANDIN_MEMORY": 4_000_000,
        "STANDIN_MAJOR": 9,
        "STANDIN_FAVOUR": "tiled",
    }
    done = subprocess.run(
        [BUILD / "tests" / "rap-sanitized", "selftest", "--device", "cuda"],
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "ok    mtdi+rap-ls" in done.stdout
    # A form that computed something else would be dropped, and another would take its place.
    tiled = [line for report in reports(gpu) for line in report if line.startswith("tiled ")]
    assert {line[:7] for line in tiled} == {f"tiled {form}" for form in range(6)}
    assert not [line for line in tiled if "dropped" in line]


def test_tiled_kernels_give_an_image_the_same_bytes_wherever_it_is(scene, gpu):
    """Blocks go round their ring many times here, and the last micro-batch is short."""
    hopper = gpu | {"STANDIN_MAJOR": 9, "STANDIN_FAVOUR": "tiled", "STANDIN_MEMORY": 3_000_000}
    results = []
    for batch in (7, 2):
        output = scene.folder / str(batch)
        options = ("--device", "cuda", "--limit", 7, "--batch", batch)
        rap(*scene.attack(*options, output=output, method="mi", iterations=2), env=hopper)
        results.append(read(output, "adversarial"))
    assert np.array_equal(*results)


@pytest.mark.parametrize("route", ["plain", "fused", "matmul"])
def test_an_attack_matches_the_reference_on_each_route(scene, gpu, route):
    options = (
        "--targeted",
        "--precision",
        "fp32",
        "--limit",
        7,
        "--set",
        "rap.start=1",
        "--set",
        "rap.steps=2",
    )
    victims = ("--victims", scene.victim_folder)
    results = {}
    for device in ("cuda", "reference"):
        command = scene.attack(
            *options,
            *victims,
            "--device",
            device,
            output=scene.folder / device,
            method="mtdi+rap-ls",
        )
        results[device] = summary(*command, env=gpu | {"STANDIN_FAVOUR": route})["victims"][0]
    assert (
        read(scene.folder / "cuda", "adversarial")
        == read(scene.folder / "reference", "adversarial")
    ).mean() > 0.99
    assert results["cuda"]["mean_margin"] == pytest.approx(
        results["reference"]["mean_margin"], abs=0.01
    )

    # A route that computed something else would be dropped without a word, so it must have won.
    for chosen, layer, *candidates in reports(gpu):
        fusable = not layer.endswith("parts 0")
        possible = {"plain": True, "fused": fusable, "matmul": "conv 1x1 stride 1" in layer}[route]
        assert not possible or chosen == route, (layer, candidates)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_fp8_in_the_search_passes_its_trials_and_keeps_images_independent(scene, gpu):
    torch.manual_seed(0)
    layers = [
        nn.Conv2d(3, 32, 4, 4),
        nn.SiLU(),
        nn.Conv2d(32, 48, 1),
        nn.ReLU(),
        nn.Conv2d(48, 16, 1),
    ]
    network = nn.Sequential(
        *layers, nn.SiLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 10)
    )
    model = scene.folder / "wide.onnx"
    torch.onnx.export(network.eval(), torch.zeros(1, 3, 32, 32), model, dynamo=False)
    model.with_suffix(".json").write_text('{"mean": [0.5, 0.5, 0.5], "std": [0.2, 0.2, 0.2]}')

    def command(precision, batch):
        options = (
            "--surrogate",
            model,
            "--method",
            "fgsm+rap",
            "--set",
            "rap.steps=1",
            "--limit",
            3,
        )
        chosen = ("--device", "cuda", "--precision", precision, "--batch", batch)
        return ("attack", scene.data, "-o", scene.folder / f"{precision}{batch}", *options, *chosen)

    def attack(precision, batch):
        rap(*command(precision, batch), env=gpu | {"STANDIN_MAJOR": 9, "STANDIN_FAVOUR": "fp8"})
        return read(scene.folder / f"{precision}{batch}", "adversarial")

    assert "sm_90" in refusal(*command("fp8-search", 3), env=gpu | {"STANDIN_MAJOR": 8})
    exact = attack("bf16", 3)
    assert not [report for report in reports(gpu) if "fp8" in "".join(report)]
    coarse = attack("fp8-search", 3)
    assert [report[0] for report in reports(gpu) if "fp8" in report[1]] == ["fp8"] * 4
    assert 0.9 < (coarse == exact).mean() < 1
    assert np.array_equal(coarse, attack("fp8-search", 1))


def schedules(gpu):
    """The lines of each stored schedule: its name, and the candidates."""
    files = (gpu["XDG_CACHE_HOME"] / "rap" / "schedules").glob("*")
    return [file.read_text().splitlines() for file in files]


@pytest.mark.parametrize(
    ("members", "device", "winner"),
    [(1, {"STANDIN_CACHE": 20_000}, "sliced"), (3, {}, "overlapped")],
)
def test_schedules_give_the_plain_orders_bytes(scene, gpu, members, device, winner):
    hopper = gpu | {"STANDIN_MAJOR": 9, "STANDIN_FAVOUR": "tiled", "STANDIN_MEMORY": 6_000_000}
    ensemble = [scene.surrogate_folder, scene.victim_folder, scene.surrogate_folder][:members]

    def attack(name, **more):
        options = ("--device", "cuda", "--limit", 7, "--method", "mi", "--iterations", 3)
        surrogates = ("--surrogate", ",".join(map(str, ensemble)))
        rap(
            "attack",
            scene.data,
            "-o",
            scene.folder / name,
            *surrogates,
            *options,
            env=hopper | more,
        )
        return read(scene.folder / name, "adversarial")

    # Streams that do not wait for each other must be found out, which leaves the plain order.
    plain = attack("plain", STANDIN_HASTE=1)
    assert {lines[0] for lines in schedules(gpu)} <= {"in order"}
    assert members == 1 or all("dropped: wrong" in lines[2] for lines in schedules(gpu))
    shutil.rmtree(gpu["XDG_CACHE_HOME"] / "rap" / "schedules", ignore_errors=True)

    assert np.array_equal(attack("rehearsed", **device), plain)
    assert {lines[0].split()[0] for lines in schedules(gpu)} == {winner}
    assert not [line for lines in schedules(gpu) for line in lines if "dropped" in line]
    assert np.array_equal(attack("stored", **device), plain)


def test_wrong_and_unrepeatable_candidates_are_dropped_though_faster(scene, gpu):
    rap(*scene.attack("--device", "cuda", "--limit", 1, iterations=1), env=gpu)
    for _, _, *candidates in reports(gpu):
        verdicts = dict(line.split(": ", 1) for line in candidates)
        assert verdicts["plain 0"].endswith(" us")
        assert verdicts["plain 1"].startswith("dropped: wrong")
        assert "plain 3" not in verdicts
    assert any("place in the batch" in line for report in reports(gpu) for line in report)


def test_a_gpu_that_is_wrong_throughout_yields_no_result(scene, gpu):
    message = refusal(*scene.attack("--device", "cuda"), env=gpu | {"STANDIN_FAULT": 1}, status=1)
    assert "disagrees with the CPU" in message
    assert not scene.output.exists()


def test_stored_choices_give_the_same_bytes_for_any_batch(scene, gpu):
    def attack(name, *options, **more):
        command = scene.attack(
            "--device",
            "cuda",
            "--limit",
            7,
            *options,
            output=scene.folder / name,
            method="mtdi",
            iterations=4,
        )
        rap(*command, env=gpu | more)
        return read(scene.folder / name, "adversarial")

    first = attack("first", STANDIN_FAVOUR="fused")
    assert config_of(scene.folder / "first")["precision"] == "bf16"
    assert np.array_equal(attack("later", "--batch", 3, STANDIN_FAVOUR="plain"), first)

    for file in (gpu["XDG_CACHE_HOME"] / "rap" / "plans").iterdir():
        file.write_bytes(file.read_bytes()[:-20])
    assert not np.array_equal(attack("retuned", STANDIN_FAVOUR="plain"), first)


def test_the_loop_neither_copies_nor_waits(scene, gpu):
    counts = []
    for iterations in (1, 3, 6):
        command = scene.attack(
            "--device",
            "cuda",
            "--limit",
            2,
            output=scene.folder / str(iterations),
            iterations=iterations,
        )
        rap(*command, env=gpu | {"STANDIN_COUNTS": scene.folder / "counts"})
        counts.append(json.loads((scene.folder / "counts").read_text()))
    _, short, long = counts
    assert (short["copies"], short["waits"]) == (long["copies"], long["waits"])
    assert long["graph_launches"] - short["graph_launches"] == 3 * (1 + 8 + 1 + 1)


def test_the_batch_fits_the_memory(scene, gpu):
    sizes = []
    for memory in (400_000, 4_000_000):
        command = scene.attack(
            "--device",
            "cuda",
            "--limit",
            1,
            output=scene.folder / str(memory),
            method="i",
            iterations=1,
        )
        rap(*command, env=gpu | {"STANDIN_MEMORY": memory})
        sizes.append(config_of(scene.folder / str(memory))["micro_batch"])
    assert 1 <= sizes[0] < sizes[1]
    assert "one image needs" in refusal(
        *scene.attack("--device", "cuda"), env=gpu | {"STANDIN_MEMORY": 9000}, status=1
    )


def test_a_gpu_that_is_not_there_is_named(scene, gpu):
    assert "there is no cuda:3" in refusal(*scene.attack("--device", "cuda:3"), env=gpu)


def test_the_real_module_loads_and_finds_no_gpu(scene):
    done = run(*scene.attack("--device", "cuda"), env={"CUDA_VISIBLE_DEVICES": ""})
    assert (done.returncode, done.stderr) == (
        2,
        "rap: there is no CUDA GPU, or no driver for one\n",
    )
