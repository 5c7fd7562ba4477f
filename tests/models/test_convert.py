"""tools/convert, on files with the published layouts and random weights."""

import argparse
import pickle
import re
import sys

import numpy as np
import pytest
import torch
import torchvision

import convert
import toys
from command import rap, read, refusal, summary
from exports import create
from parity import distance, torch_gradient
from published import Denoising, Purifier, from_tensorpack
from rap import Classifier, InputError, Model
from zoo import Normalised, randomise


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Returns the exit status and the output."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["convert", *map(str, arguments)])
        return convert.main(), "".join(capsys.readouterr())

    return run


class Bomb:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_robust_checkpoint_loads_by_its_name_without_running_its_code(tmp_path, run):
    model = create("resnet50")
    state = {
        f"module.{part}model.{name}": value
        for name, value in model.network.state_dict().items()
        for part in ("", "attacker.")
    }
    extras = {"schedule": argparse.Namespace(rate=0.1), "bomb": Bomb(tmp_path / "exploded")}
    torch.save(
        {"model": state, **extras},
        tmp_path / "resnet50_linf_eps4.0.ckpt",
        _use_new_zipfile_serialization=False,
    )
    assert "tools/convert resnet50_linf_eps4.0.ckpt" in refusal(
        "bench", "--surrogate", "resnet50_linf_eps4.0"
    )
    assert run(tmp_path / "resnet50_linf_eps4.0.ckpt")[0] == 0
    assert not (tmp_path / "exploded").exists()
    ours = Classifier(Model("resnet50_linf_eps4.0")).logits(toys.pictures(1))
    assert distance(ours, model(toys.as_input(toys.pictures(1))).numpy()) < 1e-5
    assert "exists" in run(tmp_path / "resnet50_linf_eps4.0.ckpt")[1]


def test_a_users_checkpoint_needs_its_normalisation_and_must_match(tmp_path, run):
    torch.save(
        create("mobilenet_v3_small", num_classes=10).network.state_dict(), tmp_path / "mine.pt"
    )
    command = (
        tmp_path / "mine.pt",
        "--architecture",
        "torchvision/mobilenet_v3_small",
        "--classes",
        10,
        "--size",
        32,
    )
    normalisation = ("--mean", 0.5, 0.5, 0.5, "--std", 0.2, 0.2, 0.2)
    assert "--mean and --std" in run(*command, "-o", tmp_path / "mine.onnx")[1]
    assert "not built in" in run(*command, *normalisation, "-o", tmp_path / "folder")[1]
    assert not (tmp_path / "folder").exists()
    assert "matches PyTorch" in run(*command, *normalisation, "-o", tmp_path / "mine.onnx")[1]
    assert Model(tmp_path / "mine.onnx").classes == 10


def prefixed(prefix, state):
    return {prefix + name: value for name, value in state.items()}


# Each has the weights that are meant, a, and may have others, b. Then come the options that it needs.
CHECKPOINTS = {
    "timm": (lambda a, b: {"state_dict": b, "state_dict_ema": prefixed("module.", a)}, ""),
    "torchvision": (
        lambda a, b: {
            "model": b,
            "model_ema": {"n_averaged": torch.ones(())} | prefixed("module.", a),
        },
        "",
    ),
    "no average": (lambda a, b: {"model": a, "model_ema": None, "loss": {"w": torch.ones(1)}}, ""),
    "tutorial": (lambda a, b: {"epoch": 3, "model_state_dict": a}, ""),
    "lightning": (lambda a, b: {"state_dict": prefixed("net._orig_mod.", a)}, ""),
    "two keys": (lambda a, b: {"model": b, "ema": a}, "--key ema"),
    "two prefixes": (
        lambda a, b: prefixed("student.", b) | prefixed("teacher.", a),
        "--prefix teacher",
    ),
    "more layers": (
        lambda a, b: prefixed("module.", a) | {"temperature": torch.ones(1)},
        "--prefix module.",
    ),
}


