"""Python runs a signal's handler inside whatever code it interrupts. What the handler raises, such
as a timeout, is the program's, and no fault of that code."""

from __future__ import annotations

import signal
import traceback
from itertools import pairwise
from types import FrameType


def is_from_signal_handler(error: BaseException) -> bool:
    handlers = [signal.getsignal(each) for each in signal.valid_signals()]
    installed = [getattr(getattr(each, "func", each), "__code__", None) for each in handlers]
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return any(
        inner.f_code in installed or _was_given(inner, outer) for outer, inner in pairwise(frames)
    )


def _was_given(frame: FrameType, interrupted: FrameType) -> bool:
    """That argument gives away a handler that is no longer installed."""
    values = (each if type(each) is tuple else (each,) for each in frame.f_locals.values())
    return any(value is interrupted for each in values for value in each)
