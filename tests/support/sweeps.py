"""Writing sweep files and reading what they give."""

import csv
import io
import json

import h5py

from command import rap


def write(path, **settings):
    """JSON is YAML too."""
    path.write_text(json.dumps(settings, default=str, ensure_ascii=False))
    return path


def toy_sweep(scene, name="sweep.yaml", **settings):
    common = {
        "data": scene.data,
        "surrogate": scene.surrogate_folder,
        "victims": [scene.victim_folder],
        "method": "mtdi+rap",
        "iterations": 3,
    }
    return write(scene.folder / name, **common | settings)


def cells(folder):
    """Each cell's axes and file, in the order of the sweep file."""
    index = json.loads((folder / "sweep.json").read_text())
    return [(cell["grid"], folder / "cells" / cell["file"]) for cell in index["cells"]]


def arrays(path):
    """The bytes of every dataset in a result."""
    found = {}

    def add(name, item):
        if isinstance(item, h5py.Dataset):
            found[name] = list(item) if item.dtype == object else item[:].tobytes()

    with h5py.File(path) as result:
        result.visititems(add)
    return found


def contents(folder):
    """It also checks that nothing but finished results is left."""
    files = [path for _, path in cells(folder)]
    assert sorted((folder / "cells").iterdir()) == sorted(files)
    return {path.name: arrays(path) for path in files}


def rows(*inputs):
    return list(csv.DictReader(io.StringIO(rap("report", *inputs, "--format", "csv"))))
