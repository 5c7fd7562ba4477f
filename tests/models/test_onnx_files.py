"""An ONNX file's input, output, metadata and identity, and the model zoo's classifiers."""

import json
import shutil

import numpy as np
import onnx
import pytest
import torch
from onnx import helper, numpy_helper
from PIL import Image
from torch.nn import functional

import rap
import toys
from graphs import node, normal, write
from onnx_zoo import errors
from rap import Classifier, InputError, Model

PIXELS = toys.pictures(2, 6, 10)
X = toys.as_input(PIXELS)
W = normal(4, 180)
LINEAR = [node("Flatten", ["x"], ["f"]), node("Gemm", ["f", "w"], ["z"], transB=1)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.onnx"


def linear(path, shape=(1, 3, 6, 10), tail=None, w=W, **options):
    """`tail` leads from the logits z to y."""
    tensors = {"w": w, "row": [1, 4], "first": [0], "two": np.float32(2)}
    return write(
        path, LINEAR + (tail or [node("Identity", ["z"], ["y"])]), tensors, shape, **options
    )


def seen(path, shape, images, **options):
    """What the graph gets, from a file that returns its input."""
    write(
        path,
        [node("Cast", ["x"], ["c"], to=1), node("Flatten", ["c"], ["y"])],
        {},
        shape,
        **options,
    )
    return torch.as_tensor(Classifier(path).logits(images)).view(len(images), *shape[1:])


def resized(x, height, width):
    return functional.interpolate(x, (height, width), mode="bilinear", antialias=True)


def test_each_declared_side_binds_and_a_symbolic_one_does_not(path):
    nodes = [node("Mul", ["x", "x"], ["s"]), node("ReduceSum", ["s"], ["y"], axes=[2, 3])]
    for sides, size in (((4, 7), (4, 7)), ((4, "w"), (4, 10)), (("h", 7), (6, 7)), ("hw", (6, 10))):
        write(path, nodes, {}, ("n", 3, *sides), opset=11)
        assert torch.allclose(Classifier(path).logits(X), resized(X, *size).square().sum((2, 3)))


def test_channels_last(path):
    assert torch.allclose(seen(path, (1, 6, 10, 3), X), X.permute(0, 2, 3, 1))


@pytest.mark.parametrize("shape", [(1, 1, 96, 96), (1, 96, 96, 1), (1, 96, 96)])
def test_one_channel_is_pillows_grey(path, shape):
    pixels = np.random.default_rng(0).integers(0, 256, (1, 96, 96, 3), np.uint8)
    colours = np.mgrid[:256, :256, :256:5].reshape(3, -1).T
    halves = colours[colours @ [19595, 38470, 7471] % 65536 == 32768][:96]
    assert len(halves) > 3
    pixels[0, 0, : len(halves)] = halves
    ours = seen(path, shape, pixels, mean=[0], std=[1 / 255])
    assert np.allclose(ours.view(96, 96), Image.fromarray(pixels[0]).convert("L"), atol=1e-3)


def test_the_gradient_through_grey_has_pillows_weights(path):
    linear(path, (1, 1, 6, 10), w=W[:, :60], mean=[0], std=[1])
    gradient = Classifier(path).gradient(X, torch.eye(4)[:2])[1]
    expected = W[:2, :60].view(2, 1, 6, 10) * torch.tensor([0.299, 0.587, 0.114]).view(3, 1, 1)
    assert torch.allclose(gradient, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"Image.NominalPixelRange": "NominalRange_0_255"}, 255 * X),
        ({"Image.NominalPixelRange": "Normalized_1_1"}, 2 * X - 1),
        ({"Image.NominalPixelRange": "NominalRange_16_235"}, 16 + 219 * X),
        ({"kind": onnx.TensorProto.UINT8, "author": "me"}, 255 * X),
        (
            {"Image.BitmapPixelFormat": "Bgr8", "mean": [0.1, 0.2, 0.3], "std": [1, 1, 1]},
            (X - torch.tensor([0.1, 0.2, 0.3]).view(3, 1, 1)).flip(1),
        ),
        ({"Image.BitmapPixelFormat": "Rgba8", "mean": [0] * 3, "std": [1] * 3}, "Rgba8"),
        ({"Image.ColorSpaceGamma": "Linear", "mean": [0] * 3, "std": [1] * 3}, "Linear"),
        (
            {"Image.NominalPixelRange": "NominalRange_0_255", "mean": [0] * 3, "std": [1] * 3},
            "declares pixels from 0 to 255",
        ),
    ],
    ids=range(8),
)
def test_image_metadata_is_followed_or_refused(path, metadata, expected):
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            seen(path, (1, 3, 6, 10), X, **metadata)
    else:
        assert torch.allclose(seen(path, (1, 3, 6, 10), X, **metadata), expected, atol=1e-4)


def test_the_file_beside_it_can_ask_for_bgr(path):
    facts = {"mean": [0, 0, 0], "std": [1, 1, 1]}
    path.with_suffix(".json").write_text(json.dumps(facts | {"channel_order": "BGR"}))
    assert torch.allclose(seen(path, (1, 6, 10, 3), X), X.flip(1).permute(0, 2, 3, 1))
    path.with_suffix(".json").write_text(json.dumps(facts | {"bgr": True}))
    with pytest.raises(InputError, match="keys can only be"):
        Model(path)


