// Where requests' time went.
#pragma once

#include <string>

#include "model/summary.h"

namespace wattline::text {

std::string slowest_requests(const Summary& summary, std::size_t most_rows);

// One sentence on the slowest request that ended; empty if none did.
std::string slowest_request_finding(const Summary& summary);

// All that is known of one request, with a sentence that names the largest part of its time.
std::string explain(const Summary& summary, const RequestSummary& request);

std::string_view cause_label(Cause cause);  // "own prefill"

}  // namespace wattline::text