@pytest.fixture(scope="module")
def two_resnets():
    meant = create("resnet18", num_classes=10)
    state = meant.network.state_dict()
    return meant, state, state | {"fc.weight": -state["fc.weight"]}


@pytest.mark.parametrize("layout", CHECKPOINTS)
def test_a_training_checkpoint_gives_the_weights_that_are_meant(tmp_path, run, two_resnets, layout):
    (model, *states), (arrange, options) = two_resnets, CHECKPOINTS[layout]
    torch.save(arrange(*states), tmp_path / "last.pt")
    command = [tmp_path / "last.pt", "-o", tmp_path / "out", "--architecture=torchvision/resnet18"]
    command += ["--classes=10", "--size=32", "--mean", *model.mean, "--std", *model.std]
    if options:
        status, message = run(*command)
        assert status == 2 and f"give {options.split()[0]}" in message
    assert run(*command, *options.split())[0] == 0
    ours = Classifier(Model(tmp_path / "out"), device="cpu").logits(toys.pictures(1))
    assert distance(ours, model(toys.as_input(toys.pictures(1))).numpy()) < 1e-4


def test_transform_input_is_not_guessed(tmp_path, run):
    network = (
        torchvision.models.googlenet(
            num_classes=10, aux_logits=False, transform_input=True, init_weights=False
        )
        .eval()
        .requires_grad_(False)
    )
    randomise(network)
    torch.save(network.state_dict(), tmp_path / "mine.pt")
    model = Normalised(network, toys.MEAN, toys.STD)
    command = [tmp_path / "mine.pt", "-o", tmp_path / "out.onnx", "--classes=10", "--size=32"]
    command += ["--architecture=torchvision/googlenet", "--mean", *model.mean, "--std", *model.std]
    assert "give --transform-input" in run(*command)[1]
    assert run(*command, "--transform-input", "true")[0] == 0
    ours = Classifier(Model(tmp_path / "out.onnx"), device="cpu").logits(toys.pictures(1))
    assert distance(ours, model(toys.as_input(toys.pictures(1))).numpy()) < 1e-4


def test_an_export_that_loses_its_gradient_is_not_written(tmp_path):
    class StraightThrough(torch.nn.Module):
        def forward(self, x):
            return x + (torch.nn.functional.avg_pool2d(x, 3, 1, 1) - x).detach()

    network = torch.nn.Sequential(StraightThrough(), toys.toy().torch.network)
    source = convert.Source(Normalised(network, toys.MEAN, toys.STD), "mine", 32, {})
    with pytest.raises(InputError, match="gradient"):
        convert.convert(source, tmp_path / "out.onnx")
    assert not (tmp_path / "out.onnx").exists()


def test_options_that_cannot_apply_are_refused(tmp_path, run):
    assert "random head" in run("timm/resnet18", "--classes", 10, "-o", tmp_path / "out")[1]
    (tmp_path / "NRP.pth").touch()
    assert "--architecture" in run(tmp_path / "NRP.pth", "--mean", 0, 0, 0)[1]


@pytest.mark.parametrize(("dense", "parameters"), [(True, 16_550_275), (False, None)])
def test_a_purifier_stands_before_a_victim(scene, run, dense, parameters):
    state = toys.purifier_state(dense)
    assert parameters in (None, sum(value.numel() for value in state.values()))
    torch.save(state, scene.folder / "NRP.pth")
    assert run(scene.folder / "NRP.pth")[0] == 0
    defence = "nrp" if dense else "nrp:nrp_resg"
    scores = summary(
        "eval",
        scene.data,
        "--limit",
        1,
        "--victims",
        f"{defence}+{scene.victim_folder}",
        "--per-image",
    )
    purified = (
        255 * Purifier(state)(toys.as_input(scene.images.pixels[:1])).clamp(0, 1)
    ).round().detach() / 255
    assert purified.std() > 0.01
    logits = scene.victim.torch(purified)[0]
    assert scores["victims"][0]["mean_margin"] == pytest.approx(
        float(logits[0] - logits[1:].max()), abs=0.02
    )
    assert "is a purifier" in refusal(*scene.attack("--victims", "nrp" if dense else "nrp_resg"))


