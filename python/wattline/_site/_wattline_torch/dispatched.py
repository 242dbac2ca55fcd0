"""Collectives that C++ starts: DistributedDataParallel's buckets, functional collectives and those
of compiled graphs. A recent ProcessGroup calls hooks around the start of each, but not at its end.
"""

from __future__ import annotations

import atexit
import weakref
from typing import Any

from . import groups, patching, probe

_HOOK_ID = int.from_bytes(b"WATT", "big")
# By how the names of HookOpName begin. The first that fits counts, and the rest are no collectives.
_OPERATIONS = {
    "ALLGATHER": "all_gather",
    "ALLREDUCE": "all_reduce",
    "ALLTOALL": "all_to_all",
    "BARRIER": "barrier",
    "BROADCAST": "broadcast",
    "GATHER": "gather",
    "RECV": "recv",
    "REDUCE_SCATTER": "reduce_scatter",
    "REDUCE": "reduce",
    "SCATTER": "scatter",
    "SEND": "send",
}

_watched: weakref.WeakSet[Any] = weakref.WeakSet()


def is_offered() -> bool:
    return hasattr(groups.native.ProcessGroup, "register_pre_hook")


def watch(pg: Any) -> None:
    if groups.is_torchs_own(pg):
        hooks = _Hooks(pg)
        pg.register_pre_hook(_HOOK_ID, hooks.before)
        pg.register_post_hook(_HOOK_ID, hooks.after)
        _watched.add(pg)


@atexit.register
def _unwatch_all() -> None:
    """A group that outlived the interpreter would crash in freeing its hooks."""
    for pg in list(_watched):
        pg.unregister_pre_hook(_HOOK_ID)
        pg.unregister_post_hook(_HOOK_ID)


class _Hooks:
    def __init__(self, pg: Any) -> None:
        self._pg = weakref.ref(pg)

    def before(self, call: Any) -> None:
        if not groups.thread.is_in_collective:
            probe.safely(self._enter, call)

    def after(self, call: Any) -> None:
        if (starting := groups.thread.starting) and not groups.thread.is_in_collective:
            groups.thread.starting = None
            probe.end(starting[-1], probe.ENQUEUED)

    def _enter(self, call: Any) -> None:
        groups.abandon_start()  # Where a call raises, no hook follows it.
        pg = self._pg()
        group = None if pg is None or patching.is_compiling() else groups.find(pg)
        if group is None:
            return
        name = call.name.name
        operation = next((_OPERATIONS[each] for each in _OPERATIONS if name.startswith(each)), None)
        is_part = group.is_reducing and (group.reduces_in_python or operation == "all_reduce")
        if operation and not is_part:
            group.enter(operation)
