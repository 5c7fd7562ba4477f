"""An attack that stays compiled, for images that come in batches."""

import copy
import threading
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from rap._arrays import Images, Values, address
from rap._model import Ensemble, Shape, Sources, check_grey
from rap._monitor import Monitor, Progress, Trace
from rap._native import Handle, call, merge, new_settings


class Attack:
    """Compiles on the first call, and again if the images' size or a module changes.

    It writes no file. Options are those of attack() that concern neither data sets nor victims.
    `partners` are the images and labels that Admix and SAFER mix in.
    """

    def __init__(
        self,
        surrogate: Sources,
        *,
        partners: tuple[Values, Values] | None = None,
        settings: Mapping[str, object] | None = None,
        **options: object,
    ) -> None:
        self._settings = copy.deepcopy(merge(settings, options))
        new_settings(self._settings)  # a wrong one shows now
        self._ensemble = Ensemble(surrogate, canvases=True)
        self._partners = None if partners is None else Images(*partners)
        self._compiled: dict[tuple[Shape, bool], Handle] = {}
        self._lock = threading.Lock()

    def _compile(self, shape: Shape, targeted: bool) -> Handle:
        key = shape, targeted
        if self._ensemble.refresh() or key not in self._compiled:
            self._compiled.clear()
            settings = new_settings({"targeted": targeted} | self._settings)
            partners = self._partners.struct if self._partners else None
            self._compiled[key] = self._ensemble.compile("attack", settings, shape, partners)
        return self._compiled[key]

    def __call__(
        self,
        images: Values,
        labels: Values,
        targets: Values | None = None,
        *,
        ids: Iterable[str] | None = None,
        progress: Progress | None = None,
        observe: Callable[[Trace], object] | None = None,
    ) -> Values:
        """The adversarial images, in the form of the clean ones. With targets it is targeted.

        Ids key each image's random draws. `observe` sees every step.
        """
        clean = Images(images, labels, targets, ids)
        adversarial = np.empty_like(clean.pixels)
        _, height, width, _ = adversarial.shape
        shape = height, width, clean.form.grey
        with self._lock:
            handle = self._compile(shape, targets is not None)
            if clean.form.grey:
                check_grey(self._ensemble.at(shape))
            with Monitor(progress, observe, adversarial.shape[1:]) as monitor:
                call("rap_attack_run", handle, clean.struct, address(adversarial), monitor)
        return clean.form.restore(adversarial)
