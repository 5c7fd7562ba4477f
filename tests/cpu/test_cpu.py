from pathlib import Path

import numpy as np
import pytest
import torch

import toys
from command import rap, read, refusal
from parity import distance
from rap import Classifier, Model
from toys import attack_on
from zoo import photographs, twin


@pytest.mark.parametrize("isa", ["ALL", "AVX512_CORE", "AVX2_VNNI", "AVX2"])
def test_every_case_matches_the_reference(isa):
    assert "checks passed on cpu" in rap(
        "selftest", "--device", "cpu", env={"ONEDNN_MAX_CPU_ISA": isa}
    )


def test_without_bf16_the_default_is_fp32_and_bf16_is_refused():
    bench, old = (
        ("bench", "--device", "cpu", "--surrogate", "random:toy_relu", "--size", 16),
        {"ONEDNN_MAX_CPU_ISA": "AVX2"},
    )
    assert "fp32" in rap(*bench, env=old)
    assert "no bf16" in refusal(*bench, "--precision", "bf16", env=old)
    assert "needs a CPU with" in refusal(
        *bench, "--precision", "int8", env={"ONEDNN_MAX_CPU_ISA": "AVX"}
    )


@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_threads_that_share_an_image_give_the_bytes_of_one_thread_each(tmp_path, precision):
    """ResNet-50 would turn one different bit into many different bytes within these steps."""
    data = toys.save_dataset(tmp_path / "data", toys.images(3, 64, 64))
    results = []
    for batch in (1, 2, 3):
        output = tmp_path / f"{batch}.h5"
        rap(
            *(
                "attack",
                data,
                "-o",
                output,
                "--surrogate",
                "resnet50",
                "--method",
                "mtdi+rap",
                "--iterations",
                2,
            ),
            *(
                "--set",
                "rap.steps=3",
                "--device",
                "cpu",
                "--precision",
                precision,
                "--batch",
                batch,
            ),
            env={"OMP_NUM_THREADS": 3, "OMP_WAIT_POLICY": "passive"},
        )
        results.append(read(output, "adversarial"))
    assert np.array_equal(results[0], results[1])
    assert np.array_equal(results[0], results[2])


needs_int8 = pytest.mark.skipif(
    "avx2" not in Path("/proc/cpuinfo").read_text(), reason="the CPU has no AVX2"
)


@needs_int8
@pytest.mark.parametrize("name", ["resnet18", "densenet121"])
def test_8_bit_logits_and_gradients_are_near_pytorchs(name):
    pair, pixels = twin(name), photographs(2, 100, 100) / 255
    weights = np.eye(1000, dtype=np.float32)[[285, 968]]
    logits, gradient = Classifier(pair.rap, precision="int8").gradient(pixels, weights)
    x = torch.tensor(pixels, dtype=torch.float32, requires_grad=True)
    expected = pair.torch(x.permute(0, 3, 1, 2))
    (slope,) = torch.autograd.grad((expected * torch.tensor(weights)).sum(), x)
    assert 0.01 < distance(logits, expected.detach().numpy()) < 0.15
    assert torch.cosine_similarity(slope.flatten(), torch.tensor(gradient).flatten(), 0) > 0.6


@needs_int8
def test_8_bit_results_ignore_the_batch_and_int8_search_changes_only_the_search():
    data, models = toys.images(3, 72, 72), [Model("resnet18")]

    def attack(precision, **more):
        settings = {"method": "mi+rap", "iterations": 2, "rap.steps": 1, "device": "cpu"}
        return attack_on(models, data, settings | {"precision": precision} | more)(data)

    assert np.array_equal(attack("int8"), attack("int8", batch=1))
    assert not np.array_equal(attack("int8-search"), attack("auto"))
    never = {"rap.start": 2}
    assert np.array_equal(attack("int8-search", **never), attack("auto", **never))
    assert not np.array_equal(attack("int8", **never), attack("auto", **never))


@needs_int8
def test_8_bit_integers_are_refused_for_a_transformer():
    surrogates = "random:resnet18,random:vit_tiny_patch16_224"
    bench = ("bench", "--size", 32, "--iterations", 1, "--device", "cpu", "--precision", "int8")
    assert "attention" in refusal(*bench, "--surrogate", surrogates)
    assert "int8" in rap(*bench, "--surrogate", "random:resnet18", "--method", "ssa")
