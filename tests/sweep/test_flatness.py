from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from torch.nn import functional

import sweeps
import toys
from command import rap, read, refusal, summary


def rises(*arguments):
    (curve,) = summary("flatness", *arguments).values()
    return np.array([[point["offset"], point["rise"]] for point in curve["points"]]).T


@pytest.mark.parametrize(
    ("goal", "norm", "reach"),
    [(("--targeted",), "l2", 4), ((), "l2", 4), (("--targeted", "--loss", "ce"), "linf", 0.07)],
)
def test_the_curve_is_pytorchs_with_directions_of_its_own(scene, goal, norm, reach):
    rap(*scene.attack(*goal, "--limit", 3, method="mi", iterations=10))
    offsets, ours = rises(
        scene.output, "--directions", 300, "--points", 5, "--range", reach, "--norm", norm
    )
    assert offsets == pytest.approx(np.linspace(-reach, reach, 5))

    images = toys.as_input(read(scene.output, "adversarial")).repeat(300, 1, 1, 1)
    classes = torch.tensor(read(scene.output, "target" if goal else "label")).long().repeat(300)
    noise = torch.randn(images.shape, generator=torch.Generator().manual_seed(0))
    noise = (
        noise.sign()
        if norm == "linf"
        else noise / noise.flatten(1).norm(dim=1)[:, None, None, None]
    )

    def loss(offset):
        logits = scene.surrogate.torch(images + offset * noise)
        if goal == ("--targeted",):
            return -logits.gather(1, classes[:, None])[:, 0]
        return functional.cross_entropy(logits, classes, reduction="none") * (1 if goal else -1)

    for offset, rise in zip(offsets, ours, strict=True):
        theirs = loss(offset) - loss(0)
        error = 4 * 2**0.5 * theirs.std().item() / 30
        assert rise == pytest.approx(theirs.mean().item(), abs=error + 1e-6)
        assert offset == 0 or abs(rise) > error


def test_a_sweeps_curves_are_stored_plotted_and_reported(scene):
    folder, plot = scene.folder / "out", scene.folder / "plot.svg"
    rap("sweep", sweeps.toy_sweep(scene, grid={"method": ["mi", "mi+rap"]}), "-o", folder)
    before = sweeps.contents(folder)
    command = ("flatness", folder, "--directions", 2, "--points", 15, "-o", plot)
    table = rap(*command)
    assert "mi+rap" in {text.text for text in ElementTree.parse(plot).findall(".//{*}text")}
    assert "<h2>Flatness" in rap("report", folder, "--format", "html")
    assert sweeps.contents(folder) == before

    toys.save_model(scene.surrogate_folder, "toy_relu", toys.toy("toy_relu", seed=5).torch)
    assert rap(*command) == table
    assert "not made with the weights" in refusal("flatness", folder, "--points", 3)
