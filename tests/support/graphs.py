"""Small ONNX files, written node by node."""

import json
from math import prod

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

node = helper.make_node


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(prod(shape)))


def write(path, nodes, tensors, shape, *, opset=17, outputs=("y",), kind=1, **metadata):
    """The input is x. Without metadata it takes pixels from 0 to 1."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", kind, list(shape))],
        [helper.make_tensor_value_info(name, 1, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in tensors.items()],
    )
    file = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    facts = metadata or {"mean": [0, 0, 0], "std": [1, 1, 1]}
    helper.set_model_props(
        file, {k: v if isinstance(v, str) else json.dumps(v) for k, v in facts.items()}
    )
    onnx.save(file, path)
    return file
