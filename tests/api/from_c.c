// The C interface from C99: structs of other releases' sizes, null pointers, and the exported forms
// of the inline functions, which other languages call. Prints each check that fails.
#include <stdio.h>
#include <string.h>
#include <wattline/wattline.h>

static int failures;
#define CHECK(condition) ((condition) ? 0 : (++failures, printf("%d: %s\n", __LINE__, #condition)))

static wattline_metric_options named(const char* name) {
  const wattline_metric_options options = {.size = sizeof options, .name = name};
  return options;
}

static void use_exported_forms(wattline_counter counter, wattline_histogram histogram,
                               wattline_kernel kernel) {
  (wattline_counter_add)(counter, 2);
  (wattline_counter_add_real)(counter, 0.5);
  (wattline_histogram_record)(histogram, 7);
  (wattline_histogram_record_real)(histogram, 0.5);
  (wattline_kernel_record)(kernel, 1500, true);
  (wattline_kernel_allocated)(kernel, 64);
  (wattline_kernel_freed)(kernel, 16);
  (wattline_kernel_messages)(kernel, 3);
  (wattline_kernel_energy)(kernel, 0.25);

  const wattline_track beside = {0};
  const wattline_span spans[] = {
      (wattline_span_begin)(wattline_name_of_bytes("span and more", 4)),
      (wattline_span_begin_text)("span"),
      (wattline_span_begin_on)(wattline_name_of("span"), beside, 0),
      (wattline_step_begin)(),
  };
  (wattline_task_resume)(0);
  for (int index = 3; index >= 0; --index) {
    CHECK((spans[index].id != 0) == wattline_is_on());
    (wattline_span_end)(spans[index]);
  }
  (wattline_mark)(wattline_name_of("mark"));
}

static void exported_forms_obey_the_level(void) {
  wattline_counter counter;
  wattline_histogram histogram;
  wattline_kernel kernel;
  const wattline_metric_options options[] = {named("counter"), named("histogram"), named("gemm")};
  CHECK(wattline_counter_get(&options[0], &counter) == WATTLINE_OK);
  CHECK(wattline_histogram_get(&options[1], &histogram) == WATTLINE_OK);
  CHECK(wattline_kernel_get(&options[2], &kernel) == WATTLINE_OK);
  const wattline_level levels[] = {WATTLINE_LEVEL_OFF, WATTLINE_LEVEL_BASIC, WATTLINE_LEVEL_OFF};
  for (int index = 0; index < 3; ++index) {
    CHECK(wattline_set_level(levels[index]) == WATTLINE_OK);
    use_exported_forms(counter, histogram, kernel);
  }

  double total = 0;
  wattline_distribution values = {.size = sizeof values};
  wattline_kernel_metrics metrics = {.size = sizeof metrics};
  CHECK(wattline_counter_read(counter, &total) == WATTLINE_OK && total == 2.5);
  CHECK(wattline_histogram_read(histogram, &values) == WATTLINE_OK && values.sum == 7.5);
  CHECK(wattline_kernel_read(kernel, &metrics) == WATTLINE_OK);
  CHECK(metrics.total_execution_time_ns == 1500 && metrics.current_memory_usage_bytes == 48);
  CHECK(metrics.total_messages_processed == 3 && metrics.has_energy && metrics.energy_j == 0.25);
}

static void a_shorter_struct_is_read_and_written_no_further(void) {
  wattline_metric_options options = named("older");
  wattline_kernel kernel;
  options.size = offsetof(wattline_metric_options, unit);
  memset(&options.unit, 0xab, sizeof options - options.size);
  CHECK(wattline_kernel_get(&options, &kernel) == WATTLINE_OK);
  wattline_kernel_record(kernel, 5, true);

  wattline_kernel_metrics metrics = {.size = offsetof(wattline_kernel_metrics, failed_executions),
                                     .failed_executions = 77};
  CHECK(wattline_kernel_read(kernel, &metrics) == WATTLINE_OK);
  CHECK(metrics.size == offsetof(wattline_kernel_metrics, failed_executions));
  CHECK(metrics.execution_count == 1 && metrics.failed_executions == 77);
  CHECK(wattline_kernel_failure_rate(&metrics) == 0);

  options.size = metrics.size = 0;
  CHECK(wattline_kernel_get(&options, &kernel) == WATTLINE_INVALID_ARGUMENT);
  CHECK(strstr(wattline_last_error(), "size"));
  CHECK(wattline_all_kernels_reset(&metrics) == WATTLINE_INVALID_ARGUMENT);
  metrics.size = sizeof metrics;  // The refused reset must have lost nothing.
  CHECK(wattline_all_kernels_read(&metrics) == WATTLINE_OK && metrics.execution_count == 2);
}

