#pragma once

#include "measuring.h"

namespace serving = wattline::serving;
using Numbers = std::vector<std::uint64_t>;

// An engine of the test's own, and a clock that the test hands in.
class Serving : public Measuring {
 protected:
  // So many nanoseconds after a moment of a minute ago.
  [[nodiscard]] std::int64_t at(std::int64_t ns) const { return origin_ + ns; }

  [[nodiscard]] serving::Request arrive(const std::string& id, std::uint32_t prompt_tokens,
                                        std::int64_t ns = 0) const {
    serving::RequestOptions options;
    options.arrival_ns = at(ns);
    return engine.request(id, prompt_tokens, options);
  }
  void run(std::int64_t start_ns, std::int64_t end_ns, serving::Parts parts) const {
    engine.record_step(parts, at(start_ns), at(end_ns));
  }

  // Its prefill and its first token.
  static serving::Part whole_prompt(const serving::Request& request, std::uint32_t tokens) {
    return {request.c_handle(), tokens, 1, 0, 0};
  }
  static serving::RequestMetrics of(const serving::Request& request) {
    const auto metrics = request.metrics();
    EXPECT_TRUE(metrics) << wattline::last_error();
    return metrics.value_or(serving::RequestMetrics{});
  }

  // Completed, cancelled, failed and unfinished.
  [[nodiscard]] Numbers outcomes() const {
    const auto it = engine.metrics();
    return {it.completed, it.cancelled, it.failed, it.unfinished};
  }
  // Pending, prefilling, active and swapped.
  [[nodiscard]] Numbers states() const {
    const auto it = engine.metrics();
    return {it.pending, it.prefilling, it.active, it.swapped};
  }
  // How many values it has, and their sum.
  [[nodiscard]] Numbers measured(serving::Measure which) const {
    const auto it = engine.distribution(which);
    return {it.count, static_cast<std::uint64_t>(it.sum)};
  }
  // `sample` has "@" for this test's model.
  [[nodiscard]] bool is_exposed(std::string sample) const {
    sample.replace(sample.find('@'), 1, "model=\"" + model + '"');
    return has(wattline::prometheus_text(), '\n' + sample);
  }

  std::string model = own("model");
  serving::Engine engine{model};

 private:
  std::int64_t origin_ = wattline::now() - 60'000'000'000;
};
