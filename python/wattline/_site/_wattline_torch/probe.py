"""The C interface of libwattline.so, which is loaded on first use, and the hook's off switch."""

from __future__ import annotations

import ctypes
import functools
import os
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint32, c_uint64
from typing import Any, TypeVar

from .signals import is_from_signal_handler

_Result = TypeVar("_Result")

ENQUEUED, COMPLETED, FAILED = 1, 2, 3

# A handle is a struct of one integer, which is passed as that integer is.
_SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "last_error": (c_char_p, []),
    "name_of": (c_uint32, [c_char_p]),
    "span_begin": (c_uint64, [c_uint32]),
    "span_end": (None, [c_uint64]),
    "group_declare": (c_int32, [c_char_p, c_uint32, c_int64, POINTER(c_uint32), POINTER(c_uint32)]),
    "collective_enter": (c_uint64, [c_uint32, c_uint32, c_uint32]),
    "collective_end": (None, [c_uint64, c_int32]),
    "collectives_stopped": (c_int32, [c_char_p]),
}

path = ""
has_stopped = False


class Refusal(Exception):
    """The library's own words."""


@functools.cache
def library() -> ctypes.PyDLL:
    # Its calls keep the GIL: winning that back could take the program far longer than they do.
    loaded = ctypes.PyDLL(path)
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(loaded, f"wattline_{name}")
        function.restype, function.argtypes = result, arguments
    return loaded


@functools.cache
def name_of(text: str) -> int:
    return int(library().wattline_name_of(text.encode()))


def declare_group(name: str | None, size: int, own_rank: int, ranks: Sequence[int] = ()) -> int:
    handle = c_uint32()
    listed = (c_uint32 * size)(*ranks) if ranks else None
    if library().wattline_group_declare(name and name.encode(), size, own_rank, listed, handle):
        raise Refusal(library().wattline_last_error().decode())
    return handle.value


def end(collective: int, outcome: int) -> None:
    """Works after a fault too, so that nothing that was entered looks stuck."""
    if collective:
        library().wattline_collective_end(collective, outcome)


def safely(action: Callable[..., _Result], *arguments: object) -> _Result | None:
    """Runs the hook's own work. A fault in it stops the hook for good, and the summary says so."""
    if has_stopped:
        return None
    try:
        return action(*arguments)
    except Exception as error:
        if is_from_signal_handler(error):
            raise
        stop(error)
        return None


def stop(error: BaseException) -> None:
    global has_stopped
    if not has_stopped:
        has_stopped = True
        with suppress(Exception):
            library().wattline_collectives_stopped(_described(error).encode(errors="replace"))


def _described(error: BaseException) -> str:
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    place = f"{os.path.basename(frame.f_code.co_filename)}:{line}"
    return f"the hook for torch.distributed met {type(error).__name__} at {place} ({error})"
