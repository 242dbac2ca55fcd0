#include "channel/engine_reader.h"

namespace wattline::channel {
namespace {

// One that cannot be understood still takes its number.
template <typename Message>
Message& add_declared(std::vector<Message>& known, std::string_view bytes, Losses& losses) {
  std::optional<Message> message = decode<Message>(bytes);
  if (!message) losses.add(Loss::malformed_records);
  Message& added = known.emplace_back(std::move(message).value_or(Message{}));
  added.dimensions = valid_dimensions(std::move(added.dimensions), losses);
  return added;
}

}  // namespace

void EngineReader::look(const Header* all) {
  for (Stream& stream : streams_) stream.answers = nullptr;
  for (std::size_t index = 0; all && index < most_engines; ++index) {
    const Offset offset = published(all->engines[index]);
    auto* block = view_.locate<EngineBlock>(offset);
    if (!block) continue;
    if (index >= streams_.size()) streams_.resize(index + 1);
    streams_[index].answers = &block->answers;
    streams_[index].oldest_open_step = block->oldest_open_step;  // Before the ring's head.
    streams_[index].ring.look(view_, offset + offsetof(EngineBlock, ring));
  }
}

void EngineReader::declare(Declared kind, std::string_view bytes) {
  if (kind == Declared::engine && engines_.size() < most_engines) {
    std::vector<std::string>& devices = add_declared(engines_, bytes, losses_).devices;
    devices.resize(std::min(devices.size(), limits::sensed_devices));
    devices.shrink_to_fit();
  } else if (kind == Declared::account && accounts_.size() < most_accounts) {
    AccountDeclaration& account = add_declared(accounts_, bytes, losses_);
    if (account.engine > engines_.size()) account.engine = 0;
  } else if (kind == Declared::engine || kind == Declared::account) {
    losses_.add(Loss::malformed_records);
  }
}

template <typename Body, typename Trailing>
bool EngineReader::read_message(RingReader<Word>& ring, std::size_t trailing_bytes,
                                std::size_t most_trailing, Body& body, Trailing& trailing) {
  constexpr std::size_t each_bytes = sizeof(typename Trailing::value_type);
  if (trailing_bytes % each_bytes != 0 || trailing_bytes / each_bytes > most_trailing ||
      words_for(sizeof body + trailing_bytes) > ring.unread()) {
    return false;
  }
  ring.read(&body, sizeof body);
  trailing.resize(trailing_bytes / each_bytes);
  if (trailing_bytes != 0) ring.read(trailing.data(), trailing_bytes);
  return true;
}

std::optional<ServingRecord> EngineReader::read_record(std::uint32_t engine,
                                                       RingReader<Word>& ring) {
  MessageHeader header{};
  ring.read(&header, sizeof header);
  const auto read = [&]<typename Body>(Body& body, auto& trailing, std::size_t most_trailing) {
    return header.event == Body::event &&
           read_message(ring, header.trailing_bytes, most_trailing, body, trailing);
  };
  if (StepBody it{}; read(it, parts_, limits::requests_per_step)) {
    return EngineStep{engine, it.number, it.start, it.end, parts_};
  }
  if (BeginBody it{}; read(it, id_, limits::request_id_bytes)) {
    return RequestBegin{it.account, it.number, it.arrival, id_, it.prompt_tokens, it.cached_tokens};
  }
  if (EndBody it{}; read(it, id_, limits::request_id_bytes)) {
    return RequestEnd{it.account,    it.number,      it.arrival,   it.time,
                      id_,           it.outcome,     it.tokens,    it.steps,
                      it.first_step, it.first_token, it.last_token};
  }
  if (PreemptionBody it{}; read(it, id_, 0)) return Preemption{it.account, it.number, it.time};
  return std::nullopt;
}

std::optional<Loss> EngineReader::fault_in(std::uint32_t engine, const ServingRecord& record) {
  const auto is_own = [&](TrackId account) {
    return account - 1 < accounts_.size() && accounts_[account - 1].engine == engine;
  };
  if (engine > engines_.size()) return Loss::malformed_records;
  return std::visit(
      [&]<typename Record>(const Record& each) -> std::optional<Loss> {
        if constexpr (std::is_same_v<Record, EngineStep>) {
          if (std::ranges::all_of(each.parts, is_own, &StepPart::account)) {
            return streams_[engine - 1].steps.admit(each);
          }
        } else if constexpr (!std::is_same_v<Record, AccountTotal>) {
          if (is_own(each.account)) return fault_of(each);
        }
        return Loss::malformed_records;
      },
      record);
}

std::size_t EngineReader::take(const ServingReceiver& receiver) {
  std::size_t taken = 0;
  for (std::uint32_t engine = 1; engine <= streams_.size(); ++engine) {
    RingReader<Word>& ring = streams_[engine - 1].ring;
    while (ring.unread() != 0) {
      const std::uint64_t position = ring.position();
      const std::optional<ServingRecord> record = read_record(engine, ring);
      // Nothing shows where the next message starts, but the head is always between two.
      if (!record) ring.skip_unread();
      ring.release();
      if (const auto fault = record ? fault_in(engine, *record) : Loss::malformed_records) {
        losses_.add(*fault);
        continue;
      }
      receiver(engine, position, *record);
      taken += std::holds_alternative<EngineStep>(*record) ? 1 + parts_.size() : 1;
    }
  }
  return taken;
}

std::vector<AccountCounts> EngineReader::totals() {
  std::vector<AccountCounts> totals;
  const Header* all = view_.header();
  for (std::size_t index = 0; all && index < all->accounts.size(); ++index) {
    const auto* page = view_.locate<AccountPage>(published(all->accounts[index]));
    if (!page) break;
    for (const AccountCell& cell : *page) totals.push_back(cell.load());
  }
  return totals;
}

std::vector<std::uint64_t> EngineReader::positions_written() {
  std::vector<std::uint64_t> positions;
  const Header* all = view_.header();
  for (std::size_t index = 0; all && index < most_engines; ++index) {
    const auto* block = view_.locate<EngineBlock>(published(all->engines[index]));
    if (!block) continue;
    positions.resize(index + 1);
    positions[index] = block->ring.head;
  }
  return positions;
}

}  // namespace wattline::channel
