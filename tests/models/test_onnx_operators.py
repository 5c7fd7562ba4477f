"""Hand-written ONNX graphs, against PyTorch's functions and onnx's reference evaluator."""

import numpy as np
import onnx
import pytest
import torch
from onnx import helper
from onnx.reference import ReferenceEvaluator
from torch.nn import functional as F

from graphs import node, normal, write
from parity import distance
from rap import Classifier, InputError

X = torch.rand(1, 3, 11, 14, generator=torch.Generator().manual_seed(0))
W, W17, W1D, WIDE = normal(4, 3, 3, 3), normal(4, 3, 1, 7), normal(4, 3, 5), normal(7, 3, 1, 1)
V, ROW, PLANE, STACK = normal(3), normal(11), normal(11, 14), normal(3, 5, 11)
MATRIX, BIAS = normal(33, 5), normal(5)
CODES = torch.randint(-9, 9, (4, 3, 3, 3), generator=torch.Generator().manual_seed(0))
TENSORS = {
    "w": W, "w17": W17, "w1d": W1D, "wide": WIDE, "v": V, "row": ROW, "plane": PLANE,
    "stack": STACK, "matrix": MATRIX, "bias": BIAS, "slopes": V.view(3, 1, 1), "half": np.float32(0.5),
    "codes": CODES.to(torch.int8), "scales": BIAS[:4].abs(), "zeros": np.int8([1, 0, -2, 3]),
    "line": [1, 3, 154], "rows": [33, 14], "pads": [0, 0, 2, 1, 0, 0, 0, 3], "repeats": [1, 2, 1, 3],
    "sizes": [1, 3, 17, 9], "twice": np.float32([1, 1, 2, 2]), "true": np.True_, "axis": 0, "axes": [1], "far": PLANE - 1e9,
}  # fmt: skip


def one(operator, *inputs, **attributes):
    return [node(operator, ["x", *inputs], ["t"], **attributes)]


def behind(first, operator, *inputs, **attributes):
    """`first` makes u."""
    return [first, node(operator, ["u", *inputs], ["t"], **attributes)]


def resize(**attributes):
    return one("Resize", "", "", "sizes", **attributes)


