"""Collectives that Python starts. Each is a call of a method of ProcessGroup, which gives a Work.

One on the host ends when the program's `wait` does. A callback would know its end sooner, but it
runs on gloo's thread, and the process aborts if that asks for the GIL while Python exits.

A send or a receive on the host also begins with that `wait`: programs post them long before they
need them, and with no number to show whether the peer has come, only the wait tells of a hang.
"""

from __future__ import annotations

import atexit
import functools
import os
import weakref
from collections.abc import Callable
from typing import Any

from . import groups, patching, probe
from .groups import Group, thread
from .signals import is_from_signal_handler

# Each operation's methods, in one version of torch or another.
_METHODS = {
    "all_gather": "allgather allgather_coalesced _allgather_base all_gather_single "
    "all_gather_single_coalesced allgather_into_tensor_coalesced",
    "all_reduce": "allreduce allreduce_coalesced",
    "all_to_all": "alltoall alltoall_base all_to_all_single",
    "barrier": "barrier monitored_barrier",
    "broadcast": "broadcast",
    "gather": "gather gather_single gather_into_tensor",
    "reduce": "reduce",
    "reduce_scatter": "reduce_scatter _reduce_scatter_base reduce_scatter_single "
    "reduce_scatter_single_coalesced reduce_scatter_tensor_coalesced",
    "scatter": "scatter",
}
# Each method's operation, and its keyword for the peer, which follows the tensors.
_PAIRWISE_METHODS = {
    "send": ("send", "dstRank"),
    "recv": ("recv", "srcRank"),
    "recv_anysource": ("recv", None),
}

# By the id of its Work, which is not kept alive, since it holds tensors.
_awaited: dict[int, tuple[int, weakref.ref[Any]]] = {}
_posted: dict[int, tuple[Group, str, weakref.ref[Any]]] = {}
os.register_at_fork(after_in_child=_awaited.clear)
os.register_at_fork(after_in_child=_posted.clear)


def patch() -> None:
    owner = groups.native.ProcessGroup
    for operation, methods in _METHODS.items():
        for method in vars(owner).keys() & methods.split():
            wrapper = _monitor if method == "monitored_barrier" else _start
            patching.Method(owner, method, groups.is_torchs_own, wrapper, operation)
    for method in vars(owner).keys() & _PAIRWISE_METHODS:
        patching.Method(owner, method, groups.is_torchs_own, _post, *_PAIRWISE_METHODS[method])
    _patch_wait(groups.native.Work)


def _patch_wait(owner: Any) -> None:
    original = owner.wait

    # In a Python subclass pybind11 takes this for an override. It calls that no second time only
    # if the caller has the method's name, and the object as its first argument.
    @functools.wraps(original)
    def wait(self: object, /, *arguments: Any, **keywords: Any) -> Any:
        posted = _posted.pop(id(self), None)
        if collective := probe.safely(_begin, *posted[:2]) if posted else _take(id(self)):
            return run_to_end(collective, probe.COMPLETED, original, (self, *arguments), keywords)
        return original(self, *arguments, **keywords)

    owner.wait = patching.as_native_method(wait)


def _place(arguments: Any, keywords: Any) -> tuple[Group, bool] | None:
    """A call's group, and whether it runs on the host. None if it is not recorded."""
    group = None if thread.is_in_collective else groups.find(arguments[0])
    if group is None or (group.is_reducing and group.reduces_in_python):
        return None
    return group, group.is_on_host((*arguments[1:], *keywords.values()))


def _enter(operation: str, arguments: Any, keywords: Any) -> tuple[Group, int, bool] | None:
    place = _place(arguments, keywords)
    return place and (place[0], place[0].enter(operation), place[1])


def _begin(group: Group, operation: str) -> int:
    """Of one that torch already has."""
    collective = group.enter(operation)
    thread.starting = None
    return collective


def run_as_part(original: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
    """The collectives that it starts belong to another, and are not recorded."""
    before = thread.is_in_collective
    try:
        thread.is_in_collective = True
        return original(*arguments, **keywords)
    finally:
        thread.is_in_collective = before


def run_to_end(
    collective: int, outcome: int, original: Callable[..., Any], arguments: Any, keywords: Any
) -> Any:
    try:
        return run_as_part(original, arguments, keywords)
    except Exception:
        outcome = probe.FAILED
        raise
    finally:
        probe.end(collective, outcome)


def _start(original: Callable[..., Any], operation: str, arguments: Any, keywords: Any) -> Any:
    entered = probe.safely(_enter, operation, arguments, keywords)
    if entered is None:
        return original(*arguments, **keywords)
    group, collective, is_on_host = entered
    work = thread.starting = None
    try:
        work = run_as_part(original, arguments, keywords)
    except Exception as error:
        # A handler runs once torch's call has returned, so the collective is under way.
        if not is_from_signal_handler(error):
            group.withdraw(operation)
            probe.end(collective, probe.FAILED)
            collective = 0
        raise
    finally:
        if collective and not (is_on_host and probe.safely(_await, work, collective)):
            probe.end(collective, probe.ENQUEUED)
    return work


def _place_pairwise(
    operation: str, keyword: str | None, arguments: Any, keywords: Any
) -> tuple[Group, str, bool] | None:
    place = _place(arguments, keywords)
    peer = keyword and (arguments[2] if len(arguments) > 2 else keywords.get(keyword))
    return place and (place[0], place[0].with_peer(operation, peer), place[1])


def _post(
    original: Callable[..., Any], operation: str, keyword: str | None, arguments: Any, keywords: Any
) -> Any:
    place = probe.safely(_place_pairwise, operation, keyword, arguments, keywords)
    if place is None:
        return original(*arguments, **keywords)
    group, operation, is_on_host = place
    if not is_on_host:
        return _start(original, operation, arguments, keywords)
    try:
        work = run_as_part(original, arguments, keywords)
    except Exception as error:
        # Gloo refuses one whose peer has gone.
        if not is_from_signal_handler(error):
            probe.end(probe.safely(_begin, group, operation) or 0, probe.FAILED)
        raise
    probe.safely(_remember, work, group, operation)
    return work


def _remember(work: object, group: Group, operation: str) -> None:
    if work is not None:
        key = id(work)
        _posted[key] = group, operation, weakref.ref(work, lambda _: _posted.pop(key, None))


def _monitor(original: Callable[..., Any], operation: str, arguments: Any, keywords: Any) -> Any:
    entered = probe.safely(_enter, operation, arguments, keywords)
    if entered is None:
        return original(*arguments, **keywords)
    thread.starting = None
    return run_to_end(entered[1], probe.COMPLETED, original, arguments, keywords)


def _await(work: object, collective: int) -> bool:
    if work is None:
        return False
    key = id(work)
    # Nobody waited for it, or only through its future, so its end will never be known.
    _awaited[key] = collective, weakref.ref(work, lambda _: probe.end(_take(key), probe.ENQUEUED))
    return True


def _take(key: int) -> int:
    return _awaited.pop(key, (0, None))[0]


@atexit.register
def _end_all() -> None:
    """Later, Python may have cleared what a dropped Work's callback needs."""
    _posted.clear()
    for key in list(_awaited):
        probe.end(_take(key), probe.ENQUEUED)
