"""How an integration speaks of an error of its own."""

import os
import traceback


def described(error: BaseException) -> str:
    """Its kind and its place. Its own text is left out, since that could quote a request."""
    places = [
        f" at {os.path.basename(frame.f_code.co_filename)}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    return type(error).__name__ + "".join(places[-1:])
