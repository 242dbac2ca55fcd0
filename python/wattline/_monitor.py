"""What the two kinds of monitor share."""

from collections.abc import Callable
from typing import NoReturn, TypeVar

Self = TypeVar("Self", bound="Monitor")


class Monitor:
    _handle = 0  # Set by the native function that creates the monitor.

    def __init__(self, destroy: Callable[[int], None]) -> None:
        self._destroy = destroy

    def close(self) -> None:
        """Stops its threads. May be repeated."""
        handle, self._handle = self._handle, 0
        if handle:
            self._destroy(handle)

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a monitor cannot be copied or pickled. Make one in each process")

    def _open_handle(self) -> int:
        if not self._handle:
            raise ValueError("the monitor is closed")
        return self._handle
