#include "analysis/arrival_log.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace wattline::analysis {
namespace {

constexpr std::size_t most_totalled_names = 4'096;
constexpr std::size_t most_arrival_kinds = 4'096;
constexpr std::size_t most_collectives_at_once = 8;

}  // namespace

void NamedTotals::add(NameId name, Nanos duration, double blocks) {
  NamedTotal* total = totals_.find(name);
  if (!total && totals_.size() == most_totalled_names) return;
  if (!total) total = &totals_[name];
  ++total->count;
  accumulate(total->total_ns, duration);
  total->blocks += blocks;
}

std::vector<NamedTotal> NamedTotals::largest(const Names& names) const {
  std::vector<NamedTotal> all;
  totals_.for_each([&](std::uint64_t name, const NamedTotal& total) {
    all.emplace_back(total).name = names.shared(static_cast<NameId>(name));
  });
  std::ranges::sort(all, [](const NamedTotal& left, const NamedTotal& right) {
    return std::tie(right.total_ns, left.name) < std::tie(left.total_ns, right.name);
  });
  return {all.begin(), all.begin() + std::ptrdiff_t(std::min(all.size(), most_named_totals))};
}

void ArrivalLog::follow_coverage(Nanos time) {
  if (!untraced_since_ || time <= *untraced_since_) return;
  untraced_ns_ += time - std::exchange(*untraced_since_, time);
}

void ArrivalLog::add_kernel(const Item& kernel, bool counts) {
  const Nanos end = kernel.start + kernel.duration_ns;
  const Nanos from = std::max(kernel.start, computes_until_);
  computes_until_ = std::max(computes_until_, end);
  if (log_.arrivals.empty()) return;
  if (counts) kernels_.add(kernel.name, kernel.duration_ns, kernel.blocks);
  accumulate(kernel_ns_, kernel.duration_ns);
  const std::size_t count = log_.arrivals.size();
  for (std::size_t at = count - std::min(count, most_collectives_at_once); at < count; ++at) {
    Arrival& arrival = log_.arrivals[at];
    const Nanos both = std::min(end, arrival.end()) - std::max(from, arrival.start);
    if (both > 0) arrival.beside_ns += static_cast<float>(both);
  }
}

void ArrivalLog::add_arrival(Item collective) {
  const bool is_kernel = collective.type == Type::device_collective;
  if (const auto label = labels_.take(process_, collective.correlation)) {
    if (collective.group == no_name) {
      collective.group = label->group;
      collective.sequence = label->sequence;
    }
    // Newer kernels are named "Generic". The kernel of sends and receives may be an all-to-all's.
    if (shape_of_collective(names_[label->operation]) != CollectiveShape::pairwise ||
        names_[collective.name].find("SendRecv") == std::string_view::npos) {
      collective.name = label->operation;
    }
  }
  if (collective.group != no_name) collective.stream = 0;
  const std::tuple key{collective.group, collective.name, collective.stream, collective.type};
  auto kind = kinds_.find(key);
  if (kind == kinds_.end()) {
    if (kinds_.size() == most_arrival_kinds) {
      ++log_.arrivals_left_out;
      return;
    }
    kind = kinds_.emplace(key, static_cast<std::uint16_t>(kinds_.size())).first;
    log_.kinds.push_back(
        {names_[collective.group], names_[collective.name], is_kernel, collective.stream});
  }
  follow_coverage(collective.start);
  const Nanos beside =
      std::clamp<Nanos>(computes_until_ - collective.start, 0, collective.duration_ns);
  log_.arrivals.push_back({.start = collective.start,
                           .duration_ns = collective.duration_ns,
                           .kernel_ns = static_cast<float>(std::exchange(kernel_ns_, 0)),
                           .untraced_ns = static_cast<float>(std::exchange(untraced_ns_, 0)),
                           .beside_ns = static_cast<float>(beside),
                           .sequence = collective.sequence,
                           .kind = kind->second});
}

void ArrivalLog::settle(std::size_t count, Nanos last_arrival) {
  if (!std::ranges::is_sorted(waiting_, {}, &Item::start)) {
    std::ranges::stable_sort(waiting_, {}, &Item::start);
  }
  for (const Item& item : waiting_ | std::views::take(count)) {
    switch (item.type) {
      case Type::traced:
        follow_coverage(item.start);
        untraced_since_.reset();
        break;
      case Type::untraced: untraced_since_ = untraced_since_.value_or(item.start); break;
      case Type::kernel: add_kernel(item, item.start < last_arrival); break;
      case Type::device_collective:
      case Type::host_collective: add_arrival(item); break;
    }
  }
  waiting_.erase(waiting_.begin(), waiting_.begin() + std::ptrdiff_t(count));
}

void ArrivalLog::finish() {
  Nanos last_arrival = 0;
  for (const Item& item : waiting_) {
    if (item.type >= Type::device_collective) last_arrival = std::max(last_arrival, item.start);
  }
  settle(waiting_.size(), last_arrival);
  std::ranges::stable_sort(log_.arrivals, {}, &Arrival::start);
  std::ranges::sort(log_.steps, {}, &RankStep::start);
  log_.arrivals.shrink_to_fit();
  log_.steps.shrink_to_fit();
  log_.kernels = kernels_.largest(names_);
}

}  // namespace wattline::analysis
