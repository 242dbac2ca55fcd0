// Records a small pipeline from C into library.pftrace, with no `wattline run`.
#include <stdio.h>
#include <wattline/wattline.h>

static uint32_t checksum(uint32_t seed) {
  for (int round = 0; round < 100000; ++round) seed = seed * 1664525U + 1013904223U;
  return seed;
}

int main(void) {
  const wattline_dimension rank = {.size = sizeof rank, .name = "rank", .integer = 3};
  const wattline_recorder_options options = {
      .size = sizeof options, .path = "library.pftrace", .dimensions = &rank, .dimension_count = 1};
  wattline_recorder recorder = {0};
  if (wattline_recorder_start(&options, &recorder) != WATTLINE_OK) {
    fprintf(stderr, "not recording: %s\n", wattline_last_error());
  }

  // Get handles once. One that was refused stays null, and is safe to use.
  const wattline_name load = wattline_name_of("load");
  const wattline_metric_options batches_options = {.size = sizeof batches_options,
                                                   .name = "batches"};
  const wattline_metric_options hash_options = {.size = sizeof hash_options, .name = "hash"};
  wattline_counter batches = {0};
  wattline_kernel hash = {0};
  wattline_counter_get(&batches_options, &batches);
  wattline_kernel_get(&hash_options, &hash);

  uint32_t sum = 1;
  for (int batch = 0; batch < 10; ++batch) {
    const wattline_span step = wattline_step_begin();

    const wattline_span loading = wattline_span_begin(load);
    sum = checksum(sum);
    wattline_span_end(loading);

    const int64_t start_ns = wattline_now();
    sum = checksum(sum);
    wattline_kernel_record(hash, wattline_now() - start_ns, true);

    wattline_counter_add(batches, 1);
    wattline_span_end(step);
  }

  wattline_kernel_metrics metrics = {.size = sizeof metrics};
  if (wattline_kernel_read(hash, &metrics) == WATTLINE_OK) {
    char* text = wattline_kernel_metrics_text(&metrics);
    if (text) puts(text);
    wattline_free(text);
  }
  printf("checksum %u\n", sum);
  wattline_recorder_stop(recorder);
  return 0;
}
