"""What the callbacks for training frameworks share."""

import atexit
import logging
import os
from typing import Any

import wattline
from wattline import _faults
from wattline._types import Dimensions, FilePath

_log = logging.getLogger("wattline")


class Training:
    """Spans that begin and end in separate calls, and a recording around them if there is a path.

    It logs a failure and raises nothing, since training matters more than its recording.
    """

    def __init__(
        self, path: FilePath | None, level: str | None, dimensions: Dimensions | None
    ) -> None:
        wattline.Recorder(path, level, dimensions)  # Refuses bad arguments before training starts.
        if path is None and (level is not None or dimensions):
            raise ValueError("level and dimensions are those of a recording, which needs a path")
        self._arguments = (None if path is None else os.fspath(path), level, dict(dimensions or {}))
        self._recorder: wattline.Recorder | None = None
        self._open: dict[str, wattline.Span] = {}  # Outermost first.
        self.path: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Training, self._arguments

    def start(self, rank: int, world_size: int) -> None:
        self._end_all()
        atexit.unregister(self.stop)
        path, level, dimensions = self._arguments
        if path is not None and not self._recorder:
            # Not every launcher sets a variable from which wattline would learn the rank.
            dimensions = {"rank": rank, **dimensions} if world_size > 1 else dimensions
            try:
                self._recorder = wattline.Recorder(path, level, dimensions).start()
                self.path = self._recorder.path
            except (OSError, RuntimeError, ValueError) as error:
                _faults.raise_if_the_programs(error)
                _log.warning("wattline: cannot record to %s: %s", path, error)
        atexit.register(self.stop)

    def stop(self) -> None:
        self._end_all()
        atexit.unregister(self.stop)
        recorder, self._recorder = self._recorder, None
        if recorder:
            try:
                recorder.stop()
            except (OSError, RuntimeError, ValueError) as error:
                _faults.raise_if_the_programs(error)
                _log.warning("wattline: cannot complete %s: %s", self.path, error)

    def is_in(self, name: str) -> bool:
        return name in self._open

    def begin(self, name: str) -> None:
        self.end(name)  # A framework leaves out the closing hook of what it skips.
        self._open[name] = wattline.span(name).__enter__()

    def end(self, name: str) -> None:
        """Ends the spans inside it too."""
        while name in self._open:
            self._open.popitem()[1].__exit__(None, None, None)

    def _end_all(self) -> None:
        if self._open:
            self.end(next(iter(self._open)))
