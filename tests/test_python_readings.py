"""Sensor readings as values."""

import dataclasses
import pickle
import re
from datetime import datetime, timezone

import pytest
from wattline import SensorReading, SensorType, UnavailableReason

UNITS = {
    "Celsius": "temperature",
    "Watts": "power_draw",
    "Joules": "energy",
    "Percent": "compute_utilization memory_utilization fan_speed",
    "MHz": "graphics_clock memory_clock",
    "Bytes": "memory_used_bytes memory_total_bytes memory_free_bytes",
    "Generation": "pcie_link_generation",
    "Lanes": "pcie_link_width",
    "Bytes/sec": "pcie_throughput_tx pcie_throughput_rx",
    "Level": "throttling_status power_throttling_status",
    "Count": "error_count",
    "": "custom",
}


def test_each_type_has_its_standard_unit():
    expected = {kind: unit for unit, kinds in UNITS.items() for kind in kinds.split()}
    assert {kind: kind.unit for kind in SensorType} == expected
    assert {kind: SensorReading.create(kind, 1).unit for kind in expected} == expected
    assert {kind: SensorReading.unavailable(kind).unit for kind in expected} == expected
    assert all(SensorReading.create(kind, 1).sensor_type is kind for kind in SensorType)


def test_create_gives_an_available_reading_now_at_quality_1():
    before = datetime.now(timezone.utc)
    reading = SensorReading.create(SensorType.TEMPERATURE, -5.5, -10, 95, "Core")
    assert before <= reading.timestamp <= datetime.now(timezone.utc)
    assert reading.timestamp.tzinfo is timezone.utc
    assert (reading.value, reading.min_value, reading.max_value) == (-5.5, -10, 95)
    assert (reading.is_available, reading.reason, reading.quality) == (True, None, 1)
    assert reading.name == "Core"
    bare = SensorReading.create("power_draw", 0)
    assert bare.is_available
    assert (bare.name, bare.min_value, bare.max_value) == (None, None, None)


@pytest.mark.parametrize("reason", ["unsupported", "no permission", "no driver", "read failed"])
def test_an_unavailable_reading_has_a_reason_quality_0_and_no_value(reason):
    reading = SensorReading.unavailable(SensorType.FAN_SPEED, "Left", reason)
    assert (reading.is_available, reading.value, reading.quality) == (False, None, 0)
    assert (reading.name, reading.reason) == ("Left", UnavailableReason(reason))


def test_readings_print_exactly():
    core = SensorReading.create(SensorType.TEMPERATURE, 65, name="Core")
    assert str(core) == "Temperature (Core): 65.00 Celsius [Quality: 100%]"
    assert str(SensorReading.unavailable(SensorType.TEMPERATURE)) == "Temperature: Unavailable"
    assert str(SensorReading.unavailable("energy", "%s{}")) == "Energy (%s{}): Unavailable"
    stale = dataclasses.replace(core, name=None, value=65.128, quality=0.854)
    assert str(stale) == "Temperature: 65.13 Celsius [Quality: 85%]"
    link = SensorReading.create("custom", 25, name="NVLink", unit="GB/s")
    assert str(link) == "NVLink: 25.00 GB/s [Quality: 100%]"
    huge = -1.7976931348623157e308
    assert str(SensorReading.create("custom", huge)) == f"Custom: {huge:.2f} [Quality: 100%]"


def test_a_reading_is_immutable_and_compares_by_every_field():
    reading = SensorReading.create(SensorType.TEMPERATURE, 65, 0, 95, "Core")
    copy = pickle.loads(pickle.dumps(reading))
    assert copy == reading
    assert hash(copy) == hash(reading)
    for field in dataclasses.fields(reading):
        assert dataclasses.replace(reading, **{field.name: "other"}) != reading
        with pytest.raises(AttributeError):
            setattr(reading, field.name, None)


@pytest.mark.parametrize(
    ("kind", "argument", "given"),
    [
        (ValueError, "type", {"type": "Temperature"}),
        (TypeError, "type", {"type": 0}),
        (TypeError, "value", {"value": "1"}),
        (ValueError, "value", {"value": float("nan")}),
        (ValueError, "value", {"value": -1}),
        (ValueError, "value", {"type": "throttling_status", "value": 4}),
        (ValueError, "max", {"max": float("inf")}),
        (ValueError, "min", {"min": 2, "max": 1}),
        (TypeError, "name", {"name": b"core"}),
        (ValueError, "unit", {"unit": "Milliwatts"}),
    ],
)
def test_a_bad_argument_is_named(kind, argument, given):
    with pytest.raises(kind, match=f"^{re.escape(argument)} "):
        SensorReading.create(**{"type": "power_draw", "value": 1} | given)
