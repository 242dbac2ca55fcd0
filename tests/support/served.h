#pragma once

#include <algorithm>
#include <stdexcept>

#include "analysis/analysis.h"
#include "support/scripted_engine.h"

namespace wattline {

// One scripted engine, analysed with a row of the bill for each tenant.
struct Served {
  explicit Served(analysis::Options options = {}) : analysis(by_tenant(std::move(options))) {}

  const Summary& finish(Nanos end = 100 * second) {
    engine.send_totals();
    scene.finish(end);
    return analysis.summary();
  }
  [[nodiscard]] const RequestSummary& request(const std::string& id) const {
    const std::vector<RequestSummary>& all = analysis.summary().requests;
    const auto found = std::ranges::find(all, id, &RequestSummary::id);
    if (found == all.end()) throw std::out_of_range(id + " is not listed");
    return *found;
  }
  [[nodiscard]] const BillTotals& row(const std::string& tenant) const {
    return analysis.summary().bill.at({.group = {Dimension{"tenant", tenant}}});
  }
  [[nodiscard]] BillTotals all_rows() const {
    BillTotals all;
    for (const auto& [key, totals] : analysis.summary().bill) all.merge(totals);
    return all;
  }

  analysis::Analysis analysis;
  Scene scene{analysis};
  ScriptedEngine engine{scene};

 private:
  static analysis::Options by_tenant(analysis::Options options) {
    options.group_by = {"tenant"};
    return options;
  }
};

}  // namespace wattline