POOL = {"kernel_shape": [3, 3], "strides": [2, 2]}
CONV = node("Conv", ["x", "w"], ["u"])
# The nodes from x to t, the same in PyTorch, and the operator set if it is not 20.
CASES = {
    "SAME with 1 x 7": (
        one("Conv", "w17", auto_pad="SAME_UPPER"),
        lambda x: F.conv2d(x, W17, padding="same"),
    ),
    "SAME_LOWER": (
        one("Conv", "w", auto_pad="SAME_LOWER", strides=[2, 2]),
        lambda x: F.conv2d(F.pad(x, (1, 0, 1, 1)), W, stride=2),
    ),
    "dilation and two strides": (
        one("Conv", "w", dilations=[2, 3], strides=[2, 1], pads=[1, 2, 1, 2]),
        lambda x: F.conv2d(x, W, None, (2, 1), (1, 2), (2, 3)),
    ),
    "one dimension": (
        behind(node("Reshape", ["x", "line"], ["u"]), "Conv", "w1d", strides=[2], pads=[2, 2]),
        lambda x: F.conv1d(x.flatten(2), W1D, None, 2, 2),
    ),
    "weights in 8 bits": (
        [node("DequantizeLinear", ["codes", "scales", "zeros"], ["d"], axis=0), *one("Conv", "d")],
        lambda x: F.conv2d(x, ((CODES.permute(1, 2, 3, 0) - torch.tensor([1, 0, -2, 3])) * BIAS[:4].abs()).permute(3, 0, 1, 2)),
    ),
    "ceil_mode": (one("MaxPool", ceil_mode=1, **POOL), lambda x: F.max_pool2d(x, 3, 2, ceil_mode=True)),
    "ceil_mode with counted padding": (
        one("AveragePool", ceil_mode=1, count_include_pad=1, pads=[1] * 4, **POOL),
        lambda x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
    ),
    "LRN": (
        behind(node("Conv", ["x", "wide"], ["u"]), "LRN", size=5, alpha=0.7, beta=0.6, bias=2.0),
        lambda x: F.local_response_norm(F.conv2d(x, WIDE), 5, 0.7, 0.6, 2.0),
    ),
    "Sum": (one("Sum", "x", "plane"), lambda x: x + x + PLANE),
    "Mean": (one("Mean", "x", "plane"), lambda x: (x + x + PLANE) / 3),
    "Max": (one("Max", "plane", "half"), lambda x: x.maximum(PLANE).clamp(min=0.5)),
    "Max with a far bound": ([node("Max", ["far", "x"], ["t"])], lambda x: x),
    "Min": (one("Min", "plane"), lambda x: x.minimum(PLANE)),
    "axis of channels": (one("Mul", "v", axis=1, broadcast=1), lambda x: x * V.view(3, 1, 1), 6),
    "axis of rows": (one("Sub", "row", axis=2, broadcast=1), lambda x: x - ROW[:, None], 6),
    "Dropout with a mask": ([node("Dropout", ["x"], ["t", "mask"], ratio=0.3)], lambda x: x, 9),
    "Reshape's attribute": (one("Reshape", shape=[1, -1]), lambda x: x, 1),
    "Concat's default": (one("Concat", "x"), lambda x: torch.cat([x, x], 1), 1),
    "old Softmax": (one("Softmax", axis=2), lambda x: x.flatten(2).softmax(2), 11),
    "PRelu": (one("PRelu", "slopes"), lambda x: F.prelu(x, V)),
    "old PRelu": (one("PRelu", "v"), lambda x: F.prelu(x, V), 6),
    "Elu": (behind(CONV, "Elu", alpha=0.7), lambda x: F.elu(F.conv2d(x, W), 0.7)),
    "Selu": (one("Selu"), F.selu),
    "Abs": (one("Abs"), torch.abs),
    "Gelu by tanh": (one("Gelu", approximate="tanh"), lambda x: F.gelu(x, approximate="tanh")),
    "InstanceNormalization": (
        one("InstanceNormalization", "v", "v"),
        lambda x: F.instance_norm(x, weight=V, bias=V),
    ),
    "layer norm of planes": (
        one("LayerNormalization", "plane", "plane", axis=2),
        lambda x: F.layer_norm(x, (11, 14), PLANE, PLANE),
    ),
    "GlobalMaxPool": (one("GlobalMaxPool"), lambda x: x.amax((2, 3))),
    "ReduceMax": (one("ReduceMax", axes=[1], keepdims=0), lambda x: x.amax(1), 13),
    "sums of constants": (
        [node("CumSum", ["plane", "axis"], ["c"]), node("ReduceMean", ["c", "axes"], ["m"]), *one("Mul", "m")],
        lambda x: x * PLANE.cumsum(0).mean(1, keepdim=True),
    ),
    "Gemm": (
        behind(node("Reshape", ["x", "rows"], ["u"]), "Gemm", "matrix", "bias", transA=1, alpha=0.5, beta=3.0),
        lambda x: 0.5 * x.reshape(33, 14).T @ MATRIX + 3 * BIAS,
    ),
    "constant times image": ([node("MatMul", ["stack", "x"], ["t"])], lambda x: STACK @ x),
    "reflect": (one("Pad", "pads", mode="reflect"), lambda x: F.pad(x, (1, 3, 2, 0), "reflect")),
    "edge": (one("Pad", "pads", mode="edge"), lambda x: F.pad(x, (1, 3, 2, 0), "replicate")),
    "wrap": (one("Pad", "pads", mode="wrap"), lambda x: F.pad(x, (1, 3, 2, 0), "circular")),
    "Tile": (one("Tile", "repeats"), lambda x: x.repeat(1, 2, 1, 3)),
    "bilinear": (resize(mode="linear"), lambda x: F.interpolate(x, (17, 9), mode="bilinear")),
    "bicubic": (
        resize(mode="cubic", coordinate_transformation_mode="align_corners"),
        lambda x: F.interpolate(x, (17, 9), mode="bicubic", align_corners=True),
    ),
    "nearest": (
        resize(coordinate_transformation_mode="asymmetric", nearest_mode="floor"),
        lambda x: F.interpolate(x, (17, 9)),
    ),
    "Upsample": (one("Upsample", "twice"), lambda x: F.interpolate(x, scale_factor=2), 9),
}  # fmt: skip


