#include "formats/perfetto/serving_packets.h"

#include <algorithm>

#include "formats/perfetto/wire.h"

namespace wattline::perfetto {
namespace {

// At 35 bytes a part, a piece of a chunk stays under 512 KB.
constexpr std::size_t parts_per_packet = 4'096;

class ServingPacket {
 public:
  ServingPacket(std::string& out, Field kind, TrackId track)
      : file_(out), frame_(file_, trace::packet), ours_(frame_, own::field), message_(ours_, kind) {
    message_.add_uint32(own::serving::track_key, track);
  }

  void add(Field field, std::uint64_t value) {
    if (value != 0) message_.add_uint64(field, value);
  }

  void add_id(std::string_view id) { add_text(message_, own::serving::id, id); }

  // Differences wrap, so that any two values have one.
  void add_since(Field field, Nanos from, Nanos time) {
    message_.add_uint64(field, static_cast<std::uint64_t>(time) - from);
  }

  void add_list(Field field, std::span<const std::uint64_t> values) {
    message_.add_packed_uint64(field, values.begin(), values.end());
  }

  void add_tokens(const TokenCounts& tokens) {
    std::array<std::uint64_t, token_count_fields.size()> values;
    std::ranges::transform(token_count_fields, values.begin(),
                           [&](auto field) { return tokens.*field; });
    add_list(own::serving::tokens, values);
  }

  // Every request of a decode step gains one token, so the differences between neighbours are those
  // of the step before, which deflate finds.
  template <typename Value>
  void add_column(Field field, std::span<const StepPart> parts, Value StepPart::* column) {
    std::array<char, parts_per_packet * protozero::max_varint_length> buffer;
    char* at = buffer.data();
    const char* end = at;
    std::uint64_t before = 0;
    for (const StepPart& part : parts) {
      const auto change =
          static_cast<std::int64_t>(part.*column - std::exchange(before, part.*column));
      at += protozero::add_varint_to_buffer(at, protozero::encode_zigzag64(change));
      if (change != 0) end = at;
    }
    if (end != buffer.data()) message_.add_bytes(field, buffer.data(), end - buffer.data());
  }

 private:
  pbf_writer file_;
  pbf_writer frame_;
  pbf_writer ours_;
  pbf_writer message_;
};

void store(std::string& out, const RequestBegin& record) {
  ServingPacket packet(out, own::request_begin, record.account);
  packet.add(own::serving::number, record.number);
  packet.add(own::serving::time, record.arrival);
  packet.add_id(record.id);
  const std::array<std::uint64_t, 2> tokens{record.prompt_tokens, record.cached_tokens};
  packet.add_list(own::serving::tokens, tokens);
}

void store(std::string& out, const Preemption& record) {
  ServingPacket packet(out, own::preemption, record.account);
  packet.add(own::serving::number, record.number);
  packet.add(own::serving::time, record.time);
}

void store(std::string& out, const EngineStep& record) {
  namespace field = own::serving;
  std::size_t first = 0;
  do {
    const auto parts =
        record.parts.subspan(first, std::min(parts_per_packet, record.parts.size() - first));
    ServingPacket packet(out, own::step, record.engine);
    packet.add(field::number, record.number);
    packet.add(field::time, record.start);
    packet.add_since(field::duration, record.start, record.end);
    packet.add(field::parts, parts.size());
    packet.add(field::parts_before, first);
    first += parts.size();
    packet.add(field::continues, first < record.parts.size());
    Field column = field::first_column;
    packet.add_column(column, parts, &StepPart::request);
    for (const auto member : part_columns) packet.add_column(++column, parts, member);
  } while (first < record.parts.size());
}

// It starts as its begin does, which deflate finds if that is near.
void store(std::string& out, const RequestEnd& record) {
  namespace field = own::serving;
  ServingPacket packet(out, own::request_end, record.account);
  packet.add(field::number, record.number);
  packet.add(field::time, record.arrival);
  packet.add_id(record.id);
  packet.add_tokens(record.tokens);
  packet.add(field::outcome, static_cast<std::uint8_t>(record.outcome));
  packet.add(field::steps, record.steps);
  packet.add_since(field::duration, record.arrival, record.time);
  for (const auto& [tag, time] : {std::pair(field::first_step, record.first_step),
                                  std::pair(field::first_token, record.first_token),
                                  std::pair(field::last_token, record.last_token)}) {
    if (time != 0) packet.add_since(tag, record.arrival, time);
  }
}

void store(std::string& out, const AccountTotal& record) {
  ServingPacket packet(out, own::account_total, record.account);
  packet.add_tokens(record.counts.tokens);
  packet.add_list(own::serving::ended, record.counts.ended);
  packet.add(own::serving::open, record.counts.open);
}

}  // namespace

void write_serving_packets(std::string& out, const ServingRecord& record) {
  std::visit([&](const auto& each) { store(out, each); }, record);
}

}  // namespace wattline::perfetto
