"""A report labels all that differs, pools only repeats and pairs only the same inputs."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy import stats

import sweeps
import toys
from command import config_of, rap, read, refusal, run
from reports import Page, numbers, sweep
from toys import Images
from zoo import write_onnx

FORMAT_1 = Path(__file__).parents[1] / "io" / "stored" / "format-1"


@pytest.fixture
def result(scene):
    """Makes a small result. `surrogate` and `victims` are as written on the command line."""

    def make(
        name,
        *options,
        method="mi",
        data=None,
        surrogate="surrogate",
        victims="victim",
        iterations=2,
    ):
        command = ("attack", data or scene.data, "-o", f"{name}.h5", "--method", method)
        models = ("--surrogate", surrogate, "--victims", victims, "--no-label-check")
        rap(*command, *models, "--iterations", iterations, *options, cwd=scene.folder)
        return scene.folder / f"{name}.h5"

    return make


def set_mean(folder, mean):
    config = json.loads((folder / "config.json").read_text())
    config["pretrained_cfg"]["mean"] = [mean] * 3
    (folder / "config.json").write_text(json.dumps(config))


def test_a_methods_own_schedule_is_in_its_label_and_is_not_taken_for_raps_effect(scene):
    file = scene.folder / "ni.yaml"
    models = {"surrogate": scene.surrogate_folder, "victims": scene.victim_folder}
    sweeps.write(file, **models, limit=2, size=8, grid={"method": ["ni", "ni+rap-fast"]})
    rap("sweep", file, "--data", scene.data, "-o", scene.folder / "out")
    page = Page(scene.folder / "out")
    labels = ["ni, step=1.6/255, iterations=10", "ni+rap-fast, step=2/255, iterations=400"]
    assert page.labels() == [row[0] for row in page.tables["Success, %"][1:]] == labels
    assert not page.pairs()
    assert "differ in other settings too" in page.paragraph("Not paired")
    assert [row["iterations"] for row in sweeps.rows(scene.folder / "out")] == ["10", "400"]


def test_rap_is_paired_with_the_row_that_is_otherwise_equal(scene):
    grid = {"eps": ["1/255", "4/255"], "method": ["mi", "mi+rap", "mi+rap-ls"]}
    page = Page(sweep(scene, grid=grid, limit=2))
    assert {pair for pair in page.pairs() if "rap" in pair[0]} == {
        (f"mi+{variant}, eps={eps}", f"mi, eps={eps}")
        for eps in grid["eps"]
        for variant in ("rap", "rap-ls")
    }
    assert len(page.tables["Success, %"]) == 3


def test_a_row_in_which_rap_never_starts_is_named(scene):
    page = Page(sweep(scene, grid={"rap.start": [0, 3]}, limit=2))
    assert "rap.start is 3" in page.paragraph("The iterations end before RAP starts")


@pytest.mark.parametrize(
    ("ours", "theirs", "labels"),
    [
        ((), ("--snapshots", 1), ["snapshots=none", "snapshots=1"]),
        (("--size", 8), ("--size", 8, "--crop", 0.5), ["crop=1", "crop=0.5"]),
        (("--targeted",), ("--target", 3), ["target=file", "target=3"]),
        (("--target", "random"), ("--target", 3), ["target=random", "target=3"]),
        (("--target", 4), ("--target", 3), ["target=4", "target=3"]),
        ((), ("--limit", 3), ["n=", "n=3"]),
        ((), ("--eps", "0.062745"), ["eps=16/255", "eps=15.999975/255"]),
        ((), ("--set", "mi.decay=0.5"), ["mi.decay=1", "mi.decay=0.5"]),
    ],
    ids=str,
)
def test_runs_that_differ_in_more_than_the_seed_are_not_pooled(result, ours, theirs, labels):
    found = Page(result("a", *ours), result("b", *theirs, "--seed", 1)).labels()
    assert len(found) == 2
    assert all(label in text for label, text in zip(labels, found, strict=True))


def test_ten_targets_pools_its_classes_and_names_them_if_rows_have_others(result):
    protocol = ("--protocol", "ten-targets", "--size", 8, "--target")
    paths = [result(f"{m}{t}", *protocol, t, method=m) for m in ("mi", "i") for t in (3, 4)]
    page = Page(*paths)
    assert page.labels() == ["mi", "i"] and page.pairs() == [("i", "mi")]
    assert Page(*paths[:3]).labels() == ["mi, targets=3,4", "i, targets=3"]


def test_only_the_same_pixels_labels_and_targets_are_paired(scene, result):
    images = scene.images
    other = Images(255 - images.pixels, images.ids, images.labels, images.targets)
    other = toys.save_dataset(scene.folder / "other", other)
    paths = [result("a"), result("b", method="i", data=other), result("c", method="ti", data=other)]
    page = Page(*paths)
    assert [[label.split(",")[0] for label in pair] for pair in page.pairs()] == [["ti", "i"]]
    assert page.paragraph("Not paired").startswith("Not paired: i, data=")

    drawn = ("--target", "random", "--seed")
    first = result("d", *drawn, 0)
    assert not Page(first, result("e", *drawn, 1, method="i")).pairs()
    assert Page(first, result("f", *drawn, 0, method="i")).pairs() == [("i", "mi")]


def test_repeats_with_drawn_targets_are_paired_seed_by_seed(scene):
    grid = {"method": ["i", "mi"], "seed": [0, 1, 2]}
    folder = sweep(scene, grid=grid, target="random")
    margins = [read(path, "victims/0/margin") for _, path in sweeps.cells(folder)]
    before, after = np.reshape(margins, (2, 3, -1)).astype(float).mean(1)
    (row,) = Page(folder).tables["Paired differences"][1:]
    expected = [(after - before).mean(), *stats.ttest_rel(after, before).confidence_interval()]
    assert numbers(row[6:8]) == pytest.approx(expected, abs=0.0051)


def test_the_interval_of_a_difference_stays_within_100_points(scene, result):
    """One of two images is fooled, where Student's interval is 50 +- 635."""
    logits = scene.surrogate.torch(toys.as_input(scene.images.pixels[:2]))
    labels = [int(logits[0].argmax()), int(logits[1].argmin())]
    data = toys.save_dataset(
        scene.folder / "two", Images(scene.images.pixels[:2], "ab", labels, [0, 0])
    )
    common = {"data": data, "victims": "surrogate", "iterations": 10}
    paths = result("a", "--eps", 0, **common), result("b", "--eps", "0.9", **common)
    (row,) = Page(*paths).tables["Paired differences"][1:]
    assert row[3:5] == ["+50.0", "-100.0 to +100.0"]


