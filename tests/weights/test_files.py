"""Model folders: safetensors files and their config.json."""

import json
import random
import struct

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import toys
from command import refusal
from rap import Classifier, Error, Model


def logits(model):
    return Classifier(model, device="reference").logits(toys.pictures(2))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.float64])
def test_each_number_format_gives_pytorchs_logits(tmp_path, dtype):
    model = toys.toy().torch
    model.network.stem[0].weight[0] *= 1e-5  # subnormal in fp16
    model.network.stem[1].weight[0] *= 5e4
    toys.save_model(tmp_path, "toy_smooth", model, dtype=dtype)
    model.network.to(dtype).float()
    expected = model(toys.as_input(toys.pictures(2)))
    np.testing.assert_allclose(logits(Model(tmp_path)), expected, rtol=1e-4, atol=1e-4)


def rewrite(path, change, padding=0):
    data = path.read_bytes()
    (length,) = struct.unpack("<Q", data[:8])
    header = json.loads(data[8 : 8 + length])
    change(header)
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8 + padding)
    path.write_bytes(struct.pack("<Q", len(text)) + text + data[8 + length :])


def test_tensors_need_not_be_aligned(scene):
    expected = logits(Model(scene.victim_folder))
    rewrite(
        scene.victim_folder / "model.safetensors",
        lambda h: h.update(__metadata__={"a": "b"}),
        padding=1,
    )
    assert np.array_equal(logits(Model(scene.victim_folder)), expected)


def edit_tensors(change):
    def edit(path):
        tensors = {name: value.clone() for name, value in load_file(path).items()}
        change(tensors)
        save_file(tensors, path)

    return edit


DAMAGE = {
    "No such file": lambda p: p.unlink(),
    "is truncated": lambda p: p.write_bytes(p.read_bytes()[:-100]),
    "header's length": lambda p: p.write_bytes(p.read_bytes()[:100]),
    "not a safetensors file": lambda p: p.write_text("version https://git-lfs.github.com/spec/v1"),
    "bytes after its last tensor": lambda p: p.write_bytes(p.read_bytes() + b"x"),
    "overlap": lambda p: rewrite(p, lambda h: h.update(again=h["fc.bias"])),
    "shape of 'fc.bias'": lambda p: rewrite(
        p, lambda h: h["fc.bias"].update(shape=[2**31 - 1] * 4)
    ),
    "unsupported type F8": lambda p: rewrite(p, lambda h: h["fc.bias"].update(dtype="F8_E4M3")),
    "no tensor 'fc.bias'": edit_tensors(lambda t: t.pop("fc.bias")),
    "'extra.weight' has no place": edit_tensors(
        lambda t: t.update({"extra.weight": torch.ones(2)})
    ),
    "'fc.weight' is 10x3, not 10x16": edit_tensors(
        lambda t: t.update({"fc.weight": torch.ones(10, 3)})
    ),
    "'mix.0.weight' holds a NaN": edit_tensors(
        lambda t: t["mix.0.weight"][3, 2, 1].fill_(float("nan"))
    ),
    "a negative variance": edit_tensors(lambda t: t["mix.1.running_var"].neg_()),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_bad_weight_file_is_named_before_any_work(scene, cause):
    DAMAGE[cause](scene.victim_folder / "model.safetensors")
    message = refusal(*scene.attack("--victims", scene.victim_folder))
    assert cause in message
    assert "victim/model.safetensors" in message
    assert not scene.output.exists()
    assert not scene.parts.exists()


PLAIN = {"mean": [0, 0, 0], "std": [1, 1, 1]}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"architecture": "resnet50d"}, "'resnet50d' is not built in"),
        ({"architecture": "resnet18"}, "not the weights of a resnet18"),
        ({"pretrained_cfg": {}}, "needs a 'mean' and a 'std'"),
        ({"pretrained_cfg": {"mean": [0, 0, 0], "std": [1, 0, 1]}}, "std positive"),
        ({"global_pool": "max"}, "global_pool 'max'"),
        ({"model_args": {"act_layer": "gelu"}}, "model_args 'act_layer'"),
        ({"model_args": {"in_chans": 1}}, "model_args 'in_chans'"),
        ({"pretrained_cfg": PLAIN | {"global_pool": "max"}}, "global_pool 'max'"),
        ({"pretrained_cfg": PLAIN | {"label_offset": 1}}, "label_offset"),
        (
            {
                "architecture": "vit_tiny_patch16_224",
                "pretrained_cfg": PLAIN | {"input_size": [3, 112, 448]},
            },
            "not the 224 x 224",
        ),
        ({"num_classes": 0}, "at least 2 classes"),
    ],
)
def test_a_config_for_another_network_is_refused(scene, change, cause):
    path = scene.surrogate_folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert cause in refusal(*scene.attack())


def test_random_damage_to_the_header_is_refused_or_harmless(scene):
    path, draw = scene.victim_folder / "model.safetensors", random.Random(0)
    whole, expected = path.read_bytes(), logits(Model(scene.victim_folder))
    refused = 0
    for _ in range(300):
        data = bytearray(whole)
        data[draw.randrange(8 + struct.unpack("<Q", whole[:8])[0])] = draw.choice(
            b'0123456789-"[]{}, e'
        )
        path.write_bytes(data)
        try:
            assert np.array_equal(logits(Model(scene.victim_folder)), expected)
        except Error:
            refused += 1
    assert refused > 200
