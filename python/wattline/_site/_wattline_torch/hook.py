"""Puts the hook in, once there is a process group.

The functions of torch.distributed stay as they are, for torch.compile knows them by identity.
"""

from __future__ import annotations

import functools
import sys
from typing import Any

from . import calls, ddp, dispatched, groups, loading, patching, probe, signals


def install(c10d: Any, library: str) -> None:
    """`c10d` is torch.distributed.distributed_c10d. All else waits for its first process group."""
    # On torch's module, since a second copy of this package has globals of its own.
    if "_wattline_library" in vars(c10d):
        return
    c10d._wattline_library = probe.path = library
    probe.safely(_watch_groups, c10d)


def _watch_groups(c10d: Any) -> None:
    groups.c10d, groups.native = c10d, sys.modules["torch._C._distributed_c10d"]
    patching.call_after(c10d, "_update_default_pg", _begin_job)
    if dispatched.is_offered():
        patching.call_after(c10d, "_register_process_group", lambda _, pg: dispatched.watch(pg))
        for pg in groups.names():
            dispatched.watch(pg)
    patching.hide_from_dynamo(sys.modules[__name__], calls, ddp, dispatched, groups, loading)
    patching.hide_from_dynamo(patching, probe, signals)
    if c10d.is_initialized():
        _begin_job(c10d._get_default_group())


def _begin_job(default_group: Any) -> None:
    if groups.begin_job(default_group):
        _patch_torch()


@functools.cache
def _patch_torch() -> None:
    try:
        patching.find_is_compiling()
        calls.patch()
        ddp.patch()
        loading.patch()
    except BaseException as error:  # Even if a signal cut it short, half a hook would miscount.
        probe.stop(error)
        raise
