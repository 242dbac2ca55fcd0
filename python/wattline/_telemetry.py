"""Execution telemetry. The library keeps the data, and the log is called from here: the garbage
collector then sees it, and the interpreter's end finds only an ordinary daemon thread."""

import atexit
import contextlib
import os
import signal
import threading
import time
import weakref
from collections.abc import Callable
from typing import TypeVar

from wattline import _faults, _native
from wattline._telemetry_values import (
    ErrorCode,
    NativeError,
    ResourceType,
    TelemetryEvent,
    TelemetryReport,
)

_SHORTEST_INTERVAL_NS = 1_000_000
_WAIT_FOR_LOG_S = 1.0

_Self = TypeVar("_Self", bound="ExecutionTelemetry")

# The objects that owe a last summary, by id.
_open: dict[int, "weakref.ref[ExecutionTelemetry]"] = {}


class ExecutionTelemetry(_native.Telemetry):
    """A collector for a runtime's own components, safe from any thread.

    It keeps its data at every level, and from level basic passes all of it on to the recording and
    the exporters too. `log` gets a summary of one line at every interval, and a last one when the
    object is closed, is collected, or is still open at exit. What it raises is counted and dropped.
    """

    _log: Callable[[str], object] | None = None

    def __init__(
        self,
        log: Callable[[str], object] | None = None,
        reporting_interval_ns: float | None = None,
        *,
        name: str = "default",
        events_kept: int = 1000,
    ) -> None:
        if log is not None and not callable(log):
            raise TypeError(f"log must be callable, not {type(log).__name__}")
        interval_s = None if reporting_interval_ns is None else _seconds_in(reporting_interval_ns)
        super().__init__(name, events_kept)
        self._log_failures = 0
        self._process = os.getpid()
        # Plain locks, since a collection may run `close` in the middle of an Event's own methods.
        self._turn = threading.Lock()  # To call the log. Only `close` waits for it.
        self._running = threading.Lock()  # Released to stop the thread.
        self._running.acquire()
        self._caller: int | None = None
        if log is None:
            return
        self._log = log
        _open[id(self)] = reference = weakref.ref(self)
        if interval_s is not None:
            arguments = (reference, self._running, interval_s)
            _start_without_signals(
                threading.Thread(target=_repeat, args=arguments, name="wattline-log", daemon=True)
            )

    def recent_events(self, count: int = 100) -> list[TelemetryEvent]:
        """The newest events, oldest first."""
        return [TelemetryEvent(*row) for row in self._events(count)]

    def generate_report(self) -> TelemetryReport:
        """All that the object holds, with the last 50 events."""
        fields = self._report()
        fields["recent_events"] = [TelemetryEvent(*row) for row in fields["recent_events"]]
        fields["event_totals"] = [
            TelemetryReport.EventTotal(*row) for row in fields["event_totals"]
        ]
        fields["timings"] = [TelemetryReport.Timing(*row) for row in fields["timings"]]
        fields["resources"] = [
            TelemetryReport.Resource(ResourceType(kind), *rest)
            for kind, *rest in fields["resources"]
        ]
        fields["errors"] = [
            TelemetryReport.Error(
                part, ErrorCode(code), count, text, native and NativeError(*native)
            )
            for part, code, count, text, native in fields["errors"]
        ]
        if failures := self._log_failures:
            fields["text"] += f"\nSummaries not logged: {failures:,}"
        return TelemetryReport(**fields, log_failures=failures)

    def close(self) -> None:
        """Logs a last summary. Reads still work, writes are ignored, and it may be repeated.

        If the log is at work on another thread, this waits a second at most; that summary is
        otherwise the last, as it is when the log itself closes the object.
        """
        self._close()
        _open.pop(id(self), None)
        with contextlib.suppress(RuntimeError):  # Released before.
            self._running.release()
        if self._caller == threading.get_ident():
            self._log = None
            return
        # A fork has no thread that could give up its turn.
        has_turn = self._turn.acquire(
            timeout=_WAIT_FOR_LOG_S if os.getpid() == self._process else 0
        )
        log, self._log = self._log, None
        if has_turn:
            self._use_turn(log)
        elif log is not None:
            self._log_failures += 1

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        if self._log is not None:
            try:  # noqa: SIM105 (at the interpreter's end, this module's names may be gone)
                self.close()
            except BaseException:
                pass

    def _use_turn(self, log: Callable[[str], object] | None) -> None:
        try:
            self._caller = threading.get_ident()
            if log is not None:
                log(self._summary())
        except BaseException as error:
            self._log_failures += 1
            is_main = threading.current_thread() is threading.main_thread()
            if is_main and isinstance(error, KeyboardInterrupt):
                raise
            _faults.raise_if_the_programs(error)
        finally:
            self._caller = None
            self._turn.release()


def _seconds_in(interval_ns: float) -> float:
    if isinstance(interval_ns, bool) or not hasattr(interval_ns, "__float__"):
        raise TypeError(f"reporting_interval_ns must be a number, not {type(interval_ns).__name__}")
    if not _SHORTEST_INTERVAL_NS <= interval_ns < 2**63:
        raise ValueError("reporting_interval_ns must be from 1e6, which is 1 ms, to 2**63")
    return min(float(interval_ns) / 1e9, threading.TIMEOUT_MAX / 2)


def _start_without_signals(thread: threading.Thread) -> None:
    """Or it would get those that the program blocks in order to wait for them."""
    faults = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL}
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - faults)
        thread.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _repeat(
    reference: "weakref.ref[ExecutionTelemetry]", running: threading.Lock, interval_s: float
) -> None:
    due = time.monotonic() + interval_s
    while not running.acquire(timeout=max(due - time.monotonic(), 0)):
        telemetry = reference()
        if telemetry is not None and telemetry._turn.acquire(blocking=False):
            telemetry._use_turn(telemetry._log)
        del telemetry  # Or this thread would keep it alive.
        # Summaries that fell due while the log was blocked are skipped.
        due += interval_s
        if due <= (now := time.monotonic()):
            due = now + interval_s


@atexit.register
def _close_all() -> None:
    for reference in list(_open.values()):
        if (telemetry := reference()) is not None:
            telemetry.close()
