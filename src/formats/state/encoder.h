#pragma once

#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "formats/state/shapes.h"

namespace wattline::state {

class Encoder {
 public:
  template <typename Value>
  std::string encode(const Value& value) && {
    Message message(body_);
    put(message, value_field, value);
    return std::move(body_.insert(0, texts_));
  }

 private:
  using Message = protozero::pbf_writer;

  template <typename Value>
  void put(Message& into, std::uint32_t number, const Value& value) {
    if constexpr (std::is_enum_v<Value> || std::is_unsigned_v<Value>) {
      into.add_uint64(number, static_cast<std::uint64_t>(value));
    } else if constexpr (std::is_integral_v<Value>) {
      into.add_sint64(number, value);
    } else if constexpr (std::is_same_v<Value, double>) {
      into.add_double(number, value);
    } else if constexpr (std::is_same_v<Value, float>) {
      into.add_float(number, value);
    } else if constexpr (std::is_same_v<Value, std::string>) {
      into.add_bytes(number, value);
    } else {
      // In place, since a copy at each depth would double the memory that a large summary takes.
      const std::size_t before = body_.size();
      {
        Message message(into, number);
        fill(message, value);
      }
      // A nested writer leaves out a message that stays empty.
      if (body_.size() == before) into.add_message(number, "", 0);
    }
  }

  void put(Message& into, std::uint32_t number, const SharedText& text) {
    const auto [known, is_new] = places_.try_emplace(text, places_.size());
    if (is_new) Message(texts_).add_bytes(texts_field, text.str());
    into.add_uint64(number, known->second);
  }

  void put(Message& into, std::uint32_t number, const Buckets& buckets) {
    StoredBuckets stored{buckets.zeros()};
    int last = lowest_bucket;
    buckets.for_each([&](int index, std::uint64_t count) {
      protozero::add_varint_to_buffer(&stored.counts, index - std::exchange(last, index));
      protozero::add_varint_to_buffer(&stored.counts, count);
    });
    put(into, number, stored);
  }

  void put(Message& into, std::uint32_t number, const Histogram& times) {
    if (times.count() == 0) return put(into, number, StoredHistogram{});
    put(into, number, StoredHistogram{times.buckets(), times.total(), times.min(), times.max()});
  }

  void put(Message& into, std::uint32_t number, const Losses& losses) {
    StoredLosses stored;
    for (std::size_t kind = 0; kind < loss_kinds.size(); ++kind) {
      if (losses.counts[kind] > 0) stored.emplace(loss_kinds[kind].key, losses.counts[kind]);
    }
    put(into, number, stored);
  }

  template <typename Value>
  void fill(Message& message, const Value& value) {
    if constexpr (is_a<Value, std::optional>) {
      if (value) put(message, 1, *value);
    } else if constexpr (is_a<Value, std::variant>) {
      const auto number = static_cast<std::uint32_t>(value.index() + 1);
      std::visit([&](const auto& held) { put(message, number, held); }, value);
    } else if constexpr (is_a<Value, std::pair>) {
      put(message, 1, value.first);
      put(message, 2, value.second);
    } else if constexpr (requires { value.size(); }) {
      for (const auto& each : value) put(message, 1, each);
    } else {
      for_each_field(value, [&]<typename Field>(std::uint32_t number, const Field& field) {
        if constexpr (is_a<Field, std::shared_ptr>) {
          return;
        } else if constexpr (!is_a<Field, std::optional>) {
          put(message, number, field);
        } else if (field) {
          put(message, number, *field);
        }
      });
    }
  }

  std::string body_;
  std::string texts_;
  std::unordered_map<std::string_view, std::uint64_t> places_;
};

}  // namespace wattline::state
