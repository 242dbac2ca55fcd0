"""What execution telemetry takes and gives."""

import enum
from dataclasses import dataclass, field
from datetime import datetime

from wattline import _native

Value = bool | int | float | str


class _Name(str, enum.Enum):
    """A member equals its value, which any function takes in its place."""

    __str__ = str.__str__


class ResourceType(_Name):
    BUFFER = "buffer"
    TEXTURE = "texture"
    COMPUTE_PIPELINE_STATE = "compute_pipeline_state"
    RENDER_PIPELINE_STATE = "render_pipeline_state"
    COMMAND_QUEUE = "command_queue"
    LIBRARY = "library"
    FUNCTION = "function"


class ErrorCode(_Name):
    """What went wrong in a GPU runtime, whoever made it."""

    UNKNOWN = "unknown"
    SUCCESS = "success"
    DEVICE_NOT_FOUND = "device_not_found"
    DEVICE_NOT_SUPPORTED = "device_not_supported"
    DEVICE_REMOVED = "device_removed"
    INVALID_DEVICE = "invalid_device"
    DEVICE_NOT_READY = "device_not_ready"
    DEVICE_LOST = "device_lost"
    DEVICE_UNAVAILABLE = "device_unavailable"
    OUT_OF_MEMORY = "out_of_memory"
    RESOURCE_ALLOCATION_FAILED = "resource_allocation_failed"
    BUFFER_ALLOCATION_FAILED = "buffer_allocation_failed"
    TEXTURE_ALLOCATION_FAILED = "texture_allocation_failed"
    INSUFFICIENT_MEMORY = "insufficient_memory"
    COMMAND_BUFFER_ERROR = "command_buffer_error"
    COMMAND_BUFFER_NOT_ENQUEUED = "command_buffer_not_enqueued"
    COMMAND_ENCODER_ERROR = "command_encoder_error"
    INVALID_COMMAND_QUEUE = "invalid_command_queue"
    NOT_READY = "not_ready"
    TIMEOUT = "timeout"
    BUSY = "busy"
    TEMPORARY_RESOURCE_UNAVAILABLE = "temporary_resource_unavailable"
    COMPILATION_ERROR = "compilation_error"
    INVALID_OPERATION = "invalid_operation"
    INVALID_ARGUMENT = "invalid_argument"
    INTERNAL_ERROR = "internal_error"
    RESOURCE_LIMIT_EXCEEDED = "resource_limit_exceeded"
    SYSTEM_FAILURE = "system_failure"
    HARDWARE_FAILURE = "hardware_failure"
    DRIVER_ERROR = "driver_error"
    UNSUPPORTED_FEATURE = "unsupported_feature"


class ErrorDomain(_Name):
    """Whose number a native error is. CUDA's runtime and driver share theirs."""

    CUDA = "cuda"
    OPENCL = "opencl"
    METAL_COMMAND_BUFFER = "metal_command_buffer"
    METAL_LIBRARY = "metal_library"


@dataclass(frozen=True)
class NativeError:
    """A vendor's own error, such as `NativeError("cuda", 2)`."""

    domain: ErrorDomain | str
    value: int
    code: ErrorCode = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "code", ErrorCode(_native.error_code_of(self.domain, self.value)))
        object.__setattr__(self, "domain", ErrorDomain(self.domain))


@dataclass(frozen=True)
class TelemetryEvent:
    timestamp: datetime
    category: str
    name: str
    properties: dict[str, Value]


@dataclass(frozen=True)
class TelemetryReport:
    """The state at one moment. `str` gives all of it for people, and `summary` one line."""

    @dataclass(frozen=True)
    class EventTotal:
        category: str
        name: str
        count: int

    @dataclass(frozen=True)
    class Timing:
        """Times include the failed ones. Percentiles are within 1.1%."""

        operation: str
        count: int
        failures: int
        total_ns: int
        mean_ns: int
        min_ns: int
        max_ns: int
        p50_ns: int
        p90_ns: int
        p99_ns: int

    @dataclass(frozen=True)
    class Resource:
        """A failed allocation counts in `failures` alone."""

        type: ResourceType
        allocations: int
        failures: int
        releases: int
        allocated_bytes: int
        released_bytes: int
        current_bytes: int
        peak_bytes: int

    @dataclass(frozen=True)
    class Error:
        """`message` is the newest one's, and `native` that of the newest that had one."""

        component: str
        code: ErrorCode
        count: int
        message: str
        native: NativeError | None

    name: str
    timestamp: datetime
    total_events: int
    metrics: dict[str, Value]
    recent_events: list[TelemetryEvent]
    event_totals: list[EventTotal]
    timings: list[Timing]
    resources: list[Resource]
    errors: list[Error]
    series_over_limit: int
    names_cut: int
    log_failures: int
    summary: str
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text
