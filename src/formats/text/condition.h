// What the report says of the devices' health and throttling.
#pragma once

#include <string>
#include <vector>

#include "model/summary.h"

namespace wattline::text {

// `text`, the reasons after a colon, and a full stop.
std::string with_reasons(std::string text, const Health& health);

std::vector<std::string> condition_findings(const Summary& summary);

// The longest episodes. Empty if there was none.
std::string throttling_grid(const Summary& summary, std::size_t most_rows);

// Whether the program used it. Without a meter nothing shows that, and all devices count.
bool concerns_run(const Summary& summary, const SensedDevice& device);

// Of a sum of `1 << ThrottleReason`.
std::string reasons_in_words(std::uint32_t reasons);

}  // namespace wattline::text
