"""ONNX files from both of PyTorch's exporters. tools/bench/exports.py runs whole families."""

import json
import random

import numpy as np
import onnx
import pytest
import torch
from torch import nn
from torch.nn import functional
from torchvision.models import convnext, swin_transformer, vision_transformer

import toys
from command import config_of, rap, read, refusal
from exports import MEAN, STD, create, errors
from rap import Classifier, Error, Model
from zoo import Normalised, randomise, write_onnx


class Oddities(nn.Module):
    """A CIFAR WideResNet's pre-activation and head, around the rarer operators."""

    def __init__(self):
        super().__init__()
        self.first, self.norm = nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8)
        self.second, self.fc = nn.Conv2d(8, 8, (1, 3), padding=(0, 1), groups=2), nn.Linear(8, 10)

    def forward(self, x):
        x = self.first(x)
        x = x + self.second(self.norm(x).relu())
        x = functional.max_pool2d(
            functional.pad(x, (0, 1, 0, 1), value=-torch.inf), 3, 2, ceil_mode=True
        )
        left, right = x.chunk(2, 1)
        x = torch.stack([functional.hardswish(right), left.tanh()], 2).flatten(1, 2).roll(1, 3)
        x = functional.normalize(1 - x, dim=1) * functional.hardsigmoid(
            x.mean((2, 3), keepdim=True)
        )
        return self.fc(functional.avg_pool2d(functional.leaky_relu(x), 16).view(-1, 8))


def small(network):
    randomise(network)
    return Normalised(network, MEAN, STD)


def swin(block, merging):
    return small(
        swin_transformer.SwinTransformer(
            [4, 4],
            16,
            [2, 1],
            [2, 4],
            [4, 4],
            num_classes=10,
            block=block,
            downsample_layer=merging,
        )
    )


NETWORKS = {
    "oddities": lambda: small(Oddities()),
    "convnext": lambda: small(
        convnext.ConvNeXt(
            [convnext.CNBlockConfig(16, 32, 1), convnext.CNBlockConfig(32, None, 1)],
            layer_scale=0.5,
        )
    ),
    "swin": lambda: swin(swin_transformer.SwinTransformerBlock, swin_transformer.PatchMerging),
    "swin_v2": lambda: swin(
        swin_transformer.SwinTransformerBlockV2, swin_transformer.PatchMergingV2
    ),
    "vit": lambda: small(vision_transformer.VisionTransformer(32, 8, 2, 2, 16, 32)),
    "mobilenet_v3": lambda: create("mobilenet_v3_small"),
    "efficientnet": lambda: create("timm/test_efficientnet"),
    "pit": lambda: create("timm/pit_ti_224", img_size=32, depth=[1, 1, 1]),
}


@pytest.mark.parametrize(
    ("name", "dynamo"),
    [*((name, False) for name in NETWORKS), ("oddities", True), ("swin", True), ("vit", True)],
)
def test_logits_and_gradients_are_pytorchs(tmp_path, name, dynamo):
    model = NETWORKS[name]()
    logits, gradient = errors(model, write_onnx(model, 32, tmp_path / "model.onnx", dynamo), 32)
    assert logits < 1e-5
    assert gradient < 1e-3


@pytest.fixture
def toy_file(scene):
    return write_onnx(scene.surrogate.torch, 32, scene.folder / "toy.onnx")


def free_the_sides(model):
    for side, name in zip(model.graph.input[0].type.tensor_type.shape.dim[2:], "hw", strict=True):
        side.dim_param = name


def edit(path, change, **options):
    model = onnx.load(path)
    change(model)
    onnx.save(model, path, **options)


def logits(path, size=32):
    return Classifier(Model(path)).logits(toys.pictures(2, size, size))


def test_an_attack_on_a_file_is_the_attack_on_its_built_in_twin(scene, toy_file):
    options = ("--precision", "fp32", "--method", "mtdi", "--iterations", 2)
    edit(toy_file, free_the_sides)
    for name, model in (("file", toy_file), ("folder", scene.surrogate_folder)):
        rap("attack", scene.data, "-o", scene.folder / name, "--surrogate", model, *options)
    assert (
        read(scene.folder / "file", "adversarial") == read(scene.folder / "folder", "adversarial")
    ).mean() > 0.99


