#include "analysis/trends/series.h"

namespace wattline::trends {

void Series::Bin::add(const Bin& other) {
  accumulate(known_ns, other.known_ns);
  sum += other.sum;
  low = std::min(low, other.low);
  high = std::max(high, other.high);
  flags |= other.flags;
}

void Series::widen(Nanos until, Nanos bin_ns) {
  while ((until - 1 - within_.from) >> shift_ >= Nanos{most_bins} || this->bin_ns() < bin_ns) {
    for (std::size_t at = 0; at < bins_.size(); at += 2) {
      Bin both = bins_[at];
      both.add((*this)[at + 1]);
      bins_[at / 2] = both;
    }
    bins_.resize((bins_.size() + 1) / 2);
    ++shift_;
  }
}

void Series::add(Period part, double mean, double low, double high, std::uint32_t flags) {
  const bool is_moment = part.to == part.from;
  if (is_moment) ++part.to;
  part = part.within(within_);
  if (part.is_empty()) return;
  widen(part.to);
  part = part.shifted(-within_.from);
  const auto last = static_cast<std::size_t>((part.to - 1) >> shift_);
  if (last >= bins_.size()) bins_.resize(last + 1);
  for (auto at = static_cast<std::size_t>(part.from >> shift_); at <= last; ++at) {
    const Nanos from = static_cast<Nanos>(at) << shift_;
    const Nanos time = is_moment ? 0 : part.within({from, from + bin_ns()}).length();
    bins_[at].add({time, mean * static_cast<double>(time), static_cast<float>(low),
                   static_cast<float>(high), flags});
  }
}

std::optional<TrendValue> Series::value(std::size_t at) const {
  const Bin bin = (*this)[at];
  if (bin.known_ns == 0) return std::nullopt;
  const auto mean = static_cast<float>(bin.sum / static_cast<double>(bin.known_ns));
  return TrendValue{std::min(bin.low, mean), mean, std::max(bin.high, mean),
                    static_cast<float>(energy::ratio(bin.known_ns, bin_ns()))};
}

void Held::set(Nanos time, std::optional<double> value, std::uint32_t flags) {
  time = std::max(time, since_);
  if (value_) series.add({since_, time}, *value_, *value_, *value_, flags_);
  since_ = time;
  value_ = value;
  flags_ = flags;
}

}  // namespace wattline::trends
