"""Which errors are wattline's own, and how an integration speaks of one."""

import os
import traceback

from wattline._site._wattline_torch.signals import is_from_signal_handler

__all__ = ["described", "is_from_signal_handler", "raise_if_the_programs"]


def raise_if_the_programs(error: BaseException) -> None:
    """Call it before keeping an error from the program, whose signal handler may have raised it."""
    if is_from_signal_handler(error):
        raise error


def described(error: BaseException) -> str:
    """Its kind and its place. Its own text is left out, since that could quote a request."""
    places = [
        f" at {os.path.basename(frame.f_code.co_filename)}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return type(error).__name__ + "".join(places[-1:])
