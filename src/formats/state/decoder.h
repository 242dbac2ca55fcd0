#pragma once

#include <algorithm>
#include <cmath>
#include <protozero/pbf_reader.hpp>
#include <utility>

#include "formats/state/shapes.h"
#include "model/error.h"

namespace wattline::state {

inline void require(bool holds) {
  if (!holds) throw Error("its totals are damaged");
}

class Decoder {
 public:
  // It takes what it needs out of the bytes of memory that it is allowed.
  explicit Decoder(std::size_t& allowance) : allowance_(allowance) {}

  template <typename Value>
  Value decode(std::string_view bytes) && {
    std::optional<Value> value;
    try {
      for (Message message(bytes.data(), bytes.size()); message.next();) {
        if (message.tag() == texts_field) {
          texts_.emplace_back(take<std::string>(message));
        } else if (message.tag() == value_field) {
          value = take<Value>(message);
        } else {
          message.skip();
        }
      }
    } catch (const protozero::exception&) {
      value.reset();
    }
    require(value.has_value());
    return std::move(*value);
  }

 private:
  using Message = protozero::pbf_reader;
  using Wire = protozero::pbf_wire_type;

  // A few bytes can stand for a large value.
  void spend(std::size_t bytes) {
    require(bytes <= allowance_);
    allowance_ -= bytes;
  }

  template <typename Value>
  Value take(Message& from) {
    spend(sizeof(Value));
    Value value{};
    get(from, value);
    return value;
  }

  template <typename Value>
  void get(Message& from, Value& value) {
    if constexpr (std::is_enum_v<Value> || std::is_unsigned_v<Value>) {
      require(from.wire_type() == Wire::varint);
      const std::uint64_t number = from.get_uint64();
      if constexpr (std::is_enum_v<Value>) require(number < values_of(Value{}));
      value = static_cast<Value>(number);
    } else if constexpr (std::is_integral_v<Value>) {
      require(from.wire_type() == Wire::varint);
      value = static_cast<Value>(from.get_sint64());
    } else if constexpr (std::is_same_v<Value, double>) {
      require(from.wire_type() == Wire::fixed64);
      value = from.get_double();
      require(std::isfinite(value));
    } else if constexpr (std::is_same_v<Value, float>) {
      require(from.wire_type() == Wire::fixed32);
      value = from.get_float();
    } else if constexpr (std::is_same_v<Value, std::string>) {
      require(from.wire_type() == Wire::length_delimited);
      const protozero::data_view text = from.get_view();
      spend(text.size());
      value = text.to_string();
    } else {
      require(from.wire_type() == Wire::length_delimited);
      std::size_t place = 0;
      for (Message message = from.get_message(); message.next(); ++place) {
        if (!get_part(message, value, place)) message.skip();
      }
    }
  }

  void get(Message& from, SharedText& text) {
    const auto place = take<std::uint64_t>(from);
    require(place < texts_.size());
    text = texts_[place];
  }

  void get(Message& from, Buckets& buckets) {
    const auto stored = take<StoredBuckets>(from);
    buckets.add_zeros(stored.zeros);
    const char* const end = stored.counts.data() + stored.counts.size();
    int index = lowest_bucket;
    for (const char* at = stored.counts.data(); at != end;) {
      const std::uint64_t step = protozero::decode_varint(&at, end);
      require(std::cmp_less_equal(step, highest_bucket - index));
      if (buckets.count() > buckets.zeros()) spend(step * sizeof(std::uint64_t));
      index += static_cast<int>(step);
      buckets.add_to_bucket(index, protozero::decode_varint(&at, end));
    }
  }

  void get(Message& from, Histogram& times) {
    auto stored = take<StoredHistogram>(from);
    require(stored.total >= 0 && stored.min >= 0 && stored.min <= stored.max);
    times = {std::move(stored.buckets), stored.total, stored.min, stored.max};
  }

  void get(Message& from, Losses& losses) {
    for (const auto& [key, count] : take<StoredLosses>(from)) {
      const auto* kind = std::ranges::find(loss_kinds, key, &LossKind::key);
      if (kind != loss_kinds.end()) losses.counts[kind - loss_kinds.begin()] = count;
    }
  }

  // False for a field that this version does not know.
  template <typename Value>
  bool get_part(Message& from, Value& value, std::size_t place) {
    if constexpr (is_a<Value, std::optional>) {
      value = take<typename Value::value_type>(from);
    } else if constexpr (is_a<Value, std::variant>) {
      return get_alternative(from, value);
    } else if constexpr (is_a<Value, std::pair>) {
      from.tag() == 1 ? get(from, value.first) : get(from, value.second);
    } else if constexpr (is_a<Value, std::vector>) {
      value.push_back(take<typename Value::value_type>(from));
    } else if constexpr (is_a<Value, std::map>) {
      using Entry = std::pair<typename Value::key_type, typename Value::mapped_type>;
      value.emplace_hint(value.end(), take<Entry>(from));
    } else if constexpr (requires { value.size(); }) {
      if (place >= value.size()) return false;
      get(from, value[place]);
    } else {
      return get_field(from, value);
    }
    return true;
  }

  template <std::size_t index = 0, typename Variant>
  bool get_alternative(Message& from, Variant& value) {
    if constexpr (index == std::variant_size_v<Variant>) {
      return false;
    } else {
      if (from.tag() != index + 1) return get_alternative<index + 1>(from, value);
      get(from, value.template emplace<index>());
      return true;
    }
  }

  template <typename Value>
  bool get_field(Message& from, Value& value) {
    const std::uint32_t wanted = from.tag();
    bool is_known = false;
    for_each_field(value, [&]<typename Field>(std::uint32_t number, Field& field) {
      if (number != wanted) return;
      is_known = true;
      if constexpr (is_a<Field, std::shared_ptr>) {
        is_known = false;
      } else if constexpr (is_a<Field, std::optional>) {
        get(from, field.emplace());
      } else {
        get(from, field);
      }
    });
    return is_known;
  }

  std::vector<SharedText> texts_;
  std::size_t& allowance_;
};

}  // namespace wattline::state
