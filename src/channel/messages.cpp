#include "channel/messages.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace wattline::channel {
namespace {

// Both ends have one layout version, so fields go by their order alone.
template <typename Message>
auto fields_of(Message& it) {
  using Plain = std::remove_const_t<Message>;
  if constexpr (std::is_same_v<Plain, Dimension>) {
    return std::tie(it.name, it.value, it.label);
  } else if constexpr (std::is_same_v<Plain, Property>) {
    return std::tie(it.name, it.value);
  } else if constexpr (std::is_same_v<Plain, Instrument>) {
    return std::tie(it.kind, it.name, it.unit, it.help, it.dimensions);
  } else if constexpr (std::is_same_v<Plain, OwnTrack>) {
    return std::tie(it.parent, it.is_device, it.device_index, it.device_uuid, it.name,
                    it.dimensions);
  } else if constexpr (std::is_same_v<Plain, Event>) {
    return std::tie(it.category, it.name, it.properties);
  } else if constexpr (std::is_same_v<Plain, JobLabel>) {
    return std::tie(it.pid, it.collector_pid, it.start, it.fingerprint, it.recording, it.folder,
                    it.command, it.dimensions);
  } else if constexpr (std::is_same_v<Plain, EngineDeclaration>) {
    return std::tie(it.model, it.dimensions, it.devices);
  } else if constexpr (std::is_same_v<Plain, AccountDeclaration>) {
    return std::tie(it.engine, it.is_other, it.dimensions);
  } else if constexpr (std::is_same_v<Plain, GroupDeclaration>) {
    return std::tie(it.label, it.size, it.own_rank_plus_one, it.ranks);
  } else {
    return std::tie(it.number, it.recording, it.is_start, it.path, it.dimensions, it.command,
                    it.has_unfinished_work, it.max_bytes, it.level);
  }
}

template <typename Value>
concept Whole = std::is_integral_v<Value> || std::is_enum_v<Value>;
template <typename Value>
concept List = requires(Value list) { list.emplace_back(); };
template <typename Value>
concept Choice = requires(Value choice) { choice.index(); };

template <typename Value>
void put(protozero::pbf_writer& out, const Value& value) {
  if constexpr (Whole<Value>) {
    out.add_uint64(1, static_cast<std::uint64_t>(value));
  } else if constexpr (std::is_same_v<Value, double>) {
    out.add_double(1, value);
  } else if constexpr (std::is_same_v<Value, std::string>) {
    out.add_string(1, value);
  } else if constexpr (List<Value>) {
    put(out, value.size());
    for (const auto& each : value) put(out, each);
  } else if constexpr (Choice<Value>) {
    put(out, value.index());
    std::visit([&](const auto& chosen) { put(out, chosen); }, value);
  } else {
    std::apply([&](const auto&... field) { (put(out, field), ...); }, fields_of(value));
  }
}

protozero::pbf_reader& next(protozero::pbf_reader& in, protozero::pbf_wire_type type) {
  if (!in.next() || in.wire_type() != type) throw protozero::exception();
  return in;
}

template <typename Value>
void get(protozero::pbf_reader& in, Value& value) {
  using enum protozero::pbf_wire_type;
  if constexpr (Whole<Value>) {
    value = static_cast<Value>(next(in, varint).get_uint64());
  } else if constexpr (std::is_same_v<Value, double>) {
    value = next(in, fixed64).get_double();
  } else if constexpr (std::is_same_v<Value, std::string>) {
    value = next(in, length_delimited).get_string();
  } else if constexpr (List<Value>) {
    for (auto left = next(in, varint).get_uint64(); left > 0; --left) get(in, value.emplace_back());
  } else if constexpr (Choice<Value>) {
    const std::uint64_t index = next(in, varint).get_uint64();
    [&]<std::size_t... each>(std::index_sequence<each...>) {
      ((index == each ? get(in, value.template emplace<each>()) : void()), ...);
    }(std::make_index_sequence<std::variant_size_v<Value>>());
  } else {
    std::apply([&](auto&... field) { (get(in, field), ...); }, fields_of(value));
  }
}

}  // namespace

template <typename Message>
std::string encode(const Message& message) {
  std::string bytes;
  bytes.reserve(256);
  protozero::pbf_writer out(bytes);
  put(out, message);
  return bytes;
}

template <typename Message>
std::optional<Message> decode(std::string_view bytes) {
  try {
    Message message;
    protozero::pbf_reader in(bytes.data(), bytes.size());
    get(in, message);
    return message;
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
}

template std::string encode(const Instrument&);
template std::string encode(const OwnTrack&);
template std::string encode(const Event&);
template std::string encode(const Request&);
template std::string encode(const JobLabel&);
template std::string encode(const EngineDeclaration&);
template std::string encode(const AccountDeclaration&);
template std::string encode(const GroupDeclaration&);
template std::optional<Instrument> decode(std::string_view);
template std::optional<OwnTrack> decode(std::string_view);
template std::optional<Event> decode(std::string_view);
template std::optional<Request> decode(std::string_view);
template std::optional<JobLabel> decode(std::string_view);
template std::optional<EngineDeclaration> decode(std::string_view);
template std::optional<AccountDeclaration> decode(std::string_view);
template std::optional<GroupDeclaration> decode(std::string_view);

}  // namespace wattline::channel
