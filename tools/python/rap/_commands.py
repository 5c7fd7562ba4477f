"""`rap attack` and `rap eval`, for arrays and tensors as well as files."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rap._arrays import Images, Values
from rap._job import Name, run_job
from rap._model import Sources, exported, listed
from rap._monitor import Progress
from rap._native import InputError, merge
from rap._results import Result, Scores


def _is_name(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _gather(
    images: Values | Name | Sequence[Name],
    labels: Values | Name | None,
    targets: Values | None,
    ids: Iterable[str] | None,
    settings: dict[str, Any],
) -> Images | list[Name]:
    """Adds to the settings what the arguments imply."""
    items: Any = [images] if _is_name(images) else images
    if isinstance(items, list | tuple) and all(map(_is_name, items)):
        if targets is not None or ids is not None or not (labels is None or _is_name(labels)):
            raise InputError("images in files take their labels, targets and ids from a label file")
        settings.setdefault("labels", labels)
        return list(items)
    if targets is not None:
        if "target" in settings:
            raise InputError("give either targets or target")
        settings.setdefault("targeted", True)
    return Images(images, labels, targets, ids)


def _name_models(
    images: Images | list[Name], settings: dict[str, Any], **lists: "Sources | None"
) -> None:
    """The settings then keep exported modules' files alive."""
    size = None
    if settings.get("size"):
        size = (int(settings["size"]),) * 2
    elif isinstance(images, Images):
        size = images.pixels.shape[1:3]
    elif images and isinstance(images[0], Result):
        size = tuple(images[0].config["data"][side] for side in ("height", "width"))
    for key, sources in lists.items():
        if sources is not None:
            settings[key] = [exported(source, size) for source in listed(sources)] or None


def attack(
    images: Values | Name | Sequence[Name],
    labels: Values | Name | None = None,
    targets: Values | None = None,
    *,
    surrogate: Sources,
    victims: "Sources | None" = None,
    ids: Iterable[str] | None = None,
    output: Name | None = None,
    progress: Progress | None = None,
    settings: Mapping[str, object] | None = None,
    **options: object,
) -> Result:
    """Attacks an array, a tensor, a data set's folder or image files, and scores the victims.

    Options are the command's, as in method="mtdi+rap-ls" and eps=16/255, and `settings` takes those
    of --set. With targets it is targeted. With an `output`, the same call resumes; without one, the
    result is a temporary file that lasts as long as the returned object.
    """
    chosen = merge(settings, options)
    given = _gather(images, labels, targets, ids, chosen)
    _name_models(given, chosen, surrogate=surrogate, victims=victims)
    folder = tempfile.TemporaryDirectory(prefix="rap-") if output is None else None
    result = Result(Path(folder.name) / "run.h5" if folder else output or "")
    result._held = folder
    if isinstance(given, Images):
        result._form = given.form
    run_job("attack", given, settings=chosen, output=result.path, progress=progress)
    return result


def score(
    images: Values | Name | Sequence[Name] | Result,
    labels: Values | Name | None = None,
    targets: Values | None = None,
    *,
    victims: "Sources | None" = None,
    clean: Values | Name | None = None,
    ids: Iterable[str] | None = None,
    progress: Progress | None = None,
    **options: object,
) -> Scores:
    """Scores victims on adversarial images, or on a result, which then stores the scores.

    With the `clean` images it also gives clean accuracy, and audits the budget `eps`.
    """
    chosen = merge(None, options)
    given = _gather(images, labels, targets, ids, chosen)
    _name_models(given, chosen, victims=victims)
    twins = None
    if _is_name(clean):
        chosen["clean"] = clean
    elif clean is not None:
        if not isinstance(given, Images):
            raise InputError("clean images in an array go with adversarial ones in an array")
        twins = Images(clean, ids=given.ids)
    return Scores(run_job("eval", given, settings=chosen, clean=twins, progress=progress))