def tensorpack_arrays(blocks, groups, width, denoise):
    generator, arrays = np.random.default_rng(0), {"global_step": np.int64(1)}

    def add(scope, size, inputs, outputs, gamma=0.7):
        arrays[f"{scope}/W"] = generator.standard_normal(
            (size, size, inputs, outputs), np.float32
        ) / np.float32((size * size * inputs) ** 0.5)
        for kind, centre in (
            (("gamma", gamma), ("beta", 0.1), ("mean/EMA", 0.1), ("variance/EMA", 1))
            if gamma
            else ()
        ):
            arrays[f"{scope}/bn/{kind}"] = centre * generator.uniform(0.8, 1.2, outputs)

    add("conv0", 7, 3, 64)
    channels = 64
    for g, count in enumerate(blocks):
        inner, outputs = groups * width << g, 256 << g
        for b in range(count):
            scope = f"group{g}/block{b}"
            add(f"{scope}/conv1", 1, channels, inner)
            add(f"{scope}/conv2", 3, inner // groups, inner)
            add(f"{scope}/conv3", 1, inner, outputs, 0.2)
            if b == 0:
                add(f"{scope}/convshortcut", 1, channels, outputs)
            if denoise == "blocks":
                add(f"{scope}/non_local/conv", 1, outputs, outputs, 0.02 / outputs)
            channels = outputs
        if denoise == "stages":
            add(f"group{g}_denoise/embedding_theta", 1, outputs, outputs // 2, None)
            add(f"group{g}_denoise/embedding_phi", 1, outputs, outputs // 2, None)
            add(f"group{g}_denoise/conv", 1, outputs, outputs)
    return arrays | {"linear/W": generator.normal(0, 0.02, (2048, 10)), "linear/b": np.zeros(10)}


@pytest.mark.parametrize(
    ("file", "name", "shape"),
    [
        ("R152-Denoise.npz", "fd_resnet152_denoise", ((3, 8, 36, 3), 1, 64, "stages")),
        ("X101-DenoiseAll.npz", "fd_resnext101_denoise_all", ((3, 4, 23, 3), 32, 8, "blocks")),
    ],
)
def test_feature_denoising_has_pytorchs_logits_and_gradients(tmp_path, run, file, name, shape):
    arrays = tensorpack_arrays(*shape)
    np.savez(tmp_path / file, **arrays)
    assert re.search("matches PyTorch", run(tmp_path / file)[1])
    model = Normalised(Denoising(from_tensorpack(arrays)), (0.5,) * 3, (0.5,) * 3)
    assert np.array_equal(model.network.get("conv1.weight")[5, 0], arrays["conv0/W"][:, :, 2, 5])
    pixels, weights = toys.pictures(1, 70, 65) / 255, np.ones((1, 10))
    ours = Classifier(Model(name)).gradient(pixels, weights)
    assert distance(ours[1], torch_gradient(model, pixels, weights, torch.float32)[1]) < 0.02


def test_a_cifar_batch_becomes_a_data_set(run, tmp_path):
    class Python2(pickle._Pickler):
        def save(self, item, *options):
            if not isinstance(item, bytes):
                return super().save(item, *options)
            return self.write(pickle.BINSTRING + len(item).to_bytes(4, "little") + item)

    pixels, folder, output = toys.pictures(2), tmp_path / "cifar", tmp_path / "run.h5"
    with (tmp_path / "test_batch").open("wb") as file:
        planes = pixels.transpose(0, 3, 1, 2).reshape(2, 3072)
        Python2(file, 2).dump({b"data": planes, b"labels": [3, 9]})
    assert run(tmp_path / "test_batch", "-o", folder)[0] == 0
    rap(
        "attack", folder, "-o", output, "--surrogate=random:toy_relu", "--method=fgsm", "--targeted"
    )
    assert np.array_equal(read(output, "clean"), pixels)
    assert (list(read(output, "label")), list(read(output, "target"))) == ([3, 9], [4, 0])
    assert run(tmp_path / "test_batch", "-o", folder)[0] == 2