def test_a_file_given_twice_counts_once_and_an_equal_one_gets_its_own_row(scene, result):
    first, second = result("a"), result("b")
    (scene.folder / "link.h5").symlink_to(first)
    again = first, scene.folder / "data" / ".." / "a.h5", scene.folder / "link.h5"
    assert len(sweeps.rows(*again)) == 1
    assert "Runs" not in Page(*again).tables["Details"][0]
    assert Page(first, second).labels() == [f"mi, file={first}", f"mi, file={second}"]


def test_a_model_under_two_names_is_one_model(scene, result):
    shutil.copytree(scene.victim_folder, scene.folder / "copy")
    paths = result("a"), result("b", method="i", surrogate="./surrogate", victims="copy")
    page = Page(*paths)
    assert page.tables["Success, %"][0] == ["Method", "victim"]
    assert page.pairs() == [("i", "mi")] and "Missing" not in page.tables
    assert {(row["surrogate"], row["name"]) for row in sweeps.rows(*paths)} == {
        ("surrogate", "victim")
    }


def test_two_models_under_one_name_stay_apart(scene, result):
    first = result("a")
    set_mean(scene.victim_folder, 0.3)
    second = result("b", "--seed", 1)
    set_mean(scene.surrogate_folder, 0.3)
    rows = sweeps.rows(first, second, result("c", "--seed", 2))
    surrogates, victims = ([row[key] for row in rows] for key in ("surrogate", "name"))
    assert surrogates[0] == surrogates[1] != surrogates[2]
    assert victims[0] != victims[1] == victims[2]
    assert all(name.startswith("victim [") for name in victims)


