// The parts of the page. Each is empty if the summary has nothing for it.
#pragma once

#include "formats/html/sheet.h"

namespace wattline::html {

std::string subject_of(const Summary& summary);
Markup facts(const Summary& summary);
Markup findings(const Summary& summary);
Markup figures(const Summary& summary);
Markup charts(const Summary& summary);
Markup ranks(const Summary& summary);
Markup kernels(const Summary& summary);
Markup ranges(const Summary& summary);
Markup copies_and_calls(const Summary& summary);
Markup metrics(const Summary& summary);
// Past the slowest few, it lists only as many as there is room for.
Markup requests(const Summary& summary, std::size_t room_bytes);
Markup devices(const Summary& summary);
Markup losses(const Summary& summary);
Markup inputs(const Summary& summary);

// What the tables of kernels and of ranges share: joules, their interval, and the method.
Row energy_cells(const std::optional<EnergyShare>& energy, bool is_partial);

template <typename Totals>
Markup energy_remark(const Table<Totals>& table) {
  bool has_any = false;
  bool has_shared = false;
  bool has_partial = false;
  for (const auto& [key, totals] : table) {
    if (!totals.energy || totals.energy->metered_ns == 0) continue;
    has_any = true;
    has_shared |= totals.energy->is_time_share();
    has_partial |= totals.is_partly_metered();
  }
  std::string words = has_any ? "Energy is above idle." : "";
  if (has_shared)
    words +=
        " By time: the meter could not tell it from what ran beside it, so those joules are shared "
        "by time.";
  return remark(words + (has_partial ? " >: the meter covered only a part of its runs." : ""));
}

}  // namespace wattline::html
