"""The Python package, against the command and PyTorch."""

import gc
import io
import os
import signal
import threading
import time

import h5py
import numpy as np
import pytest
import torch
from torch import nn
from tqdm import tqdm

import command
import rap
import sweeps
import toys

METHOD = {"method": "mtdai+rap-ls", "iterations": 3, "settings": {"rap.start": 1, "rap.steps": 2}}
FORMS = {
    "bytes": lambda pixels: pixels,
    "doubles, channels first": lambda pixels: pixels.transpose(0, 3, 1, 2) / 255,
    "tensor": lambda pixels: toys.as_input(pixels).requires_grad_(),
    "tensor of bytes": torch.from_numpy,
}


def arguments(scene):
    return scene.images.pixels, scene.images.labels, scene.images.targets


@pytest.mark.parametrize("form", FORMS)
def test_it_gives_the_commands_bytes_and_figures(scene, form):
    victims = [f"rp:2+{scene.victim_folder}", scene.victim_folder]
    options = ("--targeted", "--set", "rap.start=1", "--set", "rap.steps=2", "--snapshots", 2)
    theirs = command.summary(
        *scene.attack(*options, "--victims", ",".join(map(str, victims)), method="mtdai+rap-ls")
    )
    pixels, labels, targets = arguments(scene)
    images, ids = FORMS[form](pixels), scene.images.ids
    common = {"victims": victims, "ids": ids}
    run = rap.attack(
        images, labels, targets, surrogate=scene.surrogate_folder, snapshots=[2], **common, **METHOD
    )
    assert sweeps.arrays(run.path) == sweeps.arrays(scene.output)
    assert run.config["key"] == command.config_of(scene.output)["key"]

    compiled = rap.Attack(scene.surrogate_folder, partners=(images, labels), **METHOD)
    expected = FORMS[form](command.read(scene.output, "adversarial"))
    for ours in (run.adversarial, compiled(images, labels, targets, ids=ids)):
        assert type(ours) is type(expected) and ours.shape == expected.shape
        assert abs(ours - expected).max() < 1e-6

    scores = rap.score(run.adversarial, labels, targets, clean=images, **common)
    for key in ("success_rate", "clean_accuracy", "mean_margin"):
        figures = pytest.approx([victim[key] for victim in theirs["victims"]])
        assert list(scores.table[key]) == figures and list(run.table[key]) == figures
    assert scores.verdicts.equals(run.verdicts)
    assert scores.summary["budget"] == {"levels": 16, "largest_change": 6, "images_over": 0}


def test_arrays_are_resized_labelled_and_aimed_as_files_are(scene):
    options = {"size": 20, "crop": 0.8, "target": "random", "method": "mi", "iterations": 2}
    common = {"surrogate": scene.surrogate_folder, **options}
    order = np.argsort(scene.images.ids)
    with pytest.warns(rap.Notice, match="no labels"):
        files = rap.attack(sorted((scene.data / "images").iterdir()), **common)
    with pytest.warns(rap.Notice, match="no labels"):
        arrays = rap.attack(scene.images.pixels[order], ids=files.ids, **common)
    assert sweeps.arrays(files.path) == sweeps.arrays(arrays.path)


def test_a_temporary_result_lasts_as_long_as_its_object(scene):
    run = rap.attack(*arguments(scene), surrogate=scene.surrogate_folder, method="fgsm")
    path = run.path
    assert list(rap.score(run, victims=scene.victim_folder).table.n) == [12] == list(run.table.n)
    del run
    gc.collect()
    assert not path.parent.exists()


def test_a_module_is_a_surrogate_and_a_victim_and_is_left_as_it_was(scene):
    module = nn.DataParallel(scene.victim.torch).train()
    named = rap.Model.from_torch(
        scene.victim.torch.network,
        32,
        mean=toys.MEAN,
        std=toys.STD,
        name="mine",
        path=scene.folder / "kept.onnx",
    )
    victims = [module, f"bits:8+{named}", scene.folder / "kept.onnx", scene.victim_folder]
    run = rap.attack(*arguments(scene), surrogate=module, victims=victims, method="i", iterations=5)
    assert module.training and module.module.training

    logits = toys.logits(scene.victim, run.adversarial) if module.eval() else None
    for _, rows in run.verdicts.groupby("name"):
        assert list(rows.prediction) == list(logits.argmax(1))
        assert (rows.margin > rows.clean_margin).all()
    assert run.table.name[0].startswith("Normalised-") and run.table.name[1] == "bits:8+mine"
    assert list(run.table.white_box) == [True] * 4
    assert "model.onnx" not in str(run.config)
    with pytest.raises(rap.InputError, match="must not exist"):
        rap.Model.from_torch(module, 32, path=scene.folder / "kept.onnx")


def test_autograd_goes_through_a_classifier():
    pair = toys.toy()
    images = torch.rand(23, 3, 20, 24, generator=torch.Generator().manual_seed(0)) * 1.2 - 0.1
    gradients = []
    for model in (pair.torch, rap.Classifier(pair.rap), rap.Classifier(pair.torch)):
        x = images.clone().requires_grad_()
        nn.functional.cross_entropy(model(x.flip(3)), torch.arange(23) % 10).backward()
        gradients.append(x.grad)
    for ours in gradients[1:]:
        assert (ours - gradients[0]).norm() < 1e-4 * gradients[0].norm()


