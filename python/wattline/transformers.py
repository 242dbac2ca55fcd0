"""Hugging Face transformers: the requests of `generate`, and the steps of the Trainer.

`python -m wattline.transformers COMMAND...` instruments every model of a command's processes.
"""

import os
import signal
import sys
from typing import TYPE_CHECKING, Any

from wattline._generate_labels import Requests
from wattline._types import Dimensions
from wattline.serving import Engine

__all__ = ["Requests", "WattlineCallback", "instrument", "uninstrument"]

if TYPE_CHECKING:
    from wattline._trainer_callback import WattlineCallback
else:

    def __getattr__(name: str) -> object:
        # A server has no use for the Trainer's imports.
        if name != "WattlineCallback":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from wattline._trainer_callback import WattlineCallback

        return WattlineCallback


def instrument(
    model: Any, *, name: str | None = None, dimensions: Dimensions | None = None
) -> Engine:
    """Makes each sequence of `model.generate` a request, and gives the model's engine.

    `model` may be a pipeline or a wrapper of a model. Another call changes only what it names.
    """
    from wattline import _generate_hooks

    return _generate_hooks.instrument(model, name, dimensions)


def uninstrument(model: Any) -> None:
    """Undoes `instrument`. A call of `generate` that is under way is recorded to its end."""
    from wattline import _generate_hooks

    _generate_hooks.uninstrument(model)


def _become(command: list[str]) -> int:
    """Returns only if it cannot, with the status that a shell would give."""
    command = command[1:] if command[:1] == ["--"] else command
    if not command or not command[0] or command[0].startswith("-"):
        print("usage: python -m wattline.transformers COMMAND...", file=sys.stderr)
        return 2
    site = os.path.join(os.path.dirname(__file__), "_site")
    theirs = os.environ.get("PYTHONPATH")
    # The ending "/." tells sitecustomize.py that the variable was empty.
    os.environ["PYTHONPATH"] = f"{site}:{theirs}" if theirs else f"{site}/."
    os.environ["WATTLINE_TRANSFORMERS"] = "1"
    for each in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and so would the command.
        signal.signal(each, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"wattline: cannot run {command[0]}: {error.strerror}.", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126


if __name__ == "__main__":
    sys.exit(_become(sys.argv[1:]))