def classifier_of(path, nodes, features, opset=20):
    """A linear layer follows t. The graph's input is 2 x - 1."""
    head = normal(6, features)
    tail = [node("Flatten", ["t"], ["f"], axis=0), node("Gemm", ["f", "head"], ["y"], transB=1)]
    tensors = TENSORS | {"head": head}
    write(path, [*nodes, *tail], tensors, X.shape, opset=opset, mean=[0.5] * 3, std=[0.5] * 3)
    return Classifier(path), head


@pytest.mark.parametrize("name", CASES)
def test_an_operator_gives_pytorchs_values_and_gradient(tmp_path, name):
    nodes, function, *opset = CASES[name]
    x, weights = X.clone().requires_grad_(), normal(1, 6)
    features = function(2 * x - 1).reshape(1, -1)
    classifier, head = classifier_of(tmp_path / "m.onnx", nodes, features.numel(), *opset)
    theirs = features @ head.T
    theirs.backward(weights)
    logits, gradient = classifier.gradient(X, weights)
    assert distance(logits.numpy(), theirs.detach().numpy()) < 1e-5
    assert distance(gradient.numpy(), x.grad.numpy()) < 1e-4


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        (one("Relu", slope=0.1), "unsupported attribute 'slope'"),
        (one("Dropout", "half", "true"), "random"),
        (one("RandomNormalLike"), "random"),
        (one("QuantizeLinear", "half"), "quantised"),
        (one("Round"), "no gradient"),
        (one("Conv", "w", auto_pad="SAME"), "auto_pad"),
        (one("Conv", "w", kernel_shape=[1, 9]), "kernel_shape"),
        (one("BatchNormalization", "v", "v", "v", "v", training_mode=1), "batch's statistics"),
        (resize(mode="linear", antialias=1), "antialias"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_implemented_is_refused(tmp_path, nodes, cause):
    with pytest.raises(InputError, match=cause):
        classifier_of(tmp_path / "m.onnx", nodes, X.numel())


@pytest.mark.parametrize("kind", [onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16])
def test_halves_in_int32_data(tmp_path, kind):
    values = (normal(2, X.numel()) * 16).round().numpy() / 16
    nodes = [node("Cast", ["w"], ["c"], to=1), node("Flatten", ["x"], ["f"])]
    file = write(
        tmp_path / "m.onnx", [*nodes, node("Gemm", ["f", "c"], ["y"], transB=1)], {}, X.shape
    )
    file.graph.initializer.append(helper.make_tensor("w", kind, values.shape, values.flatten()))
    assert file.graph.initializer[0].int32_data
    onnx.save(file, tmp_path / "m.onnx")
    ours = Classifier(tmp_path / "m.onnx").logits(X.numpy())
    assert distance(ours, X.flatten(1).numpy() @ values.T) < 1e-5


def test_a_network_as_cntk_wrote_mnist(tmp_path):
    """One channel, SAME padding, biases as Adds, and a weight matrix that the graph reshapes."""
    window = {"auto_pad": "NOTSET", "pads": [0] * 4, "kernel_shape": [3, 3], "strides": [3, 3]}
    nodes = [
        node("Reshape", ["dense", "matrix"], ["m"]),
        node("Conv", ["x", "w"], ["c"], auto_pad="SAME_UPPER", kernel_shape=[5, 5], group=1),
        node("Add", ["c", "b"], ["s"]),
        node("Relu", ["s"], ["r"]),
        node("MaxPool", ["r"], ["p"], **window),
        node("Reshape", ["p", "row"], ["f"]),
        node("MatMul", ["f", "m"], ["y"]),
    ]
    tensors = {"w": normal(4, 1, 5, 5), "b": normal(4, 1, 1), "dense": normal(4, 9, 9, 10)}
    tensors |= {"matrix": [324, 10], "row": [1, 324]}
    file = write(tmp_path / "m.onnx", nodes, tensors, (1, 1, 28, 28), opset=8, mean=[0], std=[1])
    x = np.random.default_rng(0).random((1, 1, 28, 28), np.float32)
    (theirs,) = ReferenceEvaluator(file).run(None, {"x": x})
    assert distance(Classifier(tmp_path / "m.onnx").logits(x), theirs) < 1e-5
