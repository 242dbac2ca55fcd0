"""DistributedDataParallel, which starts its collectives in C++ and waits for them there.

The reduction of a backward pass is recorded as one all_reduce, from the last gradient to the end of
that wait. A communication hook would see each bucket, but a model has only one, and its arithmetic
differs. On a GPU, where dispatched.py sees each bucket, that is left to it.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from typing import Any

from . import calls, dispatched, groups, patching, probe
from .groups import Group

_torch: Any = sys.modules["torch"]
# Those whose next backward pass reduces.
_prepared: weakref.WeakSet[Any] = weakref.WeakSet()


def patch() -> None:
    model = _torch.nn.parallel.DistributedDataParallel
    patching.wrap(
        model, "_post_forward" if hasattr(model, "_post_forward") else "forward", _forward
    )
    # In `join`, a rank that has no more input stands in for its backward pass.
    patching.wrap(model, "_match_all_reduce_for_bwd_pass", _block, "all_reduce", _of_model)
    patching.wrap(model, "_match_unused_params_allreduce", _match_unused)
    functions = {
        "_broadcast_coalesced": "broadcast",
        "_verify_params_across_processes": "all_gather",
    }
    for name, operation in functions.items():
        patching.wrap(_torch.distributed, name, _block, operation, _of_tensors)


def _whole(pg: Any, operands: Any) -> tuple[Group, int] | None:
    """The group and the outcome, if what DDP does there is recorded as one collective."""
    group = groups.find(pg)
    if group is not None and group.is_on_host(operands):
        return group, probe.COMPLETED
    return None if group is None or dispatched.is_offered() else (group, probe.ENQUEUED)


def _of_model(model: Any, *_: object) -> tuple[Group, int] | None:
    return _whole(model.process_group, model)


def _of_tensors(pg: Any = None, tensors: Any = None, *_: object) -> tuple[Group, int] | None:
    return _whole(pg, tensors) if tensors else None


def _block(
    original: Callable[..., Any], operation: str, find: Any, arguments: Any, keywords: Any
) -> Any:
    if whole := probe.safely(find, *arguments):
        collective = probe.safely(whole[0].enter, operation) or 0
        groups.thread.starting = None
        return calls.run_to_end(collective, whole[1], original, arguments, keywords)
    return original(*arguments, **keywords)


def _match_unused(original: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
    if probe.safely(_of_model, *arguments):
        return calls.run_as_part(original, arguments, keywords)
    return original(*arguments, **keywords)


def _forward(original: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
    output = original(*arguments, **keywords)
    probe.safely(_prepare, arguments[0], output)
    return output


def _prepare(model: Any, output: object) -> None:
    # A pass under no_grad or no_sync leaves the reducer as it was: the next gradients set it off.
    if not (_torch.is_grad_enabled() and (model.require_backward_grad_sync or model in _prepared)):
        return
    # These two reduce with calls from Python.
    if any(vars(model).get(way) for way in ("_use_python_reducer", "_delay_all_reduce_all_params")):
        return
    if not (whole := _of_model(model)):
        return
    _prepared.add(model)
    reference = weakref.ref(model)

    def on_backward(_: object) -> None:
        if not patching.is_compiling():
            probe.safely(_begin_backward, reference(), *whole)

    for tensor in _torch.nn.parallel.distributed._find_tensors(output):
        # A view that is changed in place leaves the graph, and its base stays.
        for each in (tensor, tensor._base):
            if each is not None and each.grad_fn is not None:
                each.grad_fn.register_prehook(on_backward)


def _begin_backward(model: Any, group: Group, outcome: int) -> None:
    # The second is false under autograd.grad, which reduces nothing.
    if model not in _prepared or not _torch.autograd._is_checkpoint_valid():
        return
    _prepared.discard(model)
    if not group.is_reducing:  # Models in one backward pass share its wait.
        group.is_reducing, group.reduces_in_python = True, False
        _at_end_of_backward(_Reduction(group, outcome).enter)
    group.reduces_in_python |= bool(vars(model).get("_comm_hooks"))


def _at_end_of_backward(callback: Callable[[], None]) -> None:
    _torch.autograd.Variable._execution_engine.queue_callback(callback)


class _Reduction:
    """Autograd runs its last callbacks in order. DDP queues its wait with the last gradient, so
    after `enter`, and before what `enter` queues."""

    def __init__(self, group: Group, outcome: int) -> None:
        self._group: Group | None = group
        self._outcome, self._collective = outcome, 0

    def enter(self) -> None:
        probe.safely(self._enter, self._group)

    def _enter(self, group: Group) -> None:
        self._collective = group.enter("all_reduce")
        groups.thread.starting = None
        _at_end_of_backward(lambda: self._end(self._outcome))

    def _end(self, outcome: int) -> None:
        group, self._group = self._group, None
        if group is not None:
            group.is_reducing = False
            probe.end(self._collective, outcome)

    def __del__(self) -> None:
        """If the backward pass raises, autograd drops the callbacks that are left."""
        if self._group is not None:
            self._end(probe.FAILED)
