"""The ids and dimensions that a caller gives the requests of `generate`."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, SupportsIndex, overload

from wattline import _native
from wattline._types import Dimensions
from wattline.serving import Request

_KEPT = 4096  # An engine forgets older ones too.
_numbers = itertools.count(1)
_blocks: ContextVar[tuple["Requests", ...]] = ContextVar("wattline_requests", default=())


class Requests(Sequence[Request]):
    """Names the requests of each `generate` in its `with` block, and holds them afterwards.

    Each argument is one value for all prompts, or a sequence with one for each prompt in turn.
    """

    def __init__(
        self,
        id: str | SupportsIndex | Iterable[str | SupportsIndex] | None = None,
        *,
        tenant: str | SupportsIndex | Iterable[str | SupportsIndex | None] | None = None,
        dimensions: Dimensions | Iterable[Dimensions | None] | None = None,
    ) -> None:
        self._labels = zip(
            _for_each_prompt(id, "id"),
            _for_each_prompt(tenant, "tenant"),
            _for_each_prompt(dimensions, "dimensions"),
            strict=False,
        )
        self._requests: deque[Request] = deque(maxlen=_KEPT)

    def __enter__(self) -> "Requests":
        _blocks.set((*_blocks.get(), self))
        return self

    def __exit__(self, *raised: object) -> None:
        # A token would not do: a server may resume a generator in another context.
        _blocks.set(tuple(each for each in _blocks.get() if each is not self))

    def __len__(self) -> int:
        return len(self._requests)

    def __iter__(self) -> Iterator[Request]:
        return iter(list(self._requests))

    @overload
    def __getitem__(self, at: int) -> Request: ...
    @overload
    def __getitem__(self, at: slice) -> list[Request]: ...
    def __getitem__(self, at: int | slice) -> Request | list[Request]:
        return list(self._requests)[at]

    def _next_labels(self) -> dict[str, Any]:
        id, tenant, dimensions = next(self._labels)
        id = f"generate-{next(_numbers)}" if id is None else id
        return {"id": id, "tenant": tenant, "dimensions": dimensions}

    def _add(self, requests: list[Request]) -> None:
        self._requests.extend(requests)


def current_block() -> Requests | None:
    blocks = _blocks.get()
    return blocks[-1] if blocks else None


def _for_each_prompt(given: Any, argument: str) -> Iterator[Any]:
    """Without end: prompts past the end of a sequence get None."""
    given = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        return itertools.repeat(_checked(given, argument))
    return itertools.chain([_checked(each, argument) for each in given], itertools.repeat(None))


def _checked(value: Any, argument: str) -> Any:
    if value is None:
        return None
    if argument == "dimensions":
        _native.check_clients_dimensions(value)
        return dict(value)
    _native.clients_text(value, argument)
    return value
