#include "collector/folded_totals.h"

#include <algorithm>
#include <numeric>

#include "model/bill.h"
#include "model/bounds.h"
#include "model/folded_spans.h"
#include "model/summary_tables.h"

namespace wattline::collector {
namespace {

// More than a machine has, so that only what came and went with processes is shortened.
constexpr std::size_t least_listed = 32;

// A folded row keeps its group while there are few, so that sums by a dimension stay too.
template <typename Totals>
void fold_table(Table<Totals>& table, std::size_t rows, Losses& losses) {
  Table<Totals> others;
  const Ranking<Totals> all = table.size() > rows ? ranked(table) : Ranking<Totals>{};
  std::size_t kept = 0;
  for (const auto* row : all) {
    const bool is_other = row->first.name == SharedText(folded_name);
    if (!is_other && kept++ < rows) continue;
    if (!is_other) losses.add(Loss::series_over_limit);
    auto node = table.extract(row->first);
    Losses counted_already;
    add_row(others, {folded_name, "", node.key().group, {}, node.key().kind},
            std::move(node.mapped()), rows, counted_already);
  }
  table.merge(others);
  if constexpr (requires(Totals totals) { totals.by_span; }) {
    for (auto& [key, totals] : table) fold_spans(totals.by_span, rows, losses);
  }
}

void fold_bill(Summary& summary, std::size_t rows) {
  if (summary.bill.size() <= rows) return;
  const Table<BillTotals> all = std::exchange(summary.bill, {});
  for (const auto* row : ranked(all)) {
    row_for(summary.bill, row->first.group, summary.grouped_by, rows, summary.losses)
        .merge(row->second);
  }
}

void thin(std::vector<RequestSummary>& requests, std::size_t rows) {
  if (requests.size() <= rows) return;
  const std::size_t slowest = std::min(limits::slowest_requests, rows / 2);
  const auto slowest_end = requests.begin() + static_cast<std::ptrdiff_t>(slowest);
  const auto newest = requests.end() - static_cast<std::ptrdiff_t>(rows - slowest);
  std::ranges::stable_sort(requests.begin(), newest, std::greater{}, &RequestSummary::e2e_ns);
  std::ranges::stable_sort(requests.begin(), slowest_end, {}, &RequestSummary::arrival);
  requests.erase(slowest_end, newest);
}

// Leaves the busiest in their order, and returns the others.
template <typename Item>
std::vector<Item> take_least_busy(std::vector<Item>& all, std::size_t rows, Losses& losses) {
  rows = std::max(rows, least_listed);
  if (all.size() <= rows) return {};
  std::vector<std::size_t> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t at) { return all[at].busy_ns; });
  std::ranges::sort(std::span(order).first(rows));
  std::vector<Item> kept;
  std::vector<Item> rest;
  for (const std::size_t at : order)
    (kept.size() < rows ? kept : rest).push_back(std::move(all[at]));
  all = std::move(kept);
  losses.add(Loss::series_over_limit, rest.size());
  return rest;
}

void fold_engines(std::vector<EngineSummary>& engines, std::size_t rows, Losses& losses) {
  const std::vector<EngineSummary> rest = take_least_busy(engines, rows, losses);
  if (rest.empty()) return;
  auto sum = std::ranges::find(engines, folded_name, &EngineSummary::model);
  if (sum == engines.end()) sum = engines.insert(sum, {.model = folded_name});
  for (const EngineSummary& each : rest) {
    accumulate(sum->steps, each.steps);
    accumulate(sum->missing_steps, each.missing_steps);
    accumulate(sum->busy_ns, each.busy_ns);
  }
}

}  // namespace

std::size_t most_rows(const Summary& summary) {
  std::size_t most = std::max({summary.bill.size(), summary.requests.size(), summary.engines.size(),
                               summary.devices.size()});
  for_each_named_table([&](auto member) {
    const auto& table = summary.*member;
    most = std::max(most, table.size());
    if constexpr (requires { table.begin()->second.by_span; }) {
      for (const auto& [key, totals] : table) most = std::max(most, totals.by_span.size());
    }
  });
  return most;
}

void fold(Summary& summary, std::size_t rows) {
  for_each_named_table([&](auto table) { fold_table(summary.*table, rows, summary.losses); });
  fold_bill(summary, rows);
  thin(summary.requests, rows);
  fold_engines(summary.engines, rows, summary.losses);
  take_least_busy(summary.devices, rows, summary.losses);
}

}  // namespace wattline::collector