@pytest.mark.parametrize(
    "tail",
    [
        [node("Softmax", ["z"], ["p"]), node("Cast", ["p"], ["y"], to=10)],
        [node("LogSoftmax", ["z"], ["p"]), node("Reshape", ["p", "row"], ["y"])],
        [node("Softmax", ["z"], ["p"]), node("Squeeze", ["p", "first"], ["y"])],
        [node("Softmax", ["z"], ["p"]), node("Log", ["p"], ["l"]), node("Identity", ["l"], ["y"])],
    ],
    ids=lambda tail: tail[1].op_type,
)
def test_a_softmax_is_final_behind_shapes_and_types(path, tail):
    linear(path, tail=tail)
    assert torch.allclose(Classifier(path).logits(X), X.flatten(1) @ W.T, atol=1e-5)


def test_other_probabilities_are_refused(path):
    linear(path, tail=[node("Softmax", ["z"], ["p"]), node("Mul", ["p", "two"], ["y"])])
    with pytest.raises(InputError, match="probabilities"):
        Model(path)


def test_the_output_named_logits_is_read_and_others_need_no_support(path):
    tail = [node("ArgMax", ["z"], ["best"]), node("Identity", ["z"], ["logits"])]
    linear(path, tail=tail, outputs=["f", "best", "logits"])
    assert torch.allclose(Classifier(path).logits(X), X.flatten(1) @ W.T, atol=1e-5)


def test_external_data_in_the_hubs_cache(tmp_path, path):
    options = {"location": "m.data", "size_threshold": 0}
    onnx.save(linear(path), path, save_as_external_data=True, **options)
    repository = tmp_path / "hub/models--me--mine"
    snapshot = repository / "snapshots/abc/onnx"
    for folder in (snapshot, repository / "blobs", tmp_path / "hub/blobs/22"):
        folder.mkdir(parents=True)
    path.rename(repository / "blobs/11")
    shutil.copy(tmp_path / "m.data", tmp_path / "hub/blobs/22/2222")
    (repository / "blobs/22").symlink_to("../../blobs/22/2222")
    (snapshot / "m.onnx").symlink_to("../../../blobs/11")
    (snapshot / "m.data").symlink_to("../../../blobs/22")
    assert torch.allclose(Classifier(snapshot / "m.onnx").logits(X), X.flatten(1) @ W.T, atol=1e-5)
    (repository / "blobs/22").unlink()
    (repository / "blobs/22").symlink_to(tmp_path / "m.data")
    with pytest.raises(InputError, match="outside the model's folder"):
        Model(snapshot / "m.onnx")


def rename(file):
    for step in file.graph.node:
        step.name, step.doc_string = f"{step.op_type}!", "words"
        for names in (step.input, step.output):
            names[:] = [f"the {name}" for name in names]
    for named in (*file.graph.input, *file.graph.output, *file.graph.initializer):
        named.name = f"the {named.name}"
    file.producer_name = "someone"
    file.metadata_props.add(key="date", value="today")


def store_as_list(file):
    file.graph.initializer[0].CopyFrom(helper.make_tensor("w", 1, W.shape, W.flatten().tolist()))


def store_as_node(file):
    file.graph.node.insert(0, node("Constant", [], ["w"], value=file.graph.initializer[0]))
    del file.graph.initializer[0]


def change_a_weight(file):
    other = W.numpy().copy()
    other[3, 179] += 1e-3
    file.graph.initializer[0].CopyFrom(numpy_helper.from_array(other, "w"))


def swap_sides(file):
    dims = file.graph.input[0].type.tensor_type.shape.dim
    dims[2].dim_value, dims[3].dim_value = 10, 6


def test_the_identity_covers_the_function_and_nothing_else(path):
    def identity(change, **options):
        file = linear(path)
        change(file)
        path.with_suffix(".data").unlink(missing_ok=True)
        onnx.save(file, path, **options)
        run = rap.attack(PIXELS, [0, 1], surrogate=path, method="fgsm", label_check=False)
        return run.config["surrogates"][0]["identity"]

    outside = {"save_as_external_data": True, "location": "m.data", "size_threshold": 0}
    same = {identity(change) for change in (id, rename, store_as_list, store_as_node)}
    assert same == {identity(id, **outside)}
    changes = [
        change_a_weight,
        swap_sides,
        lambda file: file.graph.node[1].attribute.append(helper.make_attribute("alpha", 2.0)),
        lambda file: setattr(file.graph.node[2], "op_type", "Relu"),
        lambda file: setattr(file.opset_import[0], "version", 12),
        lambda file: setattr(file.metadata_props[0], "value", "[0, 0, 0.1]"),
        lambda file: file.metadata_props.add(key="Image.BitmapPixelFormat", value="Bgr8"),
    ]
    assert len(same | {identity(change, **outside) for change in changes}) == len(changes) + 1


@pytest.mark.parametrize("name", ["squeezenet", "shufflenet"])
def test_a_classifier_of_the_model_zoo(tmp_path, name):
    """tools/bench/onnx_zoo.py runs them all."""
    assert errors(name, tmp_path) < 1e-4
