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

const Dimension* Accounts::known(const wattline_dimension& given) {
  const std::string_view name = required_text(given.name, "a dimension's name");
  if (const Dimension* found = find_value(name, given.text, given.integer)) return found;

  const auto values = values_by_name_.find(name);
  if (values == values_by_name_.end()) checked_dimensions({{std::string(name), 0}});
  const bool is_flood = values != values_by_name_.end() && values->second >= most_values_of_a_name;
  if (is_flood) {
    count(Loss::series_over_limit);
    if (const Dimension* found = find_value(name, other_value, 0)) return found;
  }
  if (values_.size() == most_dimension_values) return nullptr;

  Dimension added{std::string(name), given.integer};
  if (given.text || is_flood) added.value = key_.substr(name.size() + 2);
  if (!is_flood) added.label = dimension_text(given.label);
  ++values_by_name_[added.name];
  return &values_.emplace(key_, std::move(added)).first->second;
}

TrackId Accounts::add(std::span<const Dimension* const> given) {
  std::vector<Dimension> declared;
  for (const Dimension* each : given) declared.push_back(*each);
  const Dimensions all = checked_dimensions(
      with_defaults(checked_dimensions(std::move(declared)), identity_.with_model));
  if (const auto found = accounts_.find(all); found != accounts_.end()) return found->second;
  const std::lock_guard lock(probe::setup_mutex());
  const std::optional<TrackId> added = writer_.add_account(all, false);
  if (added) accounts_.emplace(all, *added);
  return added.value_or(other_);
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
  for (std::size_t at = 0; at < count; ++at) {
    wattline_dimension each{};
    std::memcpy(&each, reinterpret_cast<const char*>(given) + at * stride,
                std::min(stride, sizeof each));
    values[at] = known(each);
  }
  const std::span set(values.data(), count);

  TrackId account = other_;
  if (std::ranges::count(set, nullptr) == 0) {
    key_.assign(reinterpret_cast<const char*>(set.data()), set.size_bytes());
    if (const auto found = sets_.find(key_); found != sets_.end()) {
      account = found->second;
    } else {
      account = add(set);
      if (sets_.size() < most_dimension_sets) sets_.emplace(key_, account);
    }
  }
  if (account == other_) api::count(Loss::series_over_limit);
  return account;
}

}  // namespace wattline::api::serving
