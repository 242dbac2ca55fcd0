"""A runtime reports on its own components, from Python."""

import wattline

with wattline.ExecutionTelemetry(print, reporting_interval_ns=300e9, name="runtime") as telemetry:
    telemetry.record_metric("streams", 4)
    telemetry.record_event("queue", "created", {"streams": 4})
    telemetry.record_resource_allocation("buffer", 1 << 20)
    telemetry.record_timing("commit", 1_500_000)
    # What cudaMalloc returns when the device is full.
    telemetry.record_error("pool", wattline.NativeError("cuda", 2), "no room")

    for error in telemetry.generate_report().errors:
        print(f"{error.component}: {error.code}")
