"""Progress, notices and Ctrl-C while the library runs."""

import ctypes as c
import signal
import threading
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from rap._native import MonitorStruct, OnNotice, OnProgress, OnTrace


class Notice(UserWarning):
    """Something to know that does not stop the work."""

    __module__ = "rap"


class Trace(NamedTuple):
    """An intermediate value of an attack, as rap_trace in rap.h describes it."""

    name: str
    iteration: int
    mix: int
    step: int
    first: int
    values: NDArray[np.float32]


class Bar(Protocol):
    def update(self, n: float, /) -> object: ...
    def close(self) -> object: ...


# Such as tqdm. It is called with desc, unit and total, once for each task.
Progress = Callable[..., Bar]


class Monitor:
    """No exception can pass through C. So the first one cancels the work, and is raised on exit."""

    def __init__(
        self,
        progress: Progress | None,
        observe: Callable[[Trace], object] | None = None,
        shape: tuple[int, ...] = (),
    ) -> None:
        self._progress, self._observe, self._shape = progress, observe, shape
        self._failure: BaseException | None = None
        self._bar: Bar | None = None
        self._task, self._done = b"", 0.0
        self._handler: Any = None

    def __enter__(self) -> "c._Pointer[MonitorStruct]":
        handler = signal.getsignal(signal.SIGINT)
        if callable(handler) and threading.current_thread() is threading.main_thread():
            self._handler = signal.signal(signal.SIGINT, self._guard(handler))
        monitor = MonitorStruct(
            OnProgress(self._guard(self._advance)), OnNotice(self._guard(self._warn))
        )
        if self._observe:
            monitor.observe = OnTrace(self._guard(self._trace))
        return c.pointer(monitor)

    def __exit__(self, *_: object) -> None:
        if self._handler:
            signal.signal(signal.SIGINT, self._handler)
        self._close_bar()
        if self._failure:
            raise self._failure from None

    def _guard(self, callback: Callable[..., object]) -> Callable[..., bool]:
        def guarded(*arguments: object) -> bool:
            try:
                if self._failure is None:
                    callback(*arguments)
            except BaseException as failure:
                self._failure = failure
            return self._failure is None

        return guarded

    def _close_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None

    def _advance(self, _: object, task: bytes, unit: bytes, done: float, total: float) -> None:
        if not self._progress:
            return
        if task != self._task or done < self._done:
            self._close_bar()
            self._task, self._done = task, 0
        if self._bar is None and self._done < done < total:  # a task of one step shows nothing
            name = task.decode(errors="replace")
            self._bar = self._progress(desc=name, unit=f" {unit.decode()}", total=round(total))
        if self._bar is not None:
            self._bar.update(round(done) - round(self._done))
        self._done = done
        if done >= total:
            self._task = b""

    def _warn(self, _: object, text: bytes) -> None:
        warnings.warn(text.decode(errors="replace"), Notice, stacklevel=1)

    def _trace(self, _: object, pointer: Any) -> None:
        t = pointer.contents
        values = np.ctypeslib.as_array(t.values, (t.count, *self._shape)).copy()
        if self._observe:
            self._observe(Trace(t.name.decode(), t.iteration, t.mix, t.step, t.first, values))
