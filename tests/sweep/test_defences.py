"""Defence chains against Pillow, PyTorch and SciPy, given the same draws."""

import io

import numpy as np
import pytest
from PIL import Image
from scipy.stats import binomtest
from torch.nn import functional

import toys
from command import rap, read, refusal
from draws import Stream, below, key_of, philox, uniform


def jpeg(pixels, quality):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def bits(pixels, depth):
    return np.rint(pixels / 255 * (2**depth - 1)) / (2**depth - 1) * 255


def resize_and_pad(model, pixels, name, rounds, position):
    total, size = 0, len(pixels)
    for round_ in range(rounds):
        words, canvas, least = (
            philox(key_of(0, name), Stream.DEFENCE, round_, position),
            size * 331 // 299,
            size * 310 // 299,
        )
        side = least + below(words[0], canvas - least)
        top, left = (below(word, canvas - side + 1) for word in words[1:3])
        x = toys.as_input(pixels[None])
        x = functional.interpolate(x.flip(3) if below(words[3], 2) else x, side)
        total += model(
            functional.pad(x, (left, canvas - side - left, top, canvas - side - top), value=0.5)
        )[0].softmax(0)
    return total.log().numpy()


def assert_scores(scene, chain, expected):
    """`expected` gives an image's scores from its bytes and its name."""
    rap(*scene.attack("--victims", f"{chain}+{scene.victim_folder}"))
    for images, prefix in (("adversarial", ""), ("clean", "clean_")):
        scores = np.stack(
            [
                expected(p, name)
                for p, name in zip(read(scene.output, images), scene.images.ids, strict=True)
            ]
        )
        own = np.arange(toys.CLASSES) == scene.images.labels[:, None]
        margins = scores[own] - np.where(own, -np.inf, scores).max(1)
        np.testing.assert_allclose(
            read(scene.output, f"victims/0/{prefix}margin"), margins, atol=1e-3
        )
    return scores


@pytest.mark.parametrize(
    ("chain", "change"),
    [
        ("jpeg", lambda p: jpeg(p, 75)),
        ("JPEG:20", lambda p: jpeg(p, 20)),
        ("bits:3", lambda p: bits(p, 3)),
        ("bits+jpeg:90+bits:2", lambda p: bits(jpeg(bits(p, 4).round().astype(np.uint8), 90), 2)),
    ],
)
def test_fixed_defences(scene, chain, change):
    assert_scores(
        scene, chain, lambda pixels, _: toys.logits(scene.victim, change(pixels)[None])[0]
    )


def test_random_resizing_after_another_defence(scene):
    assert_scores(
        scene,
        "jpeg+rp:6",
        lambda pixels, name: resize_and_pad(scene.victim.torch, jpeg(pixels, 75), name, 6, 1),
    )


def test_smoothing_votes_and_abstains(scene):
    def shares(pixels, name):
        u = uniform(
            np.stack(
                [
                    philox(key_of(0, name), Stream.DEFENCE, r, 0, np.arange(pixels.size // 4))
                    for r in range(40)
                ]
            )
        ).reshape(40, -1, 2)
        radius, angle = np.sqrt(-2 * np.log(1 - u[..., 0])), 2 * np.pi * u[..., 1]
        noise = np.stack([radius * np.cos(angle), radius * np.sin(angle)], -1).reshape(
            40, *pixels.shape
        )
        return (
            np.bincount(
                toys.logits(scene.victim, pixels + 255 * 0.25 * noise).argmax(1),
                minlength=toys.CLASSES,
            )
            / 40
        )

    votes = np.rint(40 * assert_scores(scene, "smooth:0.25:40:0.0001", shares)).astype(int)
    expected = [
        v.argmax() if binomtest(v.max(), np.sort(v)[-2:].sum()).pvalue <= 1e-4 else -1
        for v in votes
    ]
    assert -1 in expected
    assert max(expected) >= 0
    assert read(scene.output, "victims/0/clean_prediction").tolist() == expected


@pytest.mark.parametrize(
    ("chain", "cause"),
    [
        ("jpeg:0", "jpeg: quality must be from 1 to 100"),
        ("bits:3:3", "too many settings"),
        ("rp+smooth", "only one of"),
        ("nrp:resnet18", "not a purifier"),
    ],
)
def test_a_wrong_chain_is_refused_before_the_attack(scene, chain, cause):
    assert cause in refusal(*scene.attack("--victims", f"{chain}+{scene.victim_folder}"))
    assert not scene.output.exists()
