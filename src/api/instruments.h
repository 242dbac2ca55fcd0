// What the functions of c/metrics.h and c/kernels.h share. Each throws as `call` expects.
#pragma once

#include "api/hot.h"

namespace wattline::api {

std::uint32_t register_instrument(InstrumentKind kind, const wattline_metric_options* options);
const Instrument& known_instrument(InstrumentKind kind, std::uint32_t id);
wattline_distribution distribution_of(const Measurement& all);

template <typename Handle>
wattline_status get_instrument(InstrumentKind kind, const wattline_metric_options* options,
                               Handle* handle) {
  return call([&] {
    required(handle, "the place for the handle") = {};
    handle->id = register_instrument(kind, options);
  });
}

}  // namespace wattline::api
