"""Steps of the Hugging Face Trainer."""

from typing import Any

from transformers import TrainerCallback

from wattline._training import Training
from wattline._types import Dimensions, FilePath


class WattlineCallback(TrainerCallback):  # type: ignore[misc]
    """Makes each update of the weights a step, and spans of epochs and of evaluation in training.

    With a `path`, it records each `train` as a `wattline.Recorder` of these arguments would.

    The Trainer tells no callback of an exception. What that leaves open ends when a `with` around
    this callback is left, or else at the next `train` or when the program exits.
    """

    def __init__(
        self,
        path: FilePath | None = None,
        level: str | None = None,
        dimensions: Dimensions | None = None,
    ) -> None:
        self._training = Training(path, level, dimensions)
        self._is_training = False

    @property
    def path(self) -> str | None:
        """The file of this process's latest recording."""
        return self._training.path

    def __enter__(self) -> "WattlineCallback":
        return self

    def __exit__(self, *raised: object) -> None:
        self.on_train_end()

    def on_train_begin(self, args: Any, *_: Any, **__: Any) -> None:
        self._is_training = True
        self._training.start(args.process_index, args.world_size)
        if getattr(args, "eval_on_start", False):
            self._training.begin("validation")

    def on_train_end(self, *_: Any, **__: Any) -> None:
        self._is_training = False
        self._training.stop()

    def on_epoch_begin(self, *_: Any, **__: Any) -> None:
        self._training.end("validation")
        self._training.begin("epoch")

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._training.end("epoch")
        self._begin_validation(control)

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self._training.end("validation")
        self._training.begin("step")

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._training.end("step")
        self._begin_validation(control)

    def on_prediction_step(self, *_: Any, **__: Any) -> None:
        # Of each data set after the first, this is the first sign.
        if self._is_training and not self._training.is_in("validation"):
            self._training.begin("validation")

    def on_evaluate(self, *_: Any, **__: Any) -> None:
        self._training.end("validation")

    def on_predict(self, *_: Any, **__: Any) -> None:
        self._training.end("validation")

    def _begin_validation(self, control: Any) -> None:
        """There is no hook for its start, but the Trainer has decided on it by now."""
        if control.should_evaluate:
            self._training.begin("validation")
