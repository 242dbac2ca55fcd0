// A runtime reports on its own components, from C.
#include <stdio.h>
#include <wattline/wattline.h>

static bool log_line(void* file, const char* summary) { return fprintf(file, "%s\n", summary) > 0; }

int main(void) {
  const wattline_telemetry_options options = {
      .size = sizeof options, .name = "runtime", .log = log_line, .user_data = stdout};
  wattline_telemetry telemetry;
  if (wattline_telemetry_create(&options, &telemetry) != WATTLINE_OK) {
    fprintf(stderr, "%s\n", wattline_last_error());
    return 1;
  }

  const wattline_property streams = {.size = sizeof streams, .name = "streams", .integer = 4};
  wattline_telemetry_record_metric(telemetry, &streams);
  wattline_telemetry_record_event(telemetry, "queue", "created", &streams, 1);
  wattline_telemetry_record_resource_allocation(telemetry, WATTLINE_RESOURCE_BUFFER, 1 << 20, true);
  wattline_telemetry_record_timing(telemetry, "commit", 1500000, true);
  // What cudaMalloc returns when the device is full.
  wattline_telemetry_record_native_error(telemetry, "pool", WATTLINE_DOMAIN_CUDA, 2, "no room");

  const wattline_telemetry_report* report;
  if (wattline_telemetry_generate_report(telemetry, &report) == WATTLINE_OK) {
    for (size_t index = 0; index < report->error_count; ++index) {
      const wattline_telemetry_error* error = report->errors[index];
      printf("%s: %s\n", error->component, wattline_error_code_name(error->code));
    }
    wattline_telemetry_free(report);
  }
  return wattline_telemetry_destroy(telemetry);
}
