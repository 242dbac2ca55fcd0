#pragma once

#include <optional>

#include "channel/answers.h"
#include "channel/ring_writer.h"
#include "channel/writer.h"

namespace wattline::channel {

// One engine's part of a channel: a ring for its records, its accounts' exact totals, and what the
// collector writes back. In its records, an `account` is the channel's number, and an `engine` is
// ignored. The caller serialises all calls but the last three.
class EngineWriter {
 public:
  // Both need the set-up lock, and give nothing if there is no room. An account has the engine's
  // model and dimensions unless it differs. One that stands for all past a limit has only its own,
  // and "(other)" for the rest; the last `most_engines` of `most_accounts` are kept for those.
  static std::optional<EngineWriter> add(Writer& writer, std::string_view model,
                                         const Dimensions& dimensions,
                                         const std::vector<std::string>& devices);
  std::optional<TrackId> add_account(const Dimensions& dimensions, bool is_other);
  // How many ordinary ones the process can still add. It needs that lock too.
  [[nodiscard]] std::size_t accounts_left() const;

  // None waits. Each counts a record for which the ring has no room, and does nothing unless a
  // collector reads the channel. As the ring fills, steps are dropped first and ends last.
  void write(const RequestBegin& record);
  void write(const Preemption& record);
  void write(const EngineStep& record);
  void write(const RequestEnd& record);

  // The start of the oldest step that is open, or 0. Call it after writing a step that has ended.
  void set_oldest_open_step(Nanos start);

  // The exact totals, of an account that `add_account` gave.
  void count_begin(TrackId account) { increase(cell(account).begun, 1); }
  void count_end(TrackId account, Outcome outcome) {
    increase(cell(account).ended[static_cast<std::size_t>(outcome)], 1);
  }
  [[gnu::always_inline]] void count(TrackId account, const TokenCounts& more) {
    AccountCell& totals = cell(account);
    // Unrolled, so that the fields that a caller leaves at 0 cost nothing.
    [&]<std::size_t... field>(std::index_sequence<field...>) __attribute__((always_inline)) {
      (increase_by<token_count_fields[field]>(totals.tokens[field], more), ...);
    }(std::make_index_sequence<token_count_fields.size()>());
  }
  [[nodiscard]] AccountCounts counts(TrackId account) const { return cell(account).load(); }

  // Whether joules can be expected: a collector has a meter for it, or has yet to look for one.
  [[nodiscard]] bool is_metered() const;
  [[nodiscard]] std::optional<EngineEnergy> energy() const;
  [[nodiscard]] std::optional<double> joules_of(RequestNumber finished) const;

 private:
  EngineWriter(Writer& writer, std::uint32_t number)
      : writer_(&writer), header_(&writer.header()), number_(number) {}

  static void increase(std::atomic<std::uint64_t>& total, std::uint64_t amount) {
    // Relaxed: this is its one writer. Release: pairs with `AccountCell::load`, which so sees no
    // end without its beginning.
    total.store(total.load(std::memory_order_relaxed) + amount, std::memory_order_release);
  }

  template <std::uint64_t TokenCounts::* field>
  static void increase_by(std::atomic<std::uint64_t>& total, const TokenCounts& more) {
    if (more.*field != 0) increase(total, more.*field);
  }

  [[nodiscard]] AccountCell& cell(TrackId account) const {
    // Relaxed: the set-up lock or the caller has ordered this after the page's making.
    const Offset page =
        header_->accounts[(account - 1) / accounts_per_page].load(std::memory_order_relaxed);
    auto* cells = reinterpret_cast<AccountCell*>(reinterpret_cast<std::byte*>(header_) + page);
    return cells[(account - 1) % accounts_per_page];
  }

  [[nodiscard]] EngineBlock* block() const;
  // Leaves so many eighths of the ring to messages that matter more.
  template <typename Body>
  void send(const Body& body, std::span<const std::byte> trailing, std::size_t spare_eighths);

  Writer* writer_;
  Header* header_;
  std::uint32_t number_;
  RingWriter<Word> ring_;
};

}  // namespace wattline::channel
