"""The time and the joules of a block of code."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from wattline import _faults, _native
from wattline._devices import KINDS, REASONS, DeviceKind, UnavailableReason, Word
from wattline._monitor import Monitor
from wattline._types import FilePath

Synchronize = bool | Callable[[], object]
this_thread = threading.local()


class EnergyMethod(Word):
    COUNTER = "counter"
    INTEGRATED = "integrated"
    ESTIMATED = "estimated"


METHODS = (None, *EnergyMethod)


@dataclass(frozen=True, slots=True)
class DeviceEnergy:
    """All that one device drew. Without a figure, `energy_j` is None and `reason` says why."""

    id: str
    name: str
    kind: DeviceKind
    energy_j: float | None
    method: EnergyMethod | None
    reason: UnavailableReason | None
    update_period_ns: int
    shorter_than_meter: bool
    missed_readings: bool
    meters_disagree: bool


@dataclass(frozen=True, slots=True)
class WindowEnergy:
    """Each sum is of the devices that have a figure, and is None if none has."""

    name: str
    devices: tuple[DeviceEnergy, ...]
    notes: tuple[str, ...]
    duration_ns: int
    energy_j: float | None
    gpu_energy_j: float | None
    cpu_energy_j: float | None
    is_partial: bool
    is_estimate: bool
    shorter_than_meter: bool
    synchronization_failed: bool


class EnergyMonitor(Monitor):
    """Measures named windows, which may nest, overlap, and end on any thread.

    Each of `devices` is a device's id, "cuda:N", "gpu", "cpu" or "dram". Each edge of a window
    first waits as `synchronize` says: True for CUDA's contexts, for up to `synchronize_timeout_s`
    seconds; False for not at all; or by calling a function.
    """

    def __init__(
        self,
        devices: Iterable[str] = ("gpu", "cpu"),
        *,
        synchronize: Synchronize = True,
        synchronize_timeout_s: float = 60.0,
        sysfs_root: FilePath | None = None,
    ) -> None:
        if not isinstance(devices, Iterable):
            raise TypeError(f"devices must be a list of str, not {type(devices).__name__}")
        names = (devices,) if isinstance(devices, str) else tuple(devices)
        if not names:
            raise ValueError("devices must not be empty")
        self._synchronize = checked(synchronize)
        self._failure: tuple[str, ...] = ()
        super().__init__(_native.destroy_energy_monitor)
        _native.create_energy_monitor(self, names, synchronize_timeout_s, sysfs_root)

    def begin_window(
        self, name: str, *, synchronize: Synchronize | None = None, restart: bool = False
    ) -> None:
        """Raises ValueError for a name that is open, unless `restart` replaces that window."""
        _native.begin_window(self._open_handle(), name, self._wait(synchronize), restart)

    def end_window(self, name: str, *, synchronize: Synchronize | None = None) -> WindowEnergy:
        """Raises ValueError for a name that is not open."""
        fields = _native.end_window(self._open_handle(), name, self._wait(synchronize))
        devices, notes, has_failed = fields[0], fields[1], fields[-1]
        if has_failed:
            notes += self._failure
        return WindowEnergy(name, tuple(map(energy_from, devices)), notes, *fields[2:])

    def cancel_window(self, name: str) -> None:
        """Discards an open window, with no wait."""
        _native.cancel_window(self._open_handle(), name)

    def window(self, name: str, *, synchronize: Synchronize | None = None) -> EnergyWindow:
        """For a `with` block, after which its `result` is set."""
        return EnergyWindow(self, name, synchronize)

    def _wait(self, given: Synchronize | None) -> bool | None:
        """Whether the wait went well, or None to leave it to the library."""
        synchronize = self._synchronize if given is None else checked(given)
        if isinstance(synchronize, bool):
            return None if synchronize else True
        if getattr(this_thread, "is_waiting", False):
            return False
        try:
            this_thread.is_waiting = True
            return synchronize() is not False
        except Exception as error:
            _faults.raise_if_the_programs(error)
            self._failure = (f"synchronize last raised {type(error).__name__}: {error}",)
            return False
        finally:
            this_thread.is_waiting = False


class EnergyWindow:
    """What `EnergyMonitor.window` gives."""

    def __init__(self, monitor: EnergyMonitor, name: str, synchronize: Synchronize | None) -> None:
        self._monitor, self._name, self._synchronize = monitor, name, synchronize
        self._result: WindowEnergy | None = None

    @property
    def result(self) -> WindowEnergy:
        if self._result is None:
            raise RuntimeError("a window has a result only once its `with` block has ended")
        return self._result

    def __enter__(self) -> EnergyWindow:
        self._result = None
        self._process = os.getpid()
        try:
            self._monitor.begin_window(self._name, synchronize=self._synchronize)
        except BaseException as error:
            # It may have begun, and no `__exit__` follows. One that was refused may be another's.
            if not isinstance(error, Exception) or _faults.is_from_signal_handler(error):
                self._cancel()
            raise
        return self

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        if os.getpid() != self._process:
            return
        # Ctrl-C does not wait for the GPU, and no refusal hides the block's own exception.
        is_interrupted = kind is not None and not issubclass(kind, Exception)
        try:
            synchronize = False if is_interrupted else self._synchronize
            self._result = self._monitor.end_window(self._name, synchronize=synchronize)
        except ValueError as refusal:
            if kind is None or _faults.is_from_signal_handler(refusal):
                raise
        except BaseException:
            self._cancel()
            raise

    def _cancel(self) -> None:
        with contextlib.suppress(ValueError):
            self._monitor.cancel_window(self._name)


def checked(synchronize: Synchronize) -> Synchronize:
    if isinstance(synchronize, bool) or callable(synchronize):
        return synchronize
    raise TypeError(f"synchronize must be a bool or a function, not {type(synchronize).__name__}")


def energy_from(fields: tuple[Any, ...]) -> DeviceEnergy:
    device_id, name, kind, joules, method, reason = fields[:6]
    return DeviceEnergy(
        device_id, name, KINDS[kind], joules, METHODS[method], REASONS[reason], *fields[6:]
    )
