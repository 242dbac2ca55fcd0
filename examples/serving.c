// A server tells of two requests that share its steps, from C. Run it as:
//   wattline run -o serving.pftrace -- serving_c && wattline report --by tenant serving.pftrace
#include <inttypes.h>
#include <stdio.h>
#include <wattline/wattline.h>

static wattline_request begin(wattline_engine engine, const char* id, const char* tenant,
                              uint32_t prompt_tokens) {
  const wattline_dimension dimension = {.size = sizeof dimension, .name = "tenant", .text = tenant};
  const wattline_request_options options = {.size = sizeof options,
                                            .id = id,
                                            .prompt_tokens = prompt_tokens,
                                            .dimensions = &dimension,
                                            .dimension_count = 1};
  wattline_request request = {0};
  wattline_request_begin(engine, &options, &request);
  return request;
}

int main(void) {
  const wattline_engine_options options = {.size = sizeof options, .model = "tiny"};
  wattline_engine engine = {0};
  wattline_engine_get(&options, &engine);

  wattline_step_part batch[] = {
      {.request = begin(engine, "a", "acme", 40), .prefill_tokens = 40, .output_tokens = 1},
      {.request = begin(engine, "b", "globex", 200), .prefill_tokens = 200, .output_tokens = 1},
  };
  for (int token = 0; token < 5; ++token) {
    const wattline_engine_step step = wattline_engine_step_begin(engine);
    wattline_engine_step_add(step, batch, 2, sizeof batch[0]);
    // Here the model would run.
    wattline_engine_step_end(step);
    batch[0].prefill_tokens = batch[1].prefill_tokens = 0;
  }
  wattline_request_finish(batch[0].request, WATTLINE_COMPLETED);
  wattline_request_finish(batch[1].request, WATTLINE_CANCELLED);

  wattline_request_metrics metrics = {.size = sizeof metrics};
  if (wattline_request_read(batch[0].request, &metrics) == WATTLINE_OK) {
    printf("%" PRIu64 " tokens, the first after %" PRId64 " ns\n", metrics.output_tokens,
           metrics.ttft_ns);
  }
  return 0;
}
