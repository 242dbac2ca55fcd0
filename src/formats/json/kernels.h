#pragma once

#include "formats/json/values.h"
#include "model/summary.h"

namespace wattline::json {

enum class Nesting : std::uint8_t { flat, nested };

// The traced and the recorded kernels, which have the same keys, with the most time first.
void list_kernels(const Summary& summary, Nesting nesting, const TakeRow& take);

}  // namespace wattline::json