def test_a_result_of_format_1_shares_a_table_with_a_new_one(scene, result):
    _, old = sweeps.cells(FORMAT_1)[1]
    ids = [name.decode() for name in read(old, "id")]
    images = Images(read(old, "clean"), ids, read(old, "label"), [0] * len(ids))
    models = {"surrogate": "random:toy_relu", "victims": "random:toy_smooth"}
    data = toys.save_dataset(scene.folder / "then", images)
    options = ("--snapshots", "1,2", "--precision", "fp32")
    new = result("new", *options, method="mtdi", iterations=3, data=data, **models)
    page = Page(old, new)
    assert page.pairs() == [("mtdi+rap", "mtdi")]
    assert page.tables["Success, %"][0][1:] == ["random:toy_smooth", "jpeg:75+random:toy_relu"]


def test_an_onnx_surrogate_of_format_1_is_no_repeat_of_a_later_one(scene, result):
    write_onnx(scene.surrogate.torch, 32, scene.folder / "s.onnx")
    old, new = (result(seed, "--seed", seed, surrogate="s.onnx") for seed in (0, 1))
    assert Page(old, new).labels() == ["mi"]
    config = config_of(old)
    del config["surrogates"][0]["identity"]
    with h5py.File(old, "r+") as file:
        file.attrs["config"] = json.dumps(config)
        del file.attrs["config_crc32"]
    page = Page(old, new)
    assert page.labels() == ["mi, onnx-import=format-1", "mi, onnx-import=current"]
    assert page.pairs()


def test_a_score_that_is_not_of_the_indexs_victim_counts_as_missing(scene):
    folder = sweep(scene, grid={"eps": ["1/255", "2/255"]}, limit=2)
    set_mean(scene.victim_folder, 0.3)
    shutil.copy(folder / "sweep.json", folder / "earlier.json")
    sweep(scene, "--shard", "1/2", grid={"eps": ["1/255", "3/255"]}, limit=2)
    stale = sweeps.cells(folder)[0][1]
    assert len(read(stale, "victims/0/margin")) == 2
    page = Page(folder)
    assert page.tables["Missing"][1:] == [["eps=1/255", str(scene.victim_folder)]]
    assert page.labels() == ["mtdi+rap, eps=3/255"]
    earlier = Page(folder / "earlier.json")
    assert earlier.labels() == ["mtdi+rap, eps=1/255", "mtdi+rap, eps=2/255"]


def test_a_damaged_cell_is_named_and_the_others_are_reported(scene):
    folder = sweep(scene, grid={"eps": ["1/255", "2/255", "3/255"]}, limit=2)
    (_, cut), (_, hollow), _ = sweeps.cells(folder)
    cut.write_bytes(cut.read_bytes()[:2000])
    with h5py.File(hollow, "r+") as file:
        del file["victims/0/margin"]
    page = Page(folder)
    assert page.labels() == ["mtdi+rap, eps=3/255"]
    for row, path in zip(page.tables["Missing"][1:], (cut, hollow), strict=True):
        assert path.name in row[1]
    assert cut.name in run("report", folder, "--format", "csv").stderr
    assert cut.name in refusal("report", cut)


def test_an_image_whose_target_is_its_label_counts_nowhere(scene, result):
    target = int(scene.images.labels[0])
    kept = scene.images.labels != target
    paths = [result(method, "--target", target, method=method) for method in ("i", "mi")]
    before, after = (read(path, "victims/0/margin")[kept].astype(float) for path in paths)
    row, page = sweeps.rows(paths[0])[0], Page(*paths)
    assert (int(row["n"]), int(row["left_out"])) == (kept.sum(), (~kept).sum())
    assert float(row["mean_margin"]) == pytest.approx(before.mean())
    assert float(row["l2"]) == pytest.approx(read(paths[0], "l2")[kept].mean())
    expected = [(after - before).mean(), *stats.ttest_rel(after, before).confidence_interval()]
    assert numbers(page.tables["Paired differences"][1][6:8]) == pytest.approx(expected, abs=0.0051)
    assert f"i ({(~kept).sum()} of {len(kept)})" in page.paragraph("Images whose target")


def test_the_budget_in_force_is_shown_in_levels(result):
    path = result("a", "--eps", "0.031", iterations=10)
    costs = dict(zip(*Page(path).tables["Cost and distortion, for each image"], strict=True))
    assert costs["Budget"] == "7/255"
    assert int(sweeps.rows(path)[0]["budget"]) == read(path, "linf").max() == 7
