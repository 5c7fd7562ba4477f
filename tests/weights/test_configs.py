"""Folders that transformers and timm write give those libraries' logits, or are refused."""

import json

import pytest
import timm
import torch
import transformers
from timm.models._hub import save_for_hf

import toys
from parity import distance
from rap import Classifier, Error, Model

MEAN, STD = [0.5, 0.4, 0.3], [0.2, 0.25, 0.3]


def edit(path, change):
    """None removes a key."""
    merged = json.loads(path.read_text()) | change
    path.write_text(json.dumps({key: value for key, value in merged.items() if value is not None}))


def save(network, folder):
    network.save_pretrained(folder)
    transformers.ViTImageProcessor(do_resize=False, image_mean=MEAN, image_std=STD).save_pretrained(
        folder
    )
    return folder


def error_of(folder, size):
    pixels = toys.pictures(1, size, size)
    network = transformers.AutoModelForImageClassification.from_pretrained(folder).eval()
    inputs = transformers.AutoImageProcessor.from_pretrained(folder)(
        list(pixels), return_tensors="pt"
    )
    with torch.no_grad():
        expected = network(inputs.pixel_values.float()).logits.numpy()
    return distance(Classifier(Model(folder), device="cpu").logits(pixels), expected)


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    """With two classes, so that its config.json has no id2label."""
    torch.manual_seed(0)
    config = transformers.ResNetConfig(
        depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], layer_type="basic"
    )
    folder = save(
        transformers.ResNetForImageClassification(config), tmp_path_factory.mktemp("resnet")
    )
    edit(folder / "config.json", {"id2label": None, "label2id": None})
    return folder


@pytest.fixture
def folder(resnet, tmp_path):
    for path in resnet.glob("*.json"):
        (tmp_path / path.name).write_text(path.read_text())
    (tmp_path / "model.safetensors").symlink_to(resnet / "model.safetensors")
    return tmp_path


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"rescale_factor": 1 / 127.5},
        {"rescale_factor": None, "do_rescale": None, "do_normalize": None},
        {"do_rescale": False, "image_mean": [120, 110, 100], "image_std": [60, 50, 70]},
        {"do_normalize": False},
        {"do_normalize": False, "rescale_factor": 1 / 64},
        {"do_normalize": False, "do_rescale": False},
        {"image_mean": 0.4, "image_std": 0.1},
    ],
    ids=" ".join,
)
def test_rescaling_and_normalising_are_the_processors(folder, change):
    edit(folder / "preprocessor_config.json", change)
    assert error_of(folder, 32) < 1e-4


def test_a_nested_processor_comes_first(folder):
    nested = json.loads((folder / "preprocessor_config.json").read_text()) | {"image_mean": [0] * 3}
    (folder / "processor_config.json").write_text(json.dumps({"image_processor": nested}))
    assert error_of(folder, 32) < 1e-4


def test_a_resnet_has_no_use_for_a_layer_norms_epsilon(folder):
    edit(folder / "config.json", {"layer_norm_eps": 0.1, "hidden_act": None})
    assert error_of(folder, 32) < 1e-4


def test_a_vit_has_the_librarys_defaults(tmp_path):
    torch.manual_seed(0)
    config = transformers.ViTConfig(
        hidden_size=192,
        num_attention_heads=3,
        intermediate_size=768,
        num_labels=5,
        initializer_range=1e-3,
    )
    save(transformers.ViTForImageClassification(config), tmp_path)
    edit(
        tmp_path / "config.json",
        {"layer_norm_eps": None, "patch_size": None, "image_size": [224, 224]},
    )
    assert error_of(tmp_path, 224) < 1e-4


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("preprocessor_config", {"image_processor_type": "MobileViTImageProcessor"}, "MobileViT"),
        ("preprocessor_config", {"do_pad": True}, "do_pad"),
        ("preprocessor_config", {"rescale_factor": "1/255"}, "rescale_factor"),
        ("preprocessor_config", {"do_normalize": 0}, "do_normalize"),
        ("preprocessor_config", {"image_std": None}, "image_std"),
        ("config", {"hidden_act": "gelu"}, "hidden_act"),
        ("config", {"downsample_in_first_stage": 1}, "downsamples"),
        ("config", {"auto_map": {"AutoModelForImageClassification": "mine.Net"}}, "auto_map"),
    ],
)
def test_what_is_not_built_in_is_named(folder, file, change, cause):
    edit(folder / f"{file}.json", change)
    with pytest.raises(Error, match=f"/{file}.json: .*{cause}"):
        Model(folder)


def test_a_folder_that_timm_saves_loads_with_its_model_args(tmp_path):
    torch.manual_seed(0)
    network = timm.create_model("resnet18", num_classes=7).eval()
    save_for_hf(
        network, tmp_path, model_args={"drop_rate": 0.1, "in_chans": 3}, safe_serialization=True
    )
    model = toys.Normalised(network, network.pretrained_cfg["mean"], network.pretrained_cfg["std"])
    ours = Classifier(Model(tmp_path), device="cpu").logits(toys.pictures(1))
    assert distance(ours, model(toys.as_input(toys.pictures(1))).numpy()) < 1e-4
