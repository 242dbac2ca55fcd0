#include "api/serving/accounts.h"

#include "model/bounds.h"
#include "probe/names.h"
#include "probe/setup_lock.h"

namespace wattline::api::serving {
namespace {

constexpr std::size_t most_dimension_values = 16'384;
constexpr std::size_t most_dimension_sets = 2 * channel::most_accounts;
constexpr const char* other_value = "(other)";

std::string_view dimension_text(const char* text) {
  return cut_text(probe::bounded(text), limits::dimension_bytes);
}

}  // namespace

const Dimension* Accounts::find_value(std::string_view name, const char* text,
                                      std::int64_t integer) {
  key_.assign(name).push_back('\0');
  key_.push_back(text ? 't' : 'i');
  key_ += text ? dimension_text(text)
               : std::string_view(reinterpret_cast<const char*>(&integer), sizeof integer);
  const auto found = values_.find(key_);
  return found == values_.end() ? nullptr : &found->second;
}

const Dimension* Accounts::known(const wattline_dimension& given, bool& is_whole) {
  const std::string_view name = required_text(given.name, "a dimension's name");
  if (const Dimension* found = find_value(name, given.text, given.integer)) return found;

  const auto values = values_by_name_.find(name);
  if (values == values_by_name_.end()) checked_dimensions({{std::string(name), 0}});
  const bool is_flood = values != values_by_name_.end() && values->second >= most_values_of_a_name;
  if (is_flood) {
    is_whole = false;
    if (const Dimension* found = find_value(name, other_value, 0)) return found;
  }
  if (values_.size() == most_dimension_values) return nullptr;

  Dimension added{std::string(name), given.integer};
  if (given.text || is_flood) added.value = key_.substr(name.size() + 2);
  if (!is_flood) added.label = dimension_text(given.label);
  ++values_by_name_[added.name];
  return &values_.emplace(key_, std::move(added)).first->second;
}

std::optional<TrackId> Accounts::find_or_add(const std::vector<Dimension>& set, std::size_t& taken,
                                             double combinations) {
  const Dimensions all =
      checked_dimensions(with_defaults(checked_dimensions(set), identity_.with_model));
  if (const auto found = accounts_.find(all); found != accounts_.end()) return found->second;
  const std::lock_guard lock(probe::setup_mutex());
  const std::size_t left = writer_.accounts_left();
  // Those that could fill the allowance would leave none of it to sets of fewer dimensions.
  if (taken >= left || 4 * combinations > static_cast<double>(left)) return std::nullopt;
  const std::optional<TrackId> added = writer_.add_account(all, false);
  if (!added) return std::nullopt;
  ++taken;
  return accounts_[all] = *added;
}

Accounts::Found Accounts::place(std::span<const Dimension* const> given) {
  std::vector<Dimension> set;
  for (const Dimension* each : given) set.push_back(*each);
  if (const auto whole = find_or_add(set, whole_sets_, 0)) return {*whole, true};

  const auto values_of = [&](const Dimension& each) { return values_by_name_.at(each.name); };
  std::ranges::sort(set, {}, [&](const Dimension& each) {
    return std::pair(values_of(each), std::string_view(each.name));
  });
  for (std::size_t kept = set.size(); kept-- > 1;) {
    set[kept] = {set[kept].name, other_value};
    // The last one is limited by its values alone.
    double combinations = kept > 1 ? 1 : 0;
    for (const Dimension& each : std::span(set).first(kept)) {
      combinations *= static_cast<double>(values_of(each));
    }
    if (const auto part = find_or_add(set, later_sets_, combinations)) return {*part, false};
  }
  const auto whole = set.size() > 1 ? std::nullopt : find_or_add(set, later_sets_, 0);
  return {whole.value_or(other_), whole.has_value()};
}

Dimensions Accounts::dimensions_of_other() const {
  Dimensions others;
  for (const auto& [name, values] : values_by_name_) {
    if (others.size() < limits::chosen_dimensions) others.push_back({name, other_value});
  }
  return with_defaults(identity_.with_model, others);
}

TrackId Accounts::find(const wattline_dimension* given, std::size_t count) {
  if (count > limits::chosen_dimensions) read_dimensions(given, count);
  std::array<const Dimension*, limits::chosen_dimensions> values;
  const std::size_t stride = count == 0 ? 0 : read_sized(given, "dimensions").size;
  bool is_whole = true;
  for (std::size_t at = 0; at < count; ++at) {
    wattline_dimension each{};
    std::memcpy(&each, reinterpret_cast<const char*>(given) + at * stride,
                std::min(stride, sizeof each));
    values[at] = known(each, is_whole);
  }
  const std::span set(values.data(), count);

  Found found{other_, false};
  if (std::ranges::count(set, nullptr) == 0) {
    key_.assign(reinterpret_cast<const char*>(set.data()), set.size_bytes());
    if (const auto before = sets_.find(key_); before != sets_.end()) {
      found = before->second;
    } else {
      found = place(set);
      if (sets_.size() < most_dimension_sets) sets_.emplace(key_, found);
    }
  }
  if (!is_whole || !found.is_whole) api::count(Loss::series_over_limit);
  return found.account;
}

}  // namespace wattline::api::serving