def test_a_sweep_loads_as_a_table_and_arrays(scene):
    grid = {"eps": ["1/255", "3/255"], "rap.steps": [1, 2]}
    file = sweeps.toy_sweep(scene, grid=grid, victims=[f"-a={scene.victim_folder}"], snapshots=[1])
    command.rap("sweep", file, "-o", scene.folder / "grid")
    sweep = rap.load_sweep(scene.folder / "grid")
    assert list(sweep.table["rap.steps"]) == [1, 2, 1, 2] and set(sweep.table.name) == {"-a"}
    for row, (_, path) in zip(sweep.table.itertuples(), sweeps.cells(sweep.path), strict=True):
        run = sweep.results[row.file]
        assert abs(run.adversarial.astype(int) - run.clean).max() == int(row.eps[0])
        assert row.success_rate == pytest.approx(run.verdicts.success.mean())
        assert np.array_equal(run.snapshots[1], command.read(path, "snapshots")[0])
        assert run.ids == scene.images.ids and run.targets is None

    with h5py.File(path, "r+") as result:
        result.attrs["format_version"] = 3
    with pytest.raises(rap.InputError, match="format version 3"):
        rap.load(path)
    with pytest.raises(rap.InputError, match="load_sweep"):
        rap.load(sweep.path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"images": np.zeros((2, 8, 8), np.uint8)}, r"\(N, 3, H, W\)"),
        ({"images": np.zeros((0, 8, 8, 3), np.uint8)}, r"\(N, 3, H, W\)"),
        ({"images": np.zeros((2, 8, 8, 3), int)}, "not int64"),
        ({"images": np.full((2, 8, 8, 3), -2.1)}, "not normalised"),
        ({"images": np.full((2, 8, 8, 3), 200.0)}, "from 0 to 1"),
        ({"images": np.full((2, 8, 8, 3), np.nan)}, "from 0 to 1"),
        ({"images": "absent/"}, "from a label file"),
        ({"labels": [0]}, "2 whole numbers"),
        ({"labels": np.eye(2)}, "2 whole numbers"),
        ({"labels": [0, -1]}, "negative class"),
        ({"labels": [0, 2**32]}, "but the model has 10 classes"),
        ({"targets": [0, 10]}, "image 1 has the target 10"),
        ({"targets": [0, 1], "target": 3}, "either targets or target"),
        ({"targeted": True}, "no targets"),
        ({"ids": ["a", "a"]}, "same name"),
        ({"ids": ["a"]}, "1 ids for 2 images"),
        ({"ids": ["a", "b\0"]}, "NUL"),
        ({"eps": 16}, "write 16/255"),
        ({"rap_steps": 2}, "did you mean 'rap.steps'"),
        ({"scale": 255}, "does not take the setting scale"),
        ({"eps": 0.1, "settings": {"eps": 0.2}}, "given twice"),
        ({"surrogate": 3}, "not int"),
        ({"surrogate": toys.toy().rap}, "has no file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_an_exception_that_names_the_cause(scene, change, cause):
    given = {
        "images": toys.pictures(2, 8, 8),
        "labels": [0, 1],
        "surrogate": scene.surrogate_folder,
    }
    with pytest.raises(rap.InputError, match=cause):
        rap.attack(**given | change, output=scene.output)
    assert not list(scene.folder.glob("run.h5*"))


def test_settings_that_would_be_ignored_are_refused(scene):
    with pytest.raises(rap.InputError, match="does not take the setting size"):
        rap.Attack(scene.surrogate.rap, size=16)(*arguments(scene))
    with pytest.raises(rap.InputError, match="takes targets with its images"):
        rap.Attack(scene.surrogate.rap, target=3)(*arguments(scene))
    with pytest.raises(rap.InputError, match="does not take the setting iterations"):
        rap.score(*arguments(scene), victims=scene.victim_folder, iterations=3)


def test_ctrl_c_stops_it_while_other_threads_run_and_the_call_then_resumes(scene):
    options = {"surrogate": scene.surrogate_folder, "method": "mi", "iterations": 100, "batch": 1}
    options |= {"images": scene.images.pixels, "labels": scene.images.labels}

    def interrupt():
        deadline = time.monotonic() + 60
        while not list(scene.parts.glob("*.h5")) and time.monotonic() < deadline:
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        rap.attack(output=scene.output, **options)
    assert signal.signal(signal.SIGINT, handler) is signal.default_int_handler
    assert not scene.output.exists()
    with pytest.warns(rap.Notice, match="resuming"):
        resumed = rap.attack(output=scene.output, **options)
    assert np.array_equal(resumed.adversarial, rap.attack(**options).adversarial)


def test_progress_goes_to_tqdm_and_a_callbacks_exception_comes_through(scene):
    bars = []

    def progress(**facts):
        bars.append(tqdm(file=io.StringIO(), **facts))
        return bars[-1]

    attack = rap.Attack(scene.surrogate.rap, method="rap", iterations=4)
    expected = attack(*arguments(scene), progress=progress)
    assert [(bar.n, bar.total, bar.disable) for bar in bars] == [(12 * 36, 12 * 36, True)]
    with pytest.raises(ZeroDivisionError):
        attack(*arguments(scene), observe=lambda trace: 1 / trace.iteration)
    assert np.array_equal(attack(*arguments(scene)), expected)
