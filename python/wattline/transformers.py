"""Hugging Face transformers: the requests of `generate`, and the steps of the Trainer."""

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
