"""Calls the library's jobs."""

import ctypes as c
import os
from collections.abc import Mapping, Sequence

from rap._arrays import Images
from rap._monitor import Monitor, Progress
from rap._native import JobStruct, call_for_text, encode, encode_all, new_settings

Name = str | os.PathLike[str]


def run_job(
    command: str,
    images: Images | Sequence[Name],
    *arguments: object,
    settings: Mapping[str, object] | None = None,
    clean: Images | None = None,
    output: Name | None = None,
    progress: Progress | None = None,
) -> str:
    chosen = new_settings(settings or {})
    inputs = [] if isinstance(images, Images) else images
    with Monitor(progress) as monitor:
        job = JobStruct(
            chosen._as_parameter_,
            encode_all(inputs),
            len(inputs),
            images.struct if isinstance(images, Images) else None,
            clean.struct if clean else None,
            None if output is None else encode(output),
            command == "eval",
            monitor,
        )
        return call_for_text(f"rap_job_{command}", c.byref(job), *arguments)
