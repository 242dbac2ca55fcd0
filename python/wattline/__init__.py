"""A flight recorder and energy meter for GPU programs."""

import os as _os

from wattline._native import (
    Counter,
    Gauge,
    Histogram,
    Info,
    Kernel,
    Launch,
    Span,
    Timer,
    Timing,
    Track,
    __version__,
    all_kernel_metrics,
    counter,
    device,
    event,
    gauge,
    histogram,
    info,
    kernel,
    kernels,
    launch,
    level,
    losses,
    mark,
    now,
    prometheus_text,
    reset_kernel_metrics,
    resume_task,
    set_level,
    span,
    step,
    timer,
    track,
)
from wattline._recorder import Recorder

# Modules that need enum, dataclasses, typing or the like are imported on first use, since each of
# those takes longer than all of this package. `_LAZY` and the imports below list the same names.
_LAZY: dict[str, tuple[str, ...]] = {
    "_devices": (
        "DeviceKind",
        "DeviceMonitor",
        "DeviceSnapshot",
        "Health",
        "HealthStatus",
        "SensorReading",
        "SensorType",
        "UnavailableReason",
        "read_devices",
    ),
    "_energy": ("DeviceEnergy", "EnergyMethod", "EnergyMonitor", "EnergyWindow", "WindowEnergy"),
    "_level": ("Level",),
    "_report": ("Record", "read"),
    "_snapshots": ("Distribution", "KernelMetrics"),
    "_telemetry": ("ExecutionTelemetry",),
    "_telemetry_values": (
        "ErrorCode",
        "ErrorDomain",
        "NativeError",
        "ResourceType",
        "TelemetryEvent",
        "TelemetryReport",
    ),
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wattline import serving
    from wattline._devices import (
        DeviceKind,
        DeviceMonitor,
        DeviceSnapshot,
        Health,
        HealthStatus,
        SensorReading,
        SensorType,
        UnavailableReason,
        read_devices,
    )
    from wattline._energy import (
        DeviceEnergy,
        EnergyMethod,
        EnergyMonitor,
        EnergyWindow,
        WindowEnergy,
    )
    from wattline._level import Level
    from wattline._report import Record, read
    from wattline._snapshots import Distribution, KernelMetrics
    from wattline._telemetry import ExecutionTelemetry
    from wattline._telemetry_values import (
        ErrorCode,
        ErrorDomain,
        NativeError,
        ResourceType,
        TelemetryEvent,
        TelemetryReport,
    )
else:

    def __getattr__(name: str) -> object:
        if name in ("distributed", "serving", "transformers"):
            return __import__(f"wattline.{name}", fromlist=["__all__"])
        for module, names in _LAZY.items():
            if name in names:
                value = getattr(__import__(f"wattline.{module}", fromlist=names), name)
                globals()[name] = value
                return value
        raise AttributeError(f"module 'wattline' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


def get_prefix() -> str:
    """The folder that holds bin, include and lib, for CMAKE_PREFIX_PATH."""
    return _os.path.dirname(_os.path.abspath(__file__))


def get_include() -> str:
    """The folder of the C and C++ headers."""
    return _os.path.join(get_prefix(), "include")


def _remake(owner: object, function: str, *arguments: object) -> object:
    """Unpickles a span, a track or a metric by repeating the call that gave it."""
    return (globals()[function] if owner is None else getattr(owner, function))(*arguments)


__all__ = [
    "Counter",
    "DeviceEnergy",
    "DeviceKind",
    "DeviceMonitor",
    "DeviceSnapshot",
    "Distribution",
    "EnergyMethod",
    "EnergyMonitor",
    "EnergyWindow",
    "ErrorCode",
    "ErrorDomain",
    "ExecutionTelemetry",
    "Gauge",
    "Health",
    "HealthStatus",
    "Histogram",
    "Info",
    "Kernel",
    "KernelMetrics",
    "Launch",
    "Level",
    "NativeError",
    "Record",
    "Recorder",
    "ResourceType",
    "SensorReading",
    "SensorType",
    "Span",
    "TelemetryEvent",
    "TelemetryReport",
    "Timer",
    "Timing",
    "Track",
    "UnavailableReason",
    "WindowEnergy",
    "__version__",
    "all_kernel_metrics",
    "counter",
    "device",
    "event",
    "gauge",
    "get_include",
    "get_prefix",
    "histogram",
    "info",
    "kernel",
    "kernels",
    "launch",
    "level",
    "losses",
    "mark",
    "now",
    "prometheus_text",
    "read",
    "read_devices",
    "reset_kernel_metrics",
    "resume_task",
    "serving",
    "set_level",
    "span",
    "step",
    "timer",
    "track",
]
