"""Sensor readings, and the health of devices."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from enum import Enum
from typing import Any, TypeVar

from wattline import _native
from wattline._monitor import Monitor
from wattline._types import FilePath

EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
Member = TypeVar("Member", bound="Word")


class Word(str, Enum):
    """Members are in the order of C's numbers, and equal the words of `wattline sensors`."""

    def __str__(self) -> str:
        return str(self.value)

    @classmethod
    def _from(cls: type[Member], value: object, argument: str) -> Member:
        if not isinstance(value, str):
            raise TypeError(f"{argument} must be a {cls.__name__}, not {type(value).__name__}")
        try:
            return cls(value)
        except ValueError:
            raise ValueError(f"{argument} must be one of {', '.join(cls)}; not {value!r}") from None


class SensorType(Word):
    TEMPERATURE = "temperature"
    POWER_DRAW = "power_draw"
    ENERGY = "energy"
    COMPUTE_UTILIZATION = "compute_utilization"
    MEMORY_UTILIZATION = "memory_utilization"
    FAN_SPEED = "fan_speed"
    GRAPHICS_CLOCK = "graphics_clock"
    MEMORY_CLOCK = "memory_clock"
    MEMORY_USED_BYTES = "memory_used_bytes"
    MEMORY_TOTAL_BYTES = "memory_total_bytes"
    MEMORY_FREE_BYTES = "memory_free_bytes"
    PCIE_LINK_GENERATION = "pcie_link_generation"
    PCIE_LINK_WIDTH = "pcie_link_width"
    PCIE_THROUGHPUT_TX = "pcie_throughput_tx"
    PCIE_THROUGHPUT_RX = "pcie_throughput_rx"
    THROTTLING_STATUS = "throttling_status"
    POWER_THROTTLING_STATUS = "power_throttling_status"
    ERROR_COUNT = "error_count"
    CUSTOM = "custom"

    @property
    def unit(self) -> str:
        """Its standard unit. A custom reading has none."""
        return _native.sensor_unit(TYPES.index(self))


class UnavailableReason(Word):
    UNSUPPORTED = "unsupported"
    NO_PERMISSION = "no permission"
    NO_DRIVER = "no driver"
    READ_FAILED = "read failed"
    IMPLAUSIBLE_VALUE = "implausible value"
    NO_ANSWER = "no answer"
    DEVICE_LOST = "device lost"
    ASLEEP = "asleep"
    NOT_UPDATED = "not updated"


class HealthStatus(Word):
    UNKNOWN = "unknown"
    HEALTHY = "healthy"
    WARNING = "warning"
    CRITICAL = "critical"
    OFFLINE = "offline"
    ERROR = "error"


class DeviceKind(Word):
    OTHER = "other"
    GPU = "gpu"
    CPU = "cpu"


TYPES, STATUSES, KINDS = tuple(SensorType), tuple(HealthStatus), tuple(DeviceKind)
REASONS = (None, *UnavailableReason)


@dataclass(frozen=True, slots=True)
class SensorReading:
    """What a sensor said at one moment. An unavailable reading has a reason and no value."""

    sensor_type: SensorType
    timestamp: datetime
    reason: UnavailableReason | None
    value: float | None
    unit: str
    quality: float
    name: str | None
    min_value: float | None
    max_value: float | None

    @staticmethod
    def create(
        type: SensorType | str,
        value: float,
        min: float | None = None,
        max: float | None = None,
        name: str | None = None,
        unit: str | None = None,
    ) -> SensorReading:
        """Available, taken now, at quality 1. Only a custom reading needs a unit."""
        number = TYPES.index(SensorType._from(type, "type"))
        return reading_from(*_native.create_reading(number, value, min, max, name, unit))

    @staticmethod
    def unavailable(
        type: SensorType | str,
        name: str | None = None,
        reason: UnavailableReason | str = UnavailableReason.UNSUPPORTED,
    ) -> SensorReading:
        """At quality 0."""
        number = TYPES.index(SensorType._from(type, "type"))
        cause = REASONS.index(UnavailableReason._from(reason, "reason"))
        return reading_from(*_native.unavailable_reading(number, name, cause))

    @property
    def is_available(self) -> bool:
        return self.value is not None

    def __str__(self) -> str:
        number = TYPES.index(self.sensor_type)
        return _native.reading_text(number, self.name, self.value, self.unit, self.quality)


@dataclass(frozen=True, slots=True)
class Health:
    """The score is from 0 to 1, or None if the status is unknown. The gravest reason is first."""

    status: HealthStatus
    score: float | None
    reasons: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class DeviceSnapshot:
    id: str
    name: str
    backend: str
    kind: DeviceKind
    parent_id: str | None
    health: Health
    readings: tuple[SensorReading, ...]

    def reading(
        self, sensor_type: SensorType | str, name: str | None = None
    ) -> SensorReading | None:
        """With no name, the first of that type, which is the whole device's."""
        wanted = SensorType._from(sensor_type, "sensor_type")
        fitting = (it for it in self.readings if it.sensor_type is wanted)
        return next((it for it in fitting if name in (None, it.name)), None)


class DeviceMonitor(Monitor):
    """Polls every sensor at an interval, and so sees Xid events and links that go down."""

    def __init__(self, *, interval_s: float = 1.0, sysfs_root: FilePath | None = None) -> None:
        super().__init__(_native.destroy_device_monitor)
        _native.create_device_monitor(self, interval_s, sysfs_root)

    def read(self) -> list[DeviceSnapshot]:
        """The latest readings, at the quality that their age leaves. Never waits for a driver."""
        return [device_from(fields) for fields in _native.read_devices(self._open_handle())[0]]

    def notes(self) -> list[str]:
        """What cannot be read, and the way out."""
        return list(_native.read_devices(self._open_handle())[1])


def read_devices() -> list[DeviceSnapshot]:
    """Reads every sensor once, as `wattline sensors` does. To ask often, keep a DeviceMonitor."""
    with DeviceMonitor() as monitor:
        return monitor.read()


def reading_from(number: int, unix_ns: int, reason: int, *rest: Any) -> SensorReading:
    moment = EPOCH + timedelta(0, 0, unix_ns // 1000)
    return SensorReading(TYPES[number], moment, REASONS[reason], *rest)


def device_from(fields: tuple[Any, ...]) -> DeviceSnapshot:
    device_id, name, backend, kind, parent_id, status, score, reasons, readings = fields
    health = Health(STATUSES[status], score, reasons)
    made = tuple(reading_from(*reading) for reading in readings)
    return DeviceSnapshot(device_id, name, backend, KINDS[kind], parent_id, health, made)
