"""Execution telemetry's examples, its way to the exporters, and its mappings of native errors."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.wattline import BUILD, ROOT, by_name, losses, record, report, script
from wattline import ErrorCode, NativeError

EXAMPLES = {
    "c": [BUILD / "examples/telemetry_c"],
    "c++": [BUILD / "examples/telemetry_cpp"],
    "python": [sys.executable, ROOT / "examples/telemetry.py"],
}
MANUAL = (ROOT / "docs/telemetry.md").read_text()


@pytest.mark.parametrize("language", EXAMPLES)
def test_the_example_logs_what_the_manual_shows_and_reaches_the_recording(language):
    recording = record(*EXAMPLES[language])
    summary = re.search(r"^telemetry runtime: .*\n", MANUAL, re.M)[0]
    assert recording.stdout == "pool: out_of_memory\n" + summary
    assert sum(mark["count"] for mark in recording.report["marks"]) == 4
    assert losses(recording.report) == {}


def run_recorded(source):
    """Gives the report of a Recorder around some Python, and the lines of its Prometheus text."""
    preamble = """import atexit, wattline
telemetry = wattline.ExecutionTelemetry(name="metal")
telemetry.record_timing("while_off", 1)
telemetry.record_resource_allocation("buffer", 7)
wattline.Recorder("own.pftrace", level="basic").__enter__()
atexit.register(lambda: print(wattline.prometheus_text()))
"""
    printed = subprocess.run(script(source, preamble), capture_output=True, text=True, check=True)
    return report("own.pftrace"), set(printed.stdout.splitlines())


def test_everything_reaches_a_recorder_and_prometheus():
    result, exported = run_recorded("""
        telemetry.record_event("queue", "stall", {"depth": 3})
        for name, value in {"streams": 4, "load": 0.5, "unified": True, "chip": "M3"}.items():
            telemetry.record_metric(name, value)
        telemetry.record_timing("commit", 1_000_000)
        telemetry.record_timing("commit", 3_000_000, success=False)
        telemetry.record_resource_allocation("buffer", 1000)
        telemetry.record_resource_allocation("buffer", 500)
        telemetry.record_resource_allocation("buffer", 10**9, success=False)
        telemetry.record_resource_release("buffer", 1000)
        telemetry.record_error("pool", wattline.NativeError("opencl", -5))
        telemetry.close()
        telemetry.record_error("pool", "busy")
    """)
    assert {(row["domain"], row["name"]): row["count"] for row in result["marks"]} == {
        ("queue", "stall"): 1,
        ("performance", "timing"): 2,
        ("resource", "allocation"): 3,
        ("resource", "release"): 1,
        ("error", "error"): 1,
    }
    rows = {row["name"].removeprefix("wattline_telemetry_"): row for row in result["metrics"]}
    assert len(rows) == len(result["metrics"])
    assert {row["dimensions"]["telemetry"] for row in rows.values()} == {"metal"}
    durations = rows.pop("operation_duration")
    assert [durations[key] for key in ("unit", "count", "sum", "max")] == ["ns", 2, 4e6, 3e6]
    assert {name: row["value"] for name, row in rows.items()} == {
        **{"streams": 4, "load": 0.5, "unified": 1, "chip": "M3", "operation_failures": 1},
        **{"resource_allocations": 2, "resource_failures": 1, "resource_releases": 1},
        **{"resource_allocated": 1500, "resource_released": 1000, "resource_current": 507},
        "errors": 1,
    }
    assert losses(result) == {}

    commit, buffer = '{operation="commit",telemetry="metal"}', '{telemetry="metal",type="buffer"}'
    error = '{code="resource_allocation_failed",component="pool",telemetry="metal"}'
    assert exported >= {
        'streams{telemetry="metal"} 4',
        'chip_info{telemetry="metal",value="M3"} 1',
        f"wattline_telemetry_operation_duration_seconds_sum{commit} 0.004",
        f"wattline_telemetry_operation_failures_total{commit} 1",
        f"wattline_telemetry_resource_allocations_total{buffer} 2",
        f"wattline_telemetry_resource_failures_total{buffer} 1",
        f"wattline_telemetry_resource_releases_total{buffer} 1",
        f"wattline_telemetry_resource_allocated_bytes_total{buffer} 1500",
        f"wattline_telemetry_resource_released_bytes_total{buffer} 1000",
        f"wattline_telemetry_resource_current_bytes{buffer} 507",
        f"wattline_telemetry_errors_total{error} 1",
    }


def test_a_metric_whose_name_has_another_type_is_still_exported():
    _, exported = run_recorded("""
        wattline.counter("tokens").add(2)
        telemetry.record_metric("tokens", 5)
        telemetry.record_metric("tokens", "many")
    """)
    assert exported >= {
        "tokens_total 2",
        'wattline_telemetry_number{metric="tokens",telemetry="metal"} 5',
        'wattline_telemetry_text_info{metric="tokens",telemetry="metal",value="many"} 1',
    }


def test_names_past_the_limit_are_other_in_the_recording_too():
    result, _ = run_recorded("""
        for number in range(1010):
            telemetry.record_event("c", str(number))
    """)
    assert (len(result["marks"]), by_name(result["marks"], "count")["(other)"]) == (1001, 10)
    assert losses(result) == {"series_over_limit": 10}


def test_an_events_properties_are_in_the_timeline(perfetto_sql):
    run_recorded('telemetry.record_error("pool", wattline.NativeError("cuda", 700), "fault")')
    (rows,) = perfetto_sql(
        "own.pftrace",
        "select key, display_value from slice join args using (arg_set_id) where name = 'error'",
    )
    assert set(rows) >= {
        ("debug.code", "command_buffer_error"),
        ("debug.native_code", "700"),
        ("debug.telemetry", "metal"),
    }


def numbers_in(header, pattern):
    found = re.findall(pattern, Path(header).read_text(), re.M)
    return {name: int(number) for name, number in found}


@pytest.fixture(scope="module")
def native_numbers():
    cache = (BUILD / "CMakeCache.txt").read_text()
    nvidia = re.search(r"^NVIDIA_INCLUDE_DIR:\w+=(.*)", cache, re.M)[1]
    return {
        "cuda": numbers_in(
            f"{nvidia}/driver_types.h", r"^ +cuda(?:Error|(?=Success))(\w+) += +(\d+)"
        ),
        "driver": numbers_in(f"{nvidia}/cuda.h", r"^ +CUDA_ERROR_(\w+) += (\d+)"),
        "opencl": numbers_in("/usr/include/CL/cl.h", r"^#define CL_(SUCCESS|\w+(?= +-)) +(-?\d+)")
        | numbers_in("/usr/include/CL/cl_ext.h", r"^#define CL_(\w+_KHR) +(-\d+)"),
        # From MTLCommandBuffer.h and MTLLibrary.h.
        "metal_command_buffer": {
            **{"None": 0, "Internal": 1, "Timeout": 2, "PageFault": 3, "AccessRevoked": 4},
            **{"NotPermitted": 7, "OutOfMemory": 8, "InvalidResource": 9, "Memoryless": 10},
            **{"DeviceRemoved": 11, "StackOverflow": 12},
        },
        "metal_library": {
            **{"Unsupported": 1, "Internal": 2, "CompileFailure": 3, "CompileWarning": 4},
            **{"FunctionNotFound": 5, "FileNotFound": 6},
        },
    }


def test_native_errors_map_as_the_manual_says(native_numbers):
    domains = ("cuda", "opencl", "metal_command_buffer", "metal_library")
    rows = re.findall(r"^\| (\d+) \| `(\w+)` \|(.*)\|$", MANUAL, re.M)
    assert [(int(number), code) for number, code, _ in rows] == list(enumerate(ErrorCode))
    for _, code, cells in rows:
        for domain, cell in zip(domains, cells.split("|"), strict=True):
            for name in re.findall(r"`(\w+)`", cell):
                assert NativeError(domain, native_numbers[domain][name]).code == code, name


def test_every_error_in_the_vendors_headers_has_a_code(native_numbers):
    def unknown(domain, numbers):
        return {name for name, n in numbers.items() if NativeError(domain, n).code == "unknown"}

    # All but the first have been deprecated since CUDA 3.1.
    assert unknown("cuda", native_numbers["cuda"]) == {
        *("Unknown", "AddressOfConstant", "TextureFetchFailed", "TextureNotBound"),
        *("SynchronizationError", "MixedDeviceExecution", "MemoryValueTooLarge"),
    }
    assert unknown("cuda", native_numbers["driver"]) == {"UNKNOWN"}
    for domain in ("opencl", "metal_command_buffer", "metal_library"):
        assert all(name.endswith("_KHR") for name in unknown(domain, native_numbers[domain]))
