"""`rap attack` and `rap eval`, for arrays and tensors as well as files."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from rap._arrays import Images, Values
from rap._job import Name, run_job
from rap._model import Model, Sources, check_grey, exported, listed
from rap._monitor import Progress
from rap._native import InputError, merge
from rap._results import Result, Scores
from rap._scratch import Scratch

# A module is exported before the library has resolved the settings.
PROTOCOL_SIZES = {"transferattack": 224, "ten-targets": 224}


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


def _size_of(images: Images | list[Name]) -> tuple[int, int] | None:
    if isinstance(images, Images):
        return images.pixels.shape[1], images.pixels.shape[2]
    if images and isinstance(images[0], Result):
        data = images[0].config["data"]
        return data["height"], data["width"]
    return None


def _size_asked(settings: Mapping[str, Any]) -> tuple[int, int] | None:
    size = settings.get("size") or PROTOCOL_SIZES.get(str(settings.get("protocol")).lower())
    return (int(size), int(size)) if size else None


def _is_grey(images: Images | list[Name]) -> bool:
    return isinstance(images, Images) and images.form.grey


def _name_models(
    settings: dict[str, Any], size: tuple[int, int] | None, grey: bool, **lists: "Sources | None"
) -> None:
    """The settings then keep exported modules' files alive."""
    for key, sources in lists.items():
        if sources is not None:
            settings[key] = [
                exported(source, size, grey=grey, gradient=key == "surrogate")
                for source in listed(sources)
            ] or None


def _opened(sources: Iterable[Name | Model] | None) -> Iterator[Model]:
    return (source if isinstance(source, Model) else Model(source) for source in sources or ())


def _check_scored_in_grey(result: Result, victims: Iterable[Name | Model]) -> None:
    """A few methods move each channel on its own. A victim of one channel sees the grey levels that
    are returned even so, but another victim or a defence sees colours."""
    pixels = result._read("adversarial")
    if (pixels == pixels[..., :1]).all():
        return
    with contextlib.suppress(InputError):  # a name with a defence is no model
        if all(model.channels == 1 for model in _opened(victims)):
            return
    raise InputError(
        "this method made colours of images with one channel, and a victim or defence saw them; "
        "attack without victims, and give the adversarial images to rap.score"
    )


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

    Options are the command's, as in method="mtdi+rap-ls", eps=16/255 and class_order="text", and
    `settings` takes those of --set.
    With targets it is targeted. With an `output`, the same call resumes; without one, the
    result is a temporary file that lasts as long as the returned object.
    """
    chosen = merge(settings, options)
    given = _gather(images, labels, targets, ids, chosen)
    size = _size_asked(chosen) or _size_of(given)
    grey = _is_grey(given)
    _name_models(chosen, size, grey, surrogate=surrogate, victims=victims)
    named: Any = chosen
    if grey:
        check_grey(_opened(named["surrogate"]))
    folder = Scratch() if output is None else None
    path = folder.path / "run.h5" if folder else output or ""
    run_job("attack", given, settings=chosen, output=path, progress=progress)
    result = Result(path)
    result._held = folder
    if isinstance(given, Images):
        result._form = given.form
    if grey and named.get("victims") and result.path.exists():
        _check_scored_in_grey(result, named["victims"])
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

    With the `clean` images it also gives clean accuracy, and audits the budget `eps`. The options
    `size` and `crop` prepare those clean images, and never change the adversarial ones.
    """
    chosen = merge(None, options)
    given = _gather(images, labels, targets, ids, chosen)
    _name_models(chosen, _size_of(given) or _size_asked(chosen), _is_grey(given), victims=victims)
    twins = None
    if _is_name(clean):
        chosen["clean"] = clean
    elif clean is not None:
        if not isinstance(given, Images):
            raise InputError("clean images in an array go with adversarial ones in an array")
        twins = Images(clean, ids=given.ids)
    return Scores(run_job("eval", given, settings=chosen, clean=twins, progress=progress))
