"""The job's process groups, and the count of each one's collectives."""

from __future__ import annotations

import atexit
import os
import threading
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from . import probe

c10d: Any = None
native: Any = None  # torch._C._distributed_c10d
is_in_job = False

_ON_HOST = {"gloo", "mpi"}
_PAIRWISE = ("send", "recv")
_LINKS = {"send": "to", "recv": "from"}
_MOST_NAMED_PEERS = 1024  # Each takes one of the process's names.

_known: WeakKeyDictionary[Any, Group | None] = WeakKeyDictionary()
_latest: dict[str, Group] = {}
_named_peers: set[str] = set()
_jobs = 0


class _Thread(threading.local):
    is_in_collective = False  # What torch does inside one is part of it.
    # The group, operation and handle of one that is entered, until torch is known to have it.
    starting: list[Any] | None = None


thread = _Thread()


class Group:
    def __init__(self, handle: int, backends: dict[str, str], ranks: Sequence[int]) -> None:
        self._handle = handle
        self._ranks = ranks  # In the whole job, by their rank in the group.
        self._is_all_on_host = _ON_HOST.issuperset(backends.values())
        self._is_mixed = "cpu" in backends and not self._is_all_on_host
        self.count = 0
        # While ddp.py records the gradients' reduction as one collective, its parts are left out.
        self.is_reducing = False
        self.reduces_in_python = False

    def enter(self, operation: str) -> int:
        """The caller clears `thread.starting`, or else the thread's next one withdraws this."""
        abandon_start()
        name, enter = probe.name_of(operation), probe.library().wattline_collective_enter
        sequence = 0
        if not operation.startswith(_PAIRWISE):
            sequence = self.count = self.count + 1
        starting: list[Any] = [self, operation]
        thread.starting = starting
        # No signal handler can run between this call and the keeping of its result.
        starting += map(enter, (self._handle,), (name,), (sequence,))
        return int(starting[2])

    def withdraw(self, operation: str) -> None:
        """Torch refused the last call, so the other members know nothing of it."""
        if not operation.startswith(_PAIRWISE):
            self.count -= 1

    def with_peer(self, operation: str, peer: object) -> str:
        """A send's or a receive's name, such as "recv from 2". `peer` is a rank in the group."""
        if not isinstance(peer, int) or not 0 <= peer < len(self._ranks):
            return operation
        name = f"{operation} {_LINKS[operation]} {self._ranks[peer]}"
        if len(_named_peers) < _MOST_NAMED_PEERS:
            _named_peers.add(name)
        return name if name in _named_peers else operation

    def is_on_host(self, operands: Any) -> bool:
        """`operands` starts, at some depth, with a tensor, a barrier's options or a module."""
        if not self._is_mixed:
            return self._is_all_on_host
        while isinstance(operands, (list, tuple)):
            operands = next((each for each in operands if not _is_empty(each)), None)
        return getattr(getattr(operands, "device", None), "type", None) == "cpu"


@atexit.register
def abandon_start() -> None:
    """Torch refused this thread's last collective unseen, or a signal handler raised before it."""
    if starting := thread.starting:
        thread.starting = None
        group, operation, *handles = starting
        group.withdraw(operation)
        for collective in handles:
            probe.end(collective, probe.FAILED)


def _is_empty(operand: object) -> bool:
    return isinstance(operand, list) and not operand


def is_torchs_own(pg: object) -> bool:
    """A subclass in Python may do anything, such as pass each call on to another group."""
    return type(pg) is getattr(native, type(pg).__name__, None)


def _table(name: str) -> Any:
    return getattr(c10d._world, name) if hasattr(c10d, "_world") else getattr(c10d, f"_{name}")


def names() -> Any:
    return _table("pg_names")


def _backends(pg: Any) -> dict[str, str]:
    """By the type of device, which is empty where torch does not say."""
    config = getattr(c10d, "get_backend_config", c10d.get_backend)(pg)
    return dict(each.rpartition(":")[::2] for each in config.split(","))


def _is_real(pg: Any) -> bool:
    return is_torchs_own(pg) and "fake" not in _backends(pg).values()


def begin_job(default_group: Any) -> bool:
    global is_in_job, _jobs
    is_in_job = _is_real(default_group)
    if is_in_job:
        _jobs += 1
        probe.declare_group(None, default_group.size(), default_group.rank())
    return is_in_job


def find(pg: Any) -> Group | None:
    """None if its collectives are not recorded."""
    if not is_in_job:
        return None
    try:
        return _known[pg]
    except KeyError:
        group = _known[pg] = _declare(pg) if pg in names() and _is_real(pg) else None
        return group


def _declare(pg: Any) -> Group:
    # After destroy_process_group, torch gives the same names again.
    name = names()[pg] + (f"#{_jobs}" if _jobs > 1 else "")
    default = c10d._get_default_group()
    places = {} if pg is default else _table("pg_group_ranks").get(pg, {})
    ranks = sorted(places, key=places.__getitem__)
    # In some versions, the parts that split_group makes share their name.
    if ranks and ":split:" in getattr(pg, "group_desc", ""):
        name += f"@{min(ranks)}"
    handle = probe.declare_group(name, pg.size(), default.rank(), ranks)
    group = Group(handle, _backends(pg), range(pg.size()) if pg is default else ranks)
    # A name that is a hash of the members comes again once its group is destroyed.
    group.count = _latest.get(name, group).count
    _latest[name] = group
    return group


def _leave_job() -> None:
    global is_in_job
    is_in_job, thread.starting = False, None


os.register_at_fork(after_in_child=_leave_job)
