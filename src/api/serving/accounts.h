#pragma once

#include <map>
#include <unordered_map>

#include "api/serving/identity.h"
#include "channel/engine_writer.h"

namespace wattline::api::serving {

// Finds the account of a request's dimensions, in bounded memory. A set that has come before takes
// no allocation. A request with anything that joins "(other)" counts in `series_over_limit`.
//
// An engine takes accounts for whole sets only while it has fewer than the process has left. Past
// that, a new set gives up its dimensions, first the one with the most values. What remains gets an
// account from a second allowance of the same kind, so that a bill by few values stays exact.
class Accounts {
 public:
  static constexpr std::size_t most_values_of_a_name = 1'000;

  // `other` is the account for all past a limit.
  Accounts(const EngineIdentity& identity, channel::EngineWriter& writer, TrackId other)
      : identity_(identity), writer_(writer), other_(other) {}

  // Throws an Error for a bad name or too many dimensions, but for no value.
  TrackId find(const wattline_dimension* given, std::size_t count);

  [[nodiscard]] const std::map<Dimensions, TrackId>& ordinary() const { return accounts_; }
  [[nodiscard]] TrackId other() const { return other_; }
  // The engine's own, and "(other)" for every further name that a request has had.
  [[nodiscard]] Dimensions dimensions_of_other() const;

 private:
  struct Found {
    TrackId account;
    bool is_whole;
  };

  // Null if there is no room for it. Clears `is_whole` if it gives "(other)" instead.
  const Dimension* known(const wattline_dimension& given, bool& is_whole);
  const Dimension* find_value(std::string_view name, const char* text, std::int64_t integer);
  Found place(std::span<const Dimension* const> given);
  // Counts in `taken` if it is new. Its dimensions' values could make so many `combinations`.
  std::optional<TrackId> find_or_add(const std::vector<Dimension>& set, std::size_t& taken,
                                     double combinations);

  const EngineIdentity& identity_;
  channel::EngineWriter& writer_;
  TrackId other_;
  std::unordered_map<std::string, Dimension> values_;  // By name and value.
  std::map<std::string, std::size_t, std::less<>> values_by_name_;
  std::unordered_map<std::string, Found> sets_;  // By the addresses of their values.
  std::map<Dimensions, TrackId> accounts_;
  std::size_t whole_sets_ = 0;  // Of those, from the first allowance,
  std::size_t later_sets_ = 0;  // and from the second.
  std::string key_;             // Of the last look-up.
};

}  // namespace wattline::api::serving
