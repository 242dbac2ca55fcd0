"""Steps of PyTorch Lightning, whether it is `lightning.pytorch` or `pytorch_lightning`."""

import importlib
import importlib.util
from typing import Any

from wattline._training import Training
from wattline._types import Dimensions, FilePath

__all__ = ["WattlineCallback"]

# Each of the two packages takes only subclasses of its own Callback.
_BASES: Any = [
    importlib.import_module(name).Callback
    for name in ("lightning.pytorch", "pytorch_lightning")
    if importlib.util.find_spec(name.partition(".")[0])
]
if not _BASES:
    raise ModuleNotFoundError("wattline.lightning needs lightning or pytorch-lightning")


class WattlineCallback(*_BASES):  # type: ignore[misc]
    """Makes each training batch a step, and spans of epochs, validation, tests and predictions.

    With a `path`, it records each `fit` as a `wattline.Recorder` of these arguments would.
    """

    def __init__(
        self,
        path: FilePath | None = None,
        level: str | None = None,
        dimensions: Dimensions | None = None,
    ) -> None:
        self._training = Training(path, level, dimensions)

    @property
    def path(self) -> str | None:
        """The file of this process's latest recording."""
        return self._training.path

    def on_fit_start(self, trainer: Any, *_: Any, **__: Any) -> None:
        self._training.start(trainer.global_rank, trainer.world_size)

    def teardown(self, *_: Any, **__: Any) -> None:
        # Unlike on_fit_end, this also follows a fit that the Tuner cuts short.
        self._training.stop()

    def on_exception(self, *_: Any, **__: Any) -> None:
        self._training.stop()

    def on_train_epoch_start(self, *_: Any, **__: Any) -> None:
        self._training.begin("epoch")

    def on_train_epoch_end(self, *_: Any, **__: Any) -> None:
        self._training.end("epoch")

    def on_train_batch_start(self, *_: Any, **__: Any) -> None:
        self._training.begin("step")

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self._training.end("step")

    def on_validation_start(self, *_: Any, **__: Any) -> None:
        self._training.begin("validation")

    def on_validation_end(self, *_: Any, **__: Any) -> None:
        self._training.end("validation")

    def on_test_start(self, *_: Any, **__: Any) -> None:
        self._training.begin("test")

    def on_test_end(self, *_: Any, **__: Any) -> None:
        self._training.end("test")

    def on_predict_start(self, *_: Any, **__: Any) -> None:
        self._training.begin("prediction")

    def on_predict_end(self, *_: Any, **__: Any) -> None:
        self._training.end("prediction")
