"""Temporary folders that last as long as an object."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path


def _remove(path: Path, process: int) -> None:
    if os.getpid() == process:
        shutil.rmtree(path, ignore_errors=True)


class Scratch:
    """Only the process that made the folder removes it, and never a forked worker."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="rap-"))
        weakref.finalize(self, _remove, self.path, os.getpid())
