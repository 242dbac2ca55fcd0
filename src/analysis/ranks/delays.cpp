#include "analysis/ranks/delays.h"

#include <numeric>

#include "analysis/ranks/numbers.h"

namespace wattline::analysis::ranks {
namespace {

// The middle of two or more values, with or without one of them.
class Middle {
 public:
  explicit Middle(std::vector<double> values) : is_odd_(values.size() % 2 == 1) {
    const auto upper = values.begin() + std::ssize(values) / 2;
    std::ranges::nth_element(values, upper);
    below_ = *std::max_element(values.begin(), upper);
    at_ = *upper;
    above_ = is_odd_ ? *std::min_element(upper + 1, values.end()) : at_;
  }

  [[nodiscard]] double of_all() const { return is_odd_ ? at_ : (below_ + at_) / 2; }
  // How far one of the values is above the median of the others.
  [[nodiscard]] double excess(double own) const {
    if (!is_odd_) return own - (own >= at_ ? below_ : at_);
    if (own == at_) return own - (below_ + above_) / 2;
    return own - (at_ + (own > at_ ? below_ : above_)) / 2;
  }

 private:
  bool is_odd_;
  double below_;
  double at_;
  double above_;
};

}  // namespace

DelayReader::DelayReader(const Members& members, const MatchedGroup& group)
    : members_(members), group_(group), by_source_(group.members.size()) {
  for (const std::size_t member : group.members) {
    Column& column = columns_.emplace_back();
    for (const ArrivalKind& kind : members[member].log->kinds) {
      column.is_rooted_here.push_back(
          kind.group == group.name && kind.is_kernel == group.is_of_kernels &&
          shape_of_collective(kind.operation) == CollectiveShape::rooted);
    }
  }
  std::iota(by_source_.begin(), by_source_.end(), 0);
  std::ranges::stable_sort(by_source_, {},
                           [&](std::size_t it) { return members[group.members[it]].source; });
}

void DelayReader::gather(std::size_t column, Facts& facts) {
  const std::uint32_t index = group_.arrivals[column][row_];
  if (index == MatchedGroup::absent) return;
  const std::vector<Arrival>& arrivals = members_[group_.members[column]].log->arrivals;
  const bool follows_last = row_ > 0 && group_.arrivals[column][row_ - 1] != MatchedGroup::absent;
  double in_rooted = 0;
  double elsewhere = 0;
  double kernels = 0;
  double untraced = 0;
  for (std::uint32_t at = follows_last ? columns_[column].unread : index; at <= index; ++at) {
    const Arrival& it = arrivals[at];
    kernels += it.kernel_ns;
    untraced += it.untraced_ns;
    if (at == index) break;
    const auto held = static_cast<double>(std::min(it.end(), arrivals[index].start) - it.start);
    (columns_[column].is_rooted_here[it.kind] ? in_rooted : elsewhere) +=
        std::max(held - it.beside_ns, 0.0);
  }
  columns_[column].unread = index + 1;
  delays_[column].is_present = true;
  if (follows_last && untraced == 0) delays_[column].kernels = kernels;
  facts.columns.push_back(column);
  facts.in_rooted.push_back(in_rooted);
  facts.elsewhere.push_back(elsewhere);
  facts.beside.push_back(arrivals[index].beside_ns);
  if (delays_[column].kernels) facts.kernels.push_back(kernels);
}

// From the median end of the members on the same clock.
void DelayReader::place_arrivals(Facts& facts) const {
  const auto source_of = [&](std::size_t column) {
    return members_[group_.members[column]].source;
  };
  std::vector<Nanos> ends;
  for (std::size_t first = 0; first < facts.columns.size(); first += ends.size()) {
    ends.clear();
    for (std::size_t at = first; at < facts.columns.size() &&
                                 source_of(facts.columns[at]) == source_of(facts.columns[first]);
         ++at) {
      ends.push_back(group_.at(members_, facts.columns[at], row_)->end());
    }
    std::ranges::sort(ends);
    const Nanos end = std::midpoint(ends[(ends.size() - 1) / 2], ends[ends.size() / 2]);
    for (std::size_t at = first; at < first + ends.size(); ++at) {
      const Nanos start = group_.at(members_, facts.columns[at], row_)->start;
      facts.arrived.push_back(static_cast<double>(start - end));
    }
  }
}

const std::vector<Delay>& DelayReader::next() {
  delays_.assign(group_.members.size(), {});
  Facts facts;
  for (const std::size_t column : by_source_) gather(column, facts);
  place_arrivals(facts);
  const double last = std::ranges::max(facts.arrived);
  // A late root holds the others in its broadcast, and all then reach this collective together.
  std::vector<double> ready = facts.arrived;
  for (std::size_t at = 0; at < ready.size(); ++at) ready[at] -= facts.in_rooted[at];
  const Middle usual_ready(ready);
  const Middle usual_elsewhere(facts.elsewhere);
  const Middle usual_beside(facts.beside);
  const Middle usual_kernels(facts.kernels.size() > 1 ? facts.kernels : std::vector<double>(2));
  for (std::size_t at = 0; at < ready.size(); ++at) {
    Delay& delay = delays_[facts.columns[at]];
    const auto duration =
        static_cast<double>(group_.at(members_, facts.columns[at], row_)->duration_ns);
    delay.transfer = std::max(duration - (last - facts.arrived[at]), 0.0);
    if (ready.size() == delays_.size()) {
      longest_transfer_ = std::max(longest_transfer_.value_or(0), delay.transfer);
    } else if (longest_transfer_) {
      // The absent member may have come last, or never.
      delay.transfer = std::min(delay.transfer, *longest_transfer_);
    }
    delay.waiting = duration - delay.transfer;
    delay.late = usual_ready.excess(ready[at]);
    delay.inherited = usual_elsewhere.excess(facts.elsewhere[at]);
    // Of three, each healthy rank would seem early by half of a straggler's delay.
    delay.own = ready.size() == 2 ? delay.late : ready[at] - usual_ready.of_all();
    delay.own -= std::clamp(delay.inherited, 0.0, std::max(delay.own, 0.0));
    double& filled = columns_[facts.columns[at]].filled;
    const double held = delay.own + filled;
    filled = std::clamp(filled - usual_beside.excess(facts.beside[at]), std::min(held, 0.0),
                        std::max(held, 0.0));
    delay.own = held - filled;
    if (delay.kernels && facts.kernels.size() > 1) {
      delay.more_kernels = usual_kernels.excess(*delay.kernels);
    }
  }
  ++row_;
  return delays_;
}

}  // namespace wattline::analysis::ranks
