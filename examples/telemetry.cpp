// A runtime reports on its own components, from C++.
#include <cstdio>
#include <wattline/telemetry.hpp>

int main() {
  using namespace std::chrono_literals;
  wattline::TelemetryOptions options;
  options.name = "runtime";
  options.reporting_interval = 5min;
  const wattline::ExecutionTelemetry telemetry([](const char* summary) { std::puts(summary); },
                                               options);

  telemetry.record_metric("streams", 4);
  telemetry.record_event("queue", "created", {{"streams", 4}});
  telemetry.record_resource_allocation(wattline::ResourceType::buffer, 1 << 20);
  telemetry.record_timing("commit", 1500us);
  // What cudaMalloc returns when the device is full.
  telemetry.record_error("pool", {wattline::ErrorDomain::cuda, 2}, "no room");

  for (const auto& error : telemetry.generate_report().errors) {
    std::printf("%s: %s\n", error.component.c_str(), wattline::error_code_name(error.code));
  }
}
