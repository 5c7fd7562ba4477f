"""What a release stored must open, whole, in every later one. Never make the files in stored/ again:
a new format adds its own."""

import csv
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

import sweeps
import toys
from command import config_of, rap, read, refusal, summary
from rap import load
from zoo import write_onnx

STORED = Path(__file__).with_name("stored")


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED / "format-1", tmp_path / "sweep")


def test_a_sweep_of_format_1_reports_what_it_did(folder):
    with (STORED / "format-1.csv").open() as file:
        for then, now in zip(csv.DictReader(file), sweeps.rows(folder), strict=True):
            assert then.items() <= now.items()
    page = rap("report", folder, "--format", "html")
    assert all(part in page for part in ("Flatness", "Success against iteration", "Gallery"))


@pytest.mark.parametrize("index", [0, 1])
def test_a_result_of_format_1_loads_exports_and_takes_new_scores(folder, index):
    _, path = sweeps.cells(folder)[index]
    with h5py.File(path) as result:
        assert result.attrs["format_version"] == 1
    before, run = sweeps.arrays(path), load(path)
    assert run.clean.tobytes() == before["clean"] and run.clean.shape == (3, 8, 6, 3)
    assert list(run.snapshots) == [1, 2] and len(run.verdicts) == 6
    rap("export", path, "-o", folder / "images")
    assert np.array_equal(Image.open(folder / "images/image-2.png"), read(path, "adversarial")[2])
    rap("eval", path, "--victims", "random:toy_relu")
    assert len(summary("eval", path)["victims"]) == 3
    assert before.items() <= sweeps.arrays(path).items()


def test_the_same_sweep_finds_its_cells_finished(folder):
    run = load(sweeps.cells(folder)[0][1])
    data = toys.save_dataset(
        folder / "data", toys.Images(run.clean, run.ids, run.labels, run.targets)
    )
    settings = {"surrogate": "random:toy_relu", "method": "mtdi+rap", "precision": "fp32"}
    settings |= {"iterations": 3, "snapshots": [1, 2], "grid": {"targeted": [True, False]}}
    file = sweeps.write(folder / "sweep.yaml", data=data, **settings)
    assert summary("sweep", file, "-o", folder, "--dry-run")["finished"] == 2


def test_scores_of_format_1_are_made_afresh_when_asked_for_and_the_old_ones_kept(folder):
    _, path = sweeps.cells(folder)[0]
    with h5py.File(path) as result:
        name, old = result["victims/0"].attrs["name"], result["victims/0/margin"][:]
    with h5py.File(path, "r+") as result:
        result["victims/0/margin"][:] = old + 100
    (scores,) = summary("eval", path, "--victims", name)["victims"]
    assert scores["mean_margin"] == pytest.approx(old.mean(), abs=1e-3)
    assert summary("eval", path)["victims"][0] == scores
    assert np.array_equal(read(path, "superseded/0/margin"), old + 100)


def test_a_name_of_format_1_that_is_not_utf8_no_longer_shuts_the_result(folder):
    _, path = sweeps.cells(folder)[0]
    with h5py.File(path, "r+") as result:
        result["victims/0"].attrs.create("name", b"mod\xe8le", dtype=h5py.string_dtype())
    assert summary("eval", path)["victims"][0]["name"] == "mod?le"
    assert "mod?le" in rap("report", path)


def test_format_1_is_not_continued_where_the_surrogate_may_have_been_read_otherwise(scene):
    """Format 1 wrote the same record, without identities."""
    surrogate = write_onnx(scene.surrogate.torch, 32, scene.folder / "surrogate.onnx")
    rap(*scene.attack(surrogate=surrogate))
    config = config_of(scene.output)
    del config["surrogates"][0]["identity"]
    with h5py.File(scene.output, "r+") as result:
        del result.attrs["config_crc32"]
        result.attrs["config"] = json.dumps(config)
    assert "an earlier rap" in refusal(*scene.attack(surrogate=surrogate))
    assert summary("eval", scene.output)["n"] == 12
