"""Results and sweeps as arrays and tables. pandas and h5py take long to import, so they wait."""

from __future__ import annotations

import io
import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rap._arrays import Array, Form, Values
from rap._job import Name, run_job
from rap._native import InputError
from rap._scratch import Scratch

if TYPE_CHECKING:
    from pandas import DataFrame

TEXT_COLUMNS = "surrogate", "method", "name", "file"


def _table_of(paths: Sequence[Name]) -> DataFrame:
    import pandas as pd

    text = io.StringIO(run_job("report", paths, b"csv"))
    table = pd.read_csv(
        text, dtype=dict.fromkeys(TEXT_COLUMNS, str), keep_default_na=False, na_values=[""]
    )
    return table.replace(r"^'(?=[=+@-])", "", regex=True)  # which guards a spreadsheet


class Scores:
    """What `rap eval --json --per-image` prints, as `summary`."""

    def __init__(self, text: str) -> None:
        self.summary: dict[str, Any] = json.loads(text)

    def __repr__(self) -> str:
        return self.table.to_string()

    @property
    def table(self) -> DataFrame:
        """A row for each victim."""
        import pandas as pd

        return pd.DataFrame(
            {key: value for key, value in victim.items() if key not in ("images", "ci95")}
            | dict(zip(("ci95_low", "ci95_high"), victim["ci95"] or (None, None), strict=True))
            for victim in self.summary["victims"]
        )

    @property
    def verdicts(self) -> DataFrame:
        """A row for each victim and image."""
        import pandas as pd

        victims = self.summary["victims"]
        return pd.DataFrame({"name": v["name"]} | image for v in victims for image in v["images"])


def _open(path: Path) -> Any:
    import h5py

    try:
        return h5py.File(path, locking=False)  # it is never changed in place
    except OSError as error:
        raise InputError(f"{path} is missing, or is not a result") from error


def _run_in(file: Any) -> list[object]:
    """What determines a result's images. Adding scores replaces the file, but keeps this."""
    config = json.loads(file.attrs["config"])
    return [config.get(name) for name in ("key", "precision", "device", "rap", "libraries")]


class Result:
    """A run in a result file. Arrays are read on first use, and refused if the file has by then
    been replaced by another run's.

    Images have the form in which attack() got them, or else are uint8 of the shape (N, H, W, 3).
    """

    _form = Form()
    _held: Scratch | None = None  # the folder of a temporary file

    def __init__(self, path: Name) -> None:
        self.path = Path(path).absolute()
        self._run: list[object] | None = None
        if self.path.exists():  # or else its first run will be the one
            self._open().close()

    def __fspath__(self) -> str:
        if self.path.exists():
            self._open().close()
        return str(self.path)

    def __repr__(self) -> str:
        return f"rap.Result({str(self.path)!r})"

    def __getstate__(self) -> dict[str, Any]:
        """A temporary file goes along, since it ends with the object that is pickled."""
        content = self.path.read_bytes() if self._held else None
        return {"path": self.path, "run": self._run, "form": self._form, "content": content}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.path, self._run, self._form = state["path"], state["run"], state["form"]
        if state["content"] is not None:
            self._held = Scratch()
            self.path = self._held.path / self.path.name
            self.path.write_bytes(state["content"])

    def _open(self) -> Any:
        file = _open(self.path)
        run = _run_in(file)
        self._run = self._run or run
        if run != self._run:
            file.close()
            raise InputError(f"{self.path} now holds another run; give each run its own output")
        return file

    def _read(self, name: str) -> Any:
        with self._open() as file:
            return file[name][:] if name in file else None

    @cached_property
    def adversarial(self) -> Values:
        return self._form.restore(self._read("adversarial"))

    @cached_property
    def clean(self) -> Values:
        return self._form.restore(self._read("clean"))

    @cached_property
    def snapshots(self) -> dict[int, Values]:
        """The images by iteration."""
        iterations = self.config["settings"]["snapshots"]
        images = self._read("snapshots") if iterations else ()
        return dict(zip(iterations, map(self._form.restore, images), strict=True))

    @cached_property
    def ids(self) -> list[str]:
        return [name.decode() for name in self._read("id")]

    @cached_property
    def labels(self) -> Array:
        labels: Array = self._read("label")
        return labels

    @cached_property
    def targets(self) -> Array | None:
        targets: Array | None = self._read("target")
        return targets

    @cached_property
    def config(self) -> dict[str, Any]:
        """Every setting, the hashes of weights and data, and the device."""
        with self._open() as file:
            return dict(json.loads(file.attrs["config"]))

    @property
    def table(self) -> DataFrame:
        """A row for each victim, with the columns of `rap report --format csv`."""
        return _table_of([self])

    @property
    def verdicts(self) -> DataFrame:
        """A row for each victim and image."""
        return Scores(run_job("eval", [self])).verdicts


class Sweep:
    """The finished cells of a sweep."""

    def __init__(self, folder: Name) -> None:
        self.path = Path(folder).absolute()
        # A row for each cell and victim, with the columns of `rap report --format csv`.
        self.table = _table_of([self.path])
        # By the table's column `file`.
        self.results = {name: Result(self.path / "cells" / name) for name in self.table["file"]}

    def __repr__(self) -> str:
        return f"rap.Sweep({str(self.path)!r})"


def load(path: Name) -> Result:
    """Refuses a file that is damaged, or of a later format."""
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder; rap.load_sweep reads a sweep's")
    run_job("eval", [path])
    return Result(path)


def load_sweep(folder: Name) -> Sweep:
    if not Path(folder).is_dir():
        raise InputError(f"{folder} is not a folder; rap.load reads one result")
    return Sweep(folder)
