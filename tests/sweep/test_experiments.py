"""Every file in experiments/ runs, with toy networks in place of its models."""

import csv
from pathlib import Path

import pytest
import yaml

import sweeps
from command import config_of, rap, refusal

FOLDER = Path(__file__).parents[2] / "experiments"
FILES = {path.stem: yaml.safe_load(path.read_text()) for path in sorted(FOLDER.glob("*.yaml"))}
# The toy has no other layers, and needs no more copies.
OVERRIDES = {
    "ten-targets": ["ttp.generator=random:ttp"],
    "linbp-ila": ["ila.iterations=2"],
    "transferattack": [
        "ops.samples=1",
        *(f"{name}.layer=layer2" for name in ("ila", "rpa", "naa")),
    ],
}
TOY = "random:toy_relu"


def grids(settings):
    listed = settings["grid"]
    return [settings | grid for grid in (listed if isinstance(listed, list) else [listed])]


def listed(value):
    return value if isinstance(value, list) else [value]


@pytest.mark.parametrize("name", FILES)
def test_it_runs_and_reports(scene, name):
    settings = FILES[name]
    victims = settings.get("victims", [])
    catalogue = {line.split()[0] for line in rap("models").splitlines() if line}
    surrogates = [
        model
        for grid in grids(settings)
        for group in listed(grid["surrogate"])
        for model in group.split(",")
    ]
    assert {model.split("+")[-1] for model in victims + surrogates} <= catalogue

    folder = scene.folder / "out"
    command = (
        *("sweep", FOLDER / f"{name}.yaml", "-o", folder, "--data", scene.data, "--surrogate", TOY),
        *(
            "--victims",
            TOY,
            "--limit",
            2,
            "--size",
            8,
            "--iterations",
            1 if name == "transferattack" else 2,
        ),
    )
    rap(*command, *(word for pair in OVERRIDES.get(name, []) for word in ("--set", pair)))
    assert len(sweeps.rows(folder)) == len(sweeps.cells(folder)) > 1
    assert "Missing" not in rap("report", folder, "--format", "html")


def test_they_cover_every_published_figure():
    covered = {
        (settings.get("table"), goal, surrogate, method, victim)
        for settings in FILES.values()
        for grid in grids(settings)
        for goal in listed(grid.get("targeted", "target" in grid))
        for surrogate in (
            [",".join(listed(grid["surrogate"]))] if "surrogate" in settings else grid["surrogate"]
        )
        for method in grid["method"]
        for victim in settings.get("victims", [])
    }
    with (FOLDER / "rap-paper.csv").open() as file:
        published = {
            (
                row["table"],
                row["goal"] == "targeted",
                row["surrogate"],
                row["method"],
                row["victim"],
            )
            for row in csv.DictReader(file)
        }
    assert published <= covered


def test_one_method_can_be_picked_out_of_a_table(scene):
    models = ("--surrogate", TOY, "--victims", TOY, "--data", scene.data, "--iterations", 1)
    command = ("sweep", FOLDER / "single-untargeted.yaml", "-o", scene.folder / "row", *models)
    assert "no cell's method" in refusal(*command, "--method", "mi", "--set", "rap.steps=2")
    rap(*command, "--method", "mi")
    assert [row["method"] for row in sweeps.rows(scene.folder / "row")] == ["mi"]


def test_a_target_applies_to_the_targeted_cells_alone(scene):
    grid = {"targeted": [False, True], "target": [3, 4]}
    rap("sweep", sweeps.toy_sweep(scene, method="mi", grid=grid), "-o", scene.folder / "out")
    settings = [config_of(path)["settings"] for _, path in sweeps.cells(scene.folder / "out")]
    goals = [(each["targeted"], each["target"]) for each in settings]
    assert goals == [(False, None), (True, "3"), (True, "4")]
    file = sweeps.toy_sweep(scene, targeted=False, target=3)
    assert "false in every cell" in refusal("sweep", file, "-o", scene.folder / "none")