def test_images_are_resized_to_a_declared_size(scene, toy_file):
    model = Normalised(scene.surrogate.torch.network, toys.MEAN, toys.STD, 32)
    assert max(errors(model, toy_file, 45)) < 1e-4
    model = NETWORKS["vit"]()
    path, model.size = write_onnx(model, 32, scene.folder / "vit.onnx"), 32
    assert max(errors(model, path, 45)) < 1e-4
    rap(
        "attack",
        scene.data / "images",
        "-o",
        scene.output,
        "--surrogate",
        path,
        "--method",
        "mtdi+rap",
        "--iterations",
        1,
    )
    assert config_of(scene.output)["surrogates"][0]["resized_to"] == 32


def test_normalisation_is_never_guessed(toy_file):
    expected, beside = logits(toy_file), toy_file.with_suffix(".json")
    values = {entry.key: json.loads(entry.value) for entry in onnx.load(toy_file).metadata_props}
    beside.write_text(json.dumps(values | {"mean": [0, 0, 0]}))
    assert not np.allclose(logits(toy_file), expected)
    beside.unlink()
    edit(toy_file, lambda m: m.ClearField("metadata_props"))
    with pytest.raises(Error, match=r"does not say how to normalise.*toy\.json"):
        Model(toy_file)
    beside.write_text(json.dumps(values))
    assert np.array_equal(logits(toy_file), expected)


def test_a_final_softmax_is_left_out(toy_file):
    def add_softmax(model):
        model.graph.node.append(
            onnx.helper.make_node("Softmax", [model.graph.output[0].name], ["p"])
        )
        model.graph.output[0].name = "p"

    expected = logits(toy_file)
    edit(toy_file, add_softmax)
    assert np.array_equal(logits(toy_file), expected)


def test_a_nan_among_the_weights_is_refused(toy_file):
    def spoil(model):
        tensor = model.graph.initializer[0]
        tensor.raw_data = np.float32("nan").tobytes() + tensor.raw_data[4:]

    edit(toy_file, spoil)
    with pytest.raises(Error, match="holds a NaN"):
        Model(toy_file)


def test_an_unsupported_operator_is_named_with_its_node(scene, toy_file):
    def change(model):
        model.graph.node[1].op_type, model.graph.node[1].name = "Celu", "the/node"

    edit(toy_file, change)
    assert "node 'the/node' has the unsupported operator Celu" in refusal(
        *scene.attack("--victims", toy_file)
    )


@pytest.mark.parametrize("location", ["../secret", "link"])
def test_external_data_stays_inside_the_models_folder(scene, toy_file, location):
    (folder := scene.folder / "inner").mkdir()
    path, expected = folder / "toy.onnx", logits(toy_file)
    onnx.save(
        onnx.load(toy_file), path, save_as_external_data=True, location="toy.data", size_threshold=0
    )
    assert np.array_equal(logits(path), expected)

    (folder / "toy.data").rename(scene.folder / "secret")
    (folder / "link").symlink_to(scene.folder / "secret")
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = location
    path.write_bytes(model.SerializeToString())
    with pytest.raises(Error, match="outside the model's folder"):
        Model(path)


def test_a_truncated_or_damaged_file_is_refused_or_runs(toy_file):
    whole, draw = toy_file.read_bytes(), random.Random(0)
    toy_file.write_bytes(whole[:-50])
    with pytest.raises(Error, match="truncated"):
        Model(toy_file)
    outcomes = set()
    for _ in range(300):
        data = bytearray(whole)
        data[draw.randrange(1500)] = draw.randrange(8)
        toy_file.write_bytes(data)
        try:
            outcomes.add(logits(toy_file).shape)
        except Error:
            outcomes.add("refused")
    assert outcomes == {(2, 10), "refused"}
