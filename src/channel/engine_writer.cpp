#include "channel/engine_writer.h"

#include "channel/messages.h"

namespace wattline::channel {
namespace {

constexpr std::size_t most_ordinary_accounts = most_accounts - most_engines;

std::span<const std::byte> bytes_of_id(std::string_view id) {
  return std::as_bytes(std::span(id.substr(0, limits::request_id_bytes)));
}

}  // namespace

AccountCounts AccountCell::load() const {
  AccountCounts counts;
  std::uint64_t all_ended = 0;
  for (std::size_t outcome = 0; outcome < ended.size(); ++outcome) {
    counts.ended[outcome] = ended[outcome];
    accumulate(all_ended, counts.ended[outcome]);
  }
  counts.open = std::max(begun.load(), all_ended) - all_ended;
  // Backwards, so that a part is read before the whole that was written before it.
  for (std::size_t field = tokens.size(); field-- > 0;) {
    counts.tokens.*token_count_fields[field] = tokens[field];
  }
  counts.tokens.cached = std::min(counts.tokens.cached, counts.tokens.prompt);
  return counts;
}

std::optional<EngineWriter> EngineWriter::add(Writer& writer, std::string_view model,
                                              const Dimensions& dimensions,
                                              const std::vector<std::string>& devices) {
  const std::uint32_t number = writer.add_engine(encode(EngineDeclaration{
      std::string(model.substr(0, limits::dimension_bytes)), dimensions, devices}));
  if (number == 0) return std::nullopt;
  return EngineWriter(writer, number);
}

std::optional<TrackId> EngineWriter::add_account(const Dimensions& dimensions, bool is_other) {
  const TrackId account =
      writer_->add_account(encode(AccountDeclaration{number_, is_other, dimensions}),
                           is_other ? most_accounts : most_ordinary_accounts);
  return account == 0 ? std::nullopt : std::optional(account);
}

std::size_t EngineWriter::accounts_left() const {
  return most_ordinary_accounts - std::min(writer_->accounts(), most_ordinary_accounts);
}

EngineBlock* EngineWriter::block() const {
  const Offset offset = published(header_->engines[number_ - 1]);
  return offset == 0 ? nullptr : writer_->at<EngineBlock>(offset);
}

template <typename Body>
void EngineWriter::send(const Body& body, std::span<const std::byte> trailing,
                        std::size_t spare_eighths) {
  static_assert(sizeof(Body) % sizeof(Word) == 0 && std::has_unique_object_representations_v<Body>);
  if (header_->is_read == 0) return;
  if (!ring_) [[unlikely]] {
    EngineBlock* made = block();
    if (!made) return count_loss(header_->losses, Loss::dropped_records);
    ring_ = RingWriter<Word>(made->ring);
  }
  const MessageHeader header{Body::event, static_cast<std::uint32_t>(trailing.size())};
  const std::size_t needed = words_for(sizeof header + sizeof body + trailing.size()) +
                             ring_.capacity() / 8 * spare_eighths;
  if (needed > ring_.capacity() || !ring_.has_room(needed)) {
    return count_loss(header_->losses, Loss::dropped_records);
  }
  ring_.stage(std::as_bytes(std::span(&header, 1)));
  ring_.stage(std::as_bytes(std::span(&body, 1)));
  if (!trailing.empty()) ring_.stage(trailing);
  ring_.publish();
}

void EngineWriter::write(const RequestBegin& record) {
  send(BeginBody{record.number, record.arrival, record.account, record.prompt_tokens,
                 record.cached_tokens},
       bytes_of_id(record.id), 1);
}

void EngineWriter::write(const Preemption& record) {
  send(PreemptionBody{record.number, record.time, record.account}, {}, 1);
}

void EngineWriter::write(const EngineStep& record) {
  if (record.parts.size() > limits::requests_per_step) {
    return count_loss(header_->losses, Loss::dropped_records);
  }
  send(StepBody{record.number, record.start, record.end}, std::as_bytes(record.parts), 2);
}

void EngineWriter::write(const RequestEnd& record) {
  send(EndBody{record.number, record.arrival, record.time, record.tokens, record.steps,
               record.first_step, record.first_token, record.last_token, record.account,
               record.outcome},
       bytes_of_id(record.id), 0);
}

void EngineWriter::set_oldest_open_step(Nanos start) {
  // Release: pairs with `EngineReader::look`, which so finds the records of the steps before it.
  if (EngineBlock* made = block()) made->oldest_open_step.store(start, std::memory_order_release);
}

bool EngineWriter::is_metered() const {
  const EngineBlock* made = block();
  return made && header_->is_read != 0 && made->answers.metering != Metering::unmetered;
}

std::optional<EngineEnergy> EngineWriter::energy() const {
  const EngineBlock* made = block();
  return made ? load_energy(made->answers) : std::nullopt;
}

std::optional<double> EngineWriter::joules_of(RequestNumber finished) const {
  const EngineBlock* made = block();
  return made ? load_joules(made->answers, finished) : std::nullopt;
}

}  // namespace wattline::channel
