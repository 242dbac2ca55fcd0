#include "formats/perfetto/serving_reader.h"

#include <algorithm>
#include <limits>

#include "formats/perfetto/serving_packets.h"
#include "model/bounds.h"

namespace wattline::perfetto {
namespace {

// A list may be shorter than `values`, or longer, as that of a later release may be.
template <std::size_t size>
std::array<std::uint64_t, size> read_list(std::string_view list) {
  std::array<std::uint64_t, size> values{};
  const char* at = list.data();
  for (std::uint64_t& value : values) {
    if (at != list.end()) value = protozero::decode_varint(&at, list.end());
  }
  return values;
}

template <typename Value>
bool read_column(std::string_view changes, std::span<StepPart> parts, Value StepPart::* column) {
  const char* at = changes.data();
  std::uint64_t value = 0;
  std::uint64_t bits = 0;
  for (StepPart& part : parts) {
    if (at != changes.end()) {
      value += protozero::decode_zigzag64(protozero::decode_varint(&at, changes.end()));
      bits |= value;
    }
    part.*column = static_cast<Value>(value);
  }
  return at == changes.end() && bits <= std::numeric_limits<Value>::max();
}

}  // namespace

struct ServingReader::Fields {
  explicit Fields(pbf_reader message) {
    while (message.next()) {
      const Field tag = message.tag();
      if (tag < numbers.size() && message.tag_and_type() == varint(tag)) {
        numbers[tag] = message.get_uint64();
        present |= 1U << tag;
      } else if (tag < texts.size() && message.tag_and_type() == bytes(tag)) {
        texts[tag] = get_text(message);
      } else {
        message.skip();
      }
    }
  }

  [[nodiscard]] Nanos time() const { return static_cast<Nanos>(numbers[own::serving::time]); }

  // A sum that wraps is no later than `time`, which the checks find.
  [[nodiscard]] Nanos time_after(Field field) const {
    if ((present >> field & 1) == 0) return 0;
    const auto sum = static_cast<Nanos>(numbers[own::serving::time] + numbers[field]);
    return sum == 0 ? -1 : sum;
  }

  [[nodiscard]] TokenCounts tokens() const {
    const auto values = read_list<token_count_fields.size()>(texts[own::serving::tokens]);
    TokenCounts counts;
    for (std::size_t at = 0; at < values.size(); ++at) counts.*token_count_fields[at] = values[at];
    return counts;
  }

  // By field.
  std::array<std::uint64_t, own::serving::first_column> numbers{};
  std::array<std::string_view, own::serving::first_column + 1 + part_columns.size()> texts{};
  std::uint32_t present = 0;
};

void ServingReader::read(Field kind, pbf_reader message) {
  const Fields fields(message);
  const std::optional<TrackId> track = tracks_.find_by_key(fields.numbers[own::serving::track_key]);
  if (track == no_track) return;
  const TrackKind wanted = kind == own::step ? TrackKind::engine : TrackKind::account;
  if (!track || catalog_.tracks[*track].kind != wanted) return losses_.add(Loss::malformed_records);
  const auto fault =
      kind == own::step ? read_step(fields, *track) : read_request(kind, fields, *track);
  if (fault) losses_.add(*fault);
}

std::optional<Loss> ServingReader::pass(const ServingRecord& record, Nanos time,
                                        std::optional<Loss> fault) {
  if (fault) return fault;
  latest_time_ = std::max(latest_time_, time);
  sink_.add(record);
  return std::nullopt;
}

std::optional<Loss> ServingReader::read_request(Field kind, const Fields& fields, TrackId account) {
  namespace field = own::serving;
  const RequestNumber number = fields.numbers[field::number];
  const TokenCounts tokens = fields.tokens();
  if (tokens.cached > tokens.prompt) return Loss::malformed_records;
  if (kind == own::preemption) {
    const Preemption record{account, number, fields.time()};
    return pass(record, record.time, fault_of(record));
  }
  if (kind == own::request_begin) {
    if (tokens.prompt > UINT32_MAX) return Loss::malformed_records;
    const RequestBegin record{account,
                              number,
                              fields.time(),
                              fields.texts[field::id],
                              static_cast<std::uint32_t>(tokens.prompt),
                              static_cast<std::uint32_t>(tokens.cached)};
    return pass(record, record.arrival, fault_of(record));
  }
  if (kind == own::request_end) {
    if (fields.numbers[field::outcome] >= outcome_names.size()) return Loss::malformed_records;
    const RequestEnd record{account,
                            number,
                            fields.time(),
                            fields.time_after(field::duration),
                            fields.texts[field::id],
                            static_cast<Outcome>(fields.numbers[field::outcome]),
                            tokens,
                            fields.numbers[field::steps],
                            fields.time_after(field::first_step),
                            fields.time_after(field::first_token),
                            fields.time_after(field::last_token)};
    return pass(record, record.time, fault_of(record));
  }
  const auto ended = read_list<outcome_names.size()>(fields.texts[field::ended]);
  return pass(AccountTotal{account, {ended, fields.numbers[field::open], tokens}}, 0, std::nullopt);
}

std::optional<Loss> ServingReader::read_step(const Fields& fields, TrackId engine) {
  namespace field = own::serving;
  const std::pair step_id(engine, fields.numbers[field::number]);
  const std::uint64_t before = fields.numbers[field::parts_before];
  const std::uint64_t count = fields.numbers[field::parts];
  // Only a packet that is read whole lets the next go on from it.
  const bool follows = std::exchange(parts_of_, {}) == step_id && before == parts_.size();
  if ((before != 0 && !follows) || count > limits::requests_per_step - before) {
    return Loss::malformed_records;
  }
  // No two parts have one request, so a few bytes cannot ask for the work of a large step.
  if (count > fields.texts[field::first_column].size()) return Loss::malformed_records;
  parts_.resize(before + count);
  const auto parts = std::span(parts_).subspan(before);
  Field column = field::first_column;
  bool is_sound = read_column(fields.texts[column], parts, &StepPart::request);
  for (const auto member : part_columns) {
    is_sound = is_sound && read_column(fields.texts[++column], parts, member);
  }
  if (!is_sound) return Loss::malformed_records;
  if (fields.numbers[field::continues] != 0) {
    parts_of_ = step_id;
    return std::nullopt;
  }
  if (const auto fault = find_accounts(engine)) return fault;
  const EngineStep step{engine, step_id.second, fields.time(), fields.time_after(field::duration),
                        parts_};
  return pass(step, step.end, step_checks_[engine].admit(step));
}

// Replaces the parts' keys with tracks.
std::optional<Loss> ServingReader::find_accounts(TrackId engine) {
  for (StepPart& part : parts_) {
    const auto* known = accounts_.find(part.account);
    if (!known) {
      const std::optional<TrackId> track = tracks_.find_by_key(part.account);
      if (track == no_track) return Loss::tracks_over_limit;
      if (!track || catalog_.tracks[*track].kind != TrackKind::account) {
        return Loss::malformed_records;
      }
      known = &(accounts_[part.account] = {*track, catalog_.tracks[*track].parent});
    }
    if (known->second != engine) return Loss::malformed_records;
    part.account = known->first;
  }
  return std::nullopt;
}

}  // namespace wattline::perfetto
