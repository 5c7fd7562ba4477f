"""-o replaces only an unedited report, and no control character reaches a page."""

import csv
import os
import shutil
from xml.etree import ElementTree

import pytest

import sweeps
from command import rap, refusal, run
from reports import sweep

FLATNESS = ("flatness", "--directions", 1, "--points", 3)


@pytest.mark.parametrize("extension", ["txt", "html", "csv", "md", "tex", "svg"])
def test_a_report_replaces_itself_but_not_an_edited_one(scene, extension):
    rap(*scene.attack("--limit", 2, "--victims", scene.victim_folder))
    path = scene.folder / f"paper.{extension}"
    command = (*(FLATNESS if extension == "svg" else ["report"]), scene.output, "-o", path)
    rap(*command)
    first = path.read_text()
    rap("eval", scene.output, "--victims", scene.surrogate_folder)
    rap(*command, *(("--range", 2) if extension == "svg" else ()))
    second = path.read_text()
    assert second != first
    if extension == "svg":
        ElementTree.parse(path)
    if extension == "csv":
        with path.open() as file:
            for saved, printed in zip(csv.DictReader(file), sweeps.rows(scene.output), strict=True):
                assert saved.keys() - printed.keys() == {"checksum"}
                assert printed.items() <= saved.items()
    for edited in (second.replace("0", "1", 1), second + "x", "Our paper\n"):
        path.write_text(edited)
        assert "it is kept" in refusal(*command)
        assert path.read_text() == edited


def test_other_files_are_kept_and_other_formats_refused(scene):
    rap(*scene.attack("--limit", 2))
    os.mkfifo(scene.folder / "pipe.txt")
    labels = next(scene.data.glob("*.csv"))
    before = labels.read_bytes()
    for path in (labels, scene.output, scene.folder / "pipe.txt", scene.data):
        assert "it is kept" in refusal("report", scene.output, "-o", path, timeout=60)
    assert labels.read_bytes() == before
    for options in ((), ("--format", "text")):
        assert "as .pdf" in refusal("report", scene.output, "-o", scene.folder / "a.pdf", *options)
    assert not (scene.folder / "a.pdf").exists()


def test_no_control_character_reaches_a_page(scene):
    controls = "\x9b\u202e\u2066"
    folder = sweep(scene, title=f"é{controls[1:]}x", limit=2)
    outputs = [rap("report", folder, "--format", f) for f in ("text", "html", "markdown", "latex")]
    assert all("é??x" in output for output in outputs)
    odd = shutil.copy(sweeps.cells(folder)[0][1], scene.folder / f"{controls}.h5")
    for command in (("report", "--format", "csv"), FLATNESS, (*FLATNESS, "--json")):
        done = run(*command, odd)
        assert done.returncode == 0
        outputs.append(done.stdout + done.stderr)
    assert not set(controls) & set("".join(outputs))
