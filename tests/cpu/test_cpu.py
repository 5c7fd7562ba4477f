import numpy as np
import pytest

import toys
from command import rap, read, refusal


@pytest.mark.parametrize("isa", ["ALL", "AVX2"])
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
