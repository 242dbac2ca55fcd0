// Our own packet for the state of an instrument. It names ranges by their interned ids, with 0 for
// no name.
#pragma once

#include <functional>
#include <string>

#include "formats/perfetto/wire.h"
#include "model/records.h"

namespace wattline::perfetto {

std::string encode_measure(const Measure& measure, std::uint64_t track_uuid,
                           const std::function<std::uint32_t(NameId)>& iid_for);
void write_measure_packet(std::string& out, std::uint32_t sequence_id, std::string_view encoded);

struct StoredMeasure {
  std::uint64_t track_uuid = 0;
  Measure measure{};  // Without its track, and with any time.
};

using NameFor = std::function<std::optional<NameId>(std::uint64_t iid)>;

// Empty if it breaks what `Measurement` promises. Throws protozero::exception.
std::optional<StoredMeasure> decode_measure(pbf_reader message, const NameFor& name_for,
                                            Losses& losses);

}  // namespace wattline::perfetto