static void a_longer_struct_is_stepped_over(void) {
  struct {
    wattline_dimension known;
    uint64_t later[3];
  } newer[] = {{{.size = sizeof newer[0], .name = "rank", .integer = 3}, {0}},
               {{.name = "stage", .text = "decode"}, {0}}};
  const wattline_dimension ours[] = {{.size = sizeof ours[0], .name = "stage", .text = "decode"},
                                     {.name = "rank", .integer = 3}};
  struct {
    wattline_metric_options known;
    uint64_t later;
  } options = {{sizeof options, "newer", NULL, NULL, &newer[0].known, 2}, 0};
  wattline_histogram first;
  wattline_histogram second;
  CHECK(wattline_histogram_get(&options.known, &first) == WATTLINE_OK);
  options.known.dimensions = ours;
  CHECK(wattline_histogram_get(&options.known, &second) == WATTLINE_OK && first.id == second.id);
  wattline_histogram_record(first, 9);

  struct {
    wattline_distribution known;
    uint64_t later;
  } values = {{.size = sizeof values}, 0};
  CHECK(wattline_histogram_read(first, &values.known) == WATTLINE_OK);
  CHECK(values.known.max == 9 && values.later == 0);
}

static void null_pointers_are_refused(void) {
  const wattline_metric_options options = named("counter");
  const wattline_track_options track_options = {.size = sizeof track_options, .name = "track"};
  wattline_counter counter;
  wattline_kernel kernel;
  wattline_track track;
  uint64_t count = 0;
  CHECK(wattline_counter_get(&options, &counter) == WATTLINE_OK);
  CHECK(wattline_kernel_at(0, &kernel) == WATTLINE_OK);
  const wattline_status statuses[] = {
      wattline_parse_level("off", NULL),
      wattline_check_dimensions(NULL, 1),
      wattline_loss_count(NULL, &count),
      wattline_loss_count("no such loss", &count),
      wattline_loss_count("invalid_calls", NULL),
      wattline_track_get(NULL, &track),
      wattline_track_get(&track_options, NULL),
      wattline_record_gpu_span(NULL),
      wattline_counter_get(&options, NULL),
      wattline_counter_read(counter, NULL),
      wattline_kernel_at(0, NULL),
      wattline_kernel_read(kernel, NULL),
      wattline_all_kernels_read(NULL),
      wattline_recorder_start(NULL, NULL),
  };
  for (size_t index = 0; index < sizeof statuses / sizeof statuses[0]; ++index) {
    if (CHECK(statuses[index] == WATTLINE_INVALID_ARGUMENT)) printf("  at %zu\n", index);
  }
  CHECK(wattline_counter_get(NULL, &counter) == WATTLINE_INVALID_ARGUMENT);
  CHECK(wattline_name_of_bytes(NULL, 5).id == 0);
  CHECK(wattline_kernel_success_rate(NULL) == 0 && wattline_kernel_metrics_text(NULL) == NULL);
  CHECK(wattline_kernel_reset(kernel, NULL) == WATTLINE_OK);
  CHECK(wattline_kernel_at(SIZE_MAX, &kernel) == WATTLINE_UNAVAILABLE);
  const wattline_recorder stale = {12345};
  CHECK(wattline_recorder_stop(stale) == WATTLINE_INVALID_HANDLE && !wattline_recorder_path(stale));
  wattline_free(NULL);
}

int main(void) {
  CHECK(wattline_get_level() == WATTLINE_LEVEL_OFF);
  exported_forms_obey_the_level();
  wattline_set_level(WATTLINE_LEVEL_BASIC);
  a_shorter_struct_is_read_and_written_no_further();
  a_longer_struct_is_stepped_over();
  null_pointers_are_refused();
  return failures != 0;
}
