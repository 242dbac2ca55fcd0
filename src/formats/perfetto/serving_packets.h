// Our own packets for the records of an inference server. None depends on the one before, but for
// those of a step too large for one. They name a track by the key in its descriptor.
#pragma once

#include <string>

#include "model/serving.h"

namespace wattline::perfetto {

// A step's columns after that of its requests, in the order of their fields.
inline constexpr std::array part_columns{&StepPart::account,        &StepPart::context_tokens,
                                         &StepPart::prefill_tokens, &StepPart::redone_tokens,
                                         &StepPart::decode_tokens,  &StepPart::output_tokens};

// A track's key is its id.
void write_serving_packets(std::string& out, const ServingRecord& record);

}  // namespace wattline::perfetto
