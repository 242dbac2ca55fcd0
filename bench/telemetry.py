"""Execution telemetry's writes, beside their floor."""

from common import Build, json_from, show


def measure(build: Build) -> None:
    print("Execution telemetry, at level off unless it says otherwise")
    times = json_from([build.program("telemetry_calls")])
    for key, what in {
        "floor": "a lock and a read of the clock",
        "timing": "record_timing",
        "metric": "record_metric",
        "event": "record_event with two properties",
        "error": "record_error",
        "mirrored": "record_timing at level basic",
        "apart": "record_timing, two threads, two objects",
        "shared": "record_timing, two threads, one object",
    }.items():
        show(what, f"{times[key]:.0f} ns")
