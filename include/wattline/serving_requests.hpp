// An inference server's requests, and the steps that they share. serving.hpp makes both.
#ifndef WATTLINE_SERVING_REQUESTS_HPP
#define WATTLINE_SERVING_REQUESTS_HPP

#include <chrono>
#include <utility>

#include "wattline/base.hpp"
#include "wattline/c/serving.h"

namespace wattline {
inline namespace WATTLINE_EDITION {
namespace serving {

enum class Outcome : std::uint8_t {
  completed = WATTLINE_COMPLETED,
  cancelled = WATTLINE_CANCELLED,
  failed = WATTLINE_FAILED,
  unfinished = WATTLINE_UNFINISHED,  // It is still open, or the server lost track of it.
};

// As `wattline_request_metrics`. A time that does not exist yet, or at all, is empty.
struct RequestMetrics {
  Outcome outcome;
  std::uint64_t prompt_tokens;
  std::uint64_t cached_tokens;
  std::uint64_t output_tokens;
  std::uint64_t rejected_tokens;
  std::uint64_t redone_tokens;
  std::uint64_t preemptions;
  std::optional<std::int64_t> queue_ns;
  std::optional<std::int64_t> ttft_ns;
  std::optional<std::int64_t> tpot_ns;
  std::optional<std::int64_t> e2e_ns;
};

// `joules` above idle, and `is_estimate`.
using RequestEnergy = wattline_request_energy;

// One that is destroyed before it has finished ends as unfinished. It is false if it was refused,
// or nothing was being measured when it began. A `time_ns` is on the clock of `now`, and 0 is now.
class [[nodiscard]] Request {
 public:
  Request() = default;
  WATTLINE_HOT explicit Request(wattline_request begun) : request_(begun) {}
  WATTLINE_HOT Request(Request&& other) noexcept
      : request_(std::exchange(other.request_, {})), has_finished_(other.has_finished_) {}
  WATTLINE_HOT Request& operator=(Request&& other) noexcept {
    Request taken(std::move(other));
    std::swap(request_, taken.request_);
    std::swap(has_finished_, taken.has_finished_);
    return *this;
  }
  WATTLINE_HOT ~Request() {
    if (!has_finished_) wattline_request_finish(request_, WATTLINE_UNFINISHED);
  }

  // So many more of its tokens were found in a cache, and need no prefill.
  WATTLINE_HOT void cached(std::uint32_t tokens) const {
    wattline_request_cached(request_, tokens);
  }
  // Unless it was swapped out, the prefill that brings its context back is work redone.
  WATTLINE_HOT void preempt(bool swapped = false, std::int64_t time_ns = 0) const {
    wattline_request_preempt_at(request_, swapped, time_ns);
  }

  // While it is a part of an open step, each takes effect when that ends.
  WATTLINE_HOT void finish(Outcome outcome = Outcome::completed, std::int64_t time_ns = 0) {
    has_finished_ = true;
    wattline_request_finish_at(request_, static_cast<wattline_outcome>(outcome), time_ns);
  }
  WATTLINE_HOT void cancel() { finish(Outcome::cancelled); }
  WATTLINE_HOT void fail() { finish(Outcome::failed); }

  // Both are empty once 4,096 more of its engine's requests have finished.
  [[nodiscard]] std::optional<RequestMetrics> metrics() const {
    auto read = detail::sized<wattline_request_metrics>();
    if (wattline_request_read(request_, &read) != WATTLINE_OK) return std::nullopt;
    const auto time = [](std::int64_t ns) { return ns < 0 ? std::nullopt : std::optional(ns); };
    return RequestMetrics{static_cast<Outcome>(read.outcome),
                          read.prompt_tokens,
                          read.cached_tokens,
                          read.output_tokens,
                          read.rejected_tokens,
                          read.redone_tokens,
                          read.preemptions,
                          time(read.queue_ns),
                          time(read.ttft_ns),
                          time(read.tpot_ns),
                          time(read.e2e_ns)};
  }
  // Waits so long for the metered figure. Empty without a recording or a meter.
  [[nodiscard]] std::optional<RequestEnergy> energy(std::chrono::nanoseconds wait = {}) const {
    auto read = detail::sized<RequestEnergy>();
    if (wattline_request_read_energy(request_, wait.count(), &read) != WATTLINE_OK)
      return std::nullopt;
    return read;
  }

  explicit operator bool() const { return request_.id != 0; }
  [[nodiscard]] wattline_request c_handle() const { return request_; }

 private:
  wattline_request request_{};
  bool has_finished_ = false;
};

// What one step did for one request. Two parts of one request add up.
using Part = wattline_step_part;

// The tokens that it computed, so without those that were cached.
WATTLINE_HOT Part prefill(const Request& request, std::uint32_t tokens) {
  return {request.c_handle(), tokens, 0, 0, 0};
}
WATTLINE_HOT Part decode(const Request& request, std::uint32_t tokens = 1) {
  return {request.c_handle(), 0, tokens, 0, 0};
}
// Its output is the accepted drafts and one more token, unless `tokens` says otherwise.
WATTLINE_HOT Part verify(const Request& request, std::uint32_t drafts, std::uint32_t accepted,
                         std::optional<std::uint32_t> tokens = {}) {
  return {request.c_handle(), 0, tokens.value_or(accepted + 1), drafts, accepted};
}

// An argument such as {prefill(a, 512), decode(b)}, a vector or an array. Do not keep one.
class Parts {
 public:
  constexpr Parts() = default;
  constexpr Parts(const Part* first, std::size_t count) : first_(first), count_(count) {}
  constexpr Parts(std::initializer_list<Part> all) : Parts(all.begin(), all.size()) {}
  template <typename List, typename = decltype(std::data(std::declval<const List&>()))>
  constexpr Parts(const List& all) : Parts(std::data(all), std::size(all)) {}

  [[nodiscard]] constexpr const Part* data() const { return first_; }
  [[nodiscard]] constexpr std::size_t size() const { return count_; }

 private:
  const Part* first_ = nullptr;
  std::size_t count_ = 0;
};

// One pass of the model over a batch, and a span named "step". It ends when it is destroyed, or
// earlier by `end`: once its tokens have reached the host. It is false if nothing is being
// measured.
class [[nodiscard]] Step {
 public:
  Step() = default;
  WATTLINE_HOT explicit Step(wattline_engine_step begun) : step_(begun) {}
  WATTLINE_HOT Step(Step&& other) noexcept : step_(std::exchange(other.step_, {})) {}
  WATTLINE_HOT Step& operator=(Step&& other) noexcept {
    wattline_engine_step_end(std::exchange(step_, std::exchange(other.step_, {})));
    return *this;
  }
  WATTLINE_HOT ~Step() { wattline_engine_step_end(step_); }

  WATTLINE_HOT void prefill(const Request& request, std::uint32_t tokens) const {
    add(serving::prefill(request, tokens));
  }
  WATTLINE_HOT void decode(const Request& request, std::uint32_t tokens = 1) const {
    add(serving::decode(request, tokens));
  }
  WATTLINE_HOT void verify(const Request& request, std::uint32_t drafts, std::uint32_t accepted,
                           std::optional<std::uint32_t> tokens = {}) const {
    add(serving::verify(request, drafts, accepted, tokens));
  }
  // Cheaper than a call for each.
  WATTLINE_HOT void batch(Parts parts) const {
    wattline_engine_step_add(step_, parts.data(), parts.size(), sizeof(Part));
  }

  WATTLINE_HOT void end() { wattline_engine_step_end(std::exchange(step_, {})); }
  explicit operator bool() const { return step_.id != 0; }

 private:
  WATTLINE_HOT void add(Part part) const { batch({&part, 1}); }

  wattline_engine_step step_{};
};

}  // namespace serving
}  // namespace WATTLINE_EDITION
}  // namespace wattline

#endif
