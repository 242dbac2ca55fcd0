"""A range around a rank's wait for its next batch."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from . import groups, patching, probe


def patch() -> None:
    iterator = sys.modules["torch.utils.data.dataloader"]._BaseDataLoaderIter
    patching.wrap(iterator, "__next__", _next, probe.name_of("DataLoader.__next__"))


def _next(original: Callable[..., Any], name: int, arguments: Any, keywords: Any) -> Any:
    is_on = groups.is_in_job and not probe.has_stopped
    span = probe.library().wattline_span_begin(name) if is_on else 0
    try:
        return original(*arguments, **keywords)
    finally:
        if span:
            probe.library().wattline_span_end(span)
