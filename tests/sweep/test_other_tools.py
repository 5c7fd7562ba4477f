"""Scoring other tools' arrays, and a vision service's saved responses."""

import json

import numpy as np
import pytest

from command import rap, read, refusal, summary


@pytest.fixture
def attacked(scene):
    """The victim's scores in a targeted run with a budget of 4 levels."""
    return summary(
        *scene.attack(
            "--targeted", "--eps", "4/255", "--victims", scene.victim_folder, "--per-image"
        )
    )["victims"]


def scoring(scene, *files):
    return (
        "eval",
        *files,
        "--clean",
        scene.data,
        "--targeted",
        "--victims",
        scene.victim_folder,
        "--per-image",
    )


@pytest.mark.parametrize(
    ("dtype", "scale", "axes"),
    [("f4", 1, (0, 3, 1, 2)), ("f8", 255, (0, 1, 2, 3)), ("u1", None, (0, 3, 1, 2))],
)
def test_arrays_score_as_the_run_that_made_them(scene, attacked, dtype, scale, axes):
    images = read(scene.output, "adversarial")
    images = images.transpose(axes)
    for i, image in enumerate(images):
        np.save(
            scene.folder / f"batch_{i}.npy",
            np.ascontiguousarray(image[None] / 255 * (scale or 255) + (not scale) * 1e-6, dtype),
        )
    scores = summary(
        *scoring(scene, *sorted(scene.folder.glob("batch_*.npy"))),
        *(["--scale", scale] if scale else []),
    )
    assert scores["victims"] == attacked
    assert scores["budget"] == {"levels": 16, "largest_change": 4, "images_over": 0}


def test_images_over_the_budget_are_scored_and_counted(scene):
    images = scene.images.pixels.copy()
    images[3, 0, 0, 0] ^= 32
    np.save(scene.folder / "a.npy", images)
    command = (*scoring(scene, scene.folder / "a.npy"), "--eps", "31/255")
    assert summary(*command)["budget"] == {"levels": 31, "largest_change": 32, "images_over": 1}
    assert "1 images are over the budget of 31/255" in rap(*command)


def test_wrong_arrays_are_refused(scene):
    path, command = scene.folder / "a.npy", scoring(scene, scene.folder / "a.npy")
    np.save(path, scene.images.pixels.astype("f4"))
    assert "with --scale" in refusal(*command)
    assert "not from 0 to --scale 1" in refusal(*command, "--scale", 1)
    np.save(path, scene.images.pixels / 255)
    assert "would be black" in refusal(*command, "--scale", 255)
    path.write_bytes(path.read_bytes()[:-9])
    assert "truncated" in refusal(*command, "--scale", 1)
    np.save(path, scene.images.pixels[:, :20])
    assert "32x20 pixels" in refusal(*command)
    np.save(path, np.array([{}]))
    assert "not bytes or floats" in refusal(*command)


def response(rank, word):
    """Twelve labels in reverse order, of which the one at `rank` is the word."""
    return {
        "labelAnnotations": [
            {"description": word if r == rank else "Sky", "score": 1 - r / 20}
            for r in reversed(range(12))
        ]
    }


@pytest.mark.parametrize("layout", ["file", "folder"])
@pytest.mark.parametrize(
    "synonyms",
    [
        '5,dog,"puppy, small"\n6,cat\n7,ape\n8,eel\n',
        "\ufeffMy words\r\nclass;words\r\n5;Dog;puppy, small\r\n\r\n6;cat;\r\n8;eel\r\n7;ape",
    ],
)
def test_responses_are_scored_by_their_top_ten(scene, attacked, layout, synonyms):
    answers = [
        response(0, "Puppy, small"),
        response(9, "CAT"),
        response(10, "ape"),
        response(0, "dog"),
        {"error": {}},
        *[{}] * 7,
    ]
    path = scene.folder / "responses"
    if layout == "file":
        path.write_text(json.dumps({"responses": answers}))
    else:
        path.mkdir()
        for i, answer in enumerate(answers[:6]):
            (path / f"image-{i}.json").write_text(
                json.dumps({"responses": [answer]} if i % 2 else answer)
            )
    (scene.folder / "words.csv").write_bytes(synonyms.encode())
    command = ("eval", scene.output, "--responses", path, "--synonyms", scene.folder / "words.csv")
    (service,) = summary(*command, "--per-image")["victims"]
    assert [image["success"] for image in service["images"]] == [True, True, False, False]
    assert (service["n"], service["success_rate"], service["mean_margin"]) == (4, 0.5, None)

    (scene.folder / "words.csv").write_text("5,dog\n")
    assert "no line for class 6" in refusal(*command)
