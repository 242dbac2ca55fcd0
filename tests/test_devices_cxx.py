"""The C++ interface to devices. programs/device_scenarios.cpp prints what is checked here."""

import pytest
from support import nvml
from support.devices import output_of, with_gpus
from support.wattline import BUILD

pytestmark = pytest.mark.sanitized


def printed(scenario, *gpus):
    program = BUILD / "tests/fake_nvml/device_scenarios"
    return output_of(program, scenario, env=with_gpus(*gpus)).splitlines()


def test_readings_print_compare_and_refuse():
    assert printed("readings") == [
        "Temperature (Core): 65.00 Celsius [Quality: 100%]",
        "Temperature: Unavailable",
        "Vdd: 1.50 Volts [Quality: 100%]",
        "65 0 95 0 unsupported",
        "101",
        "0value must not be negative",
    ]


def test_a_snapshot_holds_health_and_readings():
    assert printed("health", nvml.gpu(0, clock_reasons=nvml.THERMAL)) == [
        f"{nvml.uuid(0)} nvml 1",
        "warning 0.7 1",
        "45 40",
        "0interval must be from 10 ms to 10 s",
        "0",
    ]


def test_windows_end_by_name_or_scope_and_survive_a_throwing_callback():
    gpus = nvml.gpu(0), nvml.gpu(1, energy=None, power=None, average_power=None)
    assert printed("windows", *gpus) == ["1", "2 10 0", "outer 60 10 0unsupported", "001"]


def test_during_exit_the_driver_is_called_only_for_a_window():
    assert printed("exit", nvml.gpu(0)) == ["0 60 60"]
