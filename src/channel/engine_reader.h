#pragma once

#include "channel/engines.h"
#include "channel/messages.h"
#include "channel/ring_reader.h"
#include "model/serving_checks.h"

namespace wattline::channel {

// Takes a record that keeps the guarantees of model/serving.h, with the channel's numbers in place
// of tracks: its accounts have been declared, and for that engine. `position` is where it lay in
// the engine's ring.
using ServingReceiver =
    std::function<void(std::uint32_t engine, std::uint64_t position, const ServingRecord& record)>;

// The part of a Reader that reads engines. It counts and leaves out whatever is not sound.
class EngineReader {
 public:
  explicit EngineReader(View& view) : view_(view) {}

  // The three parts of a drain, in their order. `take` returns the number of records and parts.
  void look(const Header* all);
  void declare(Declared kind, std::string_view bytes);
  std::size_t take(const ServingReceiver& receiver);

  // Those that drains have found so far, by their number less one, and with valid dimensions.
  [[nodiscard]] const std::vector<EngineDeclaration>& engines() const { return engines_; }
  [[nodiscard]] const std::vector<AccountDeclaration>& accounts() const { return accounts_; }

  // These two are by number less one as well, and may go past those that have been found.
  std::vector<AccountCounts> totals();
  std::vector<std::uint64_t> positions_written();

  // Null unless the last drain found that engine's block.
  [[nodiscard]] Answers* answers(std::uint32_t engine) const {
    return engine <= streams_.size() ? streams_[engine - 1].answers : nullptr;
  }

  // The start of its oldest step whose record the last drain may not have had, or 0 if none was
  // open. It is not checked, and a step may stay open for ever.
  [[nodiscard]] Nanos oldest_open_step(std::uint32_t engine) const {
    return answers(engine) ? streams_[engine - 1].oldest_open_step : 0;
  }

  [[nodiscard]] const Losses& losses() const { return losses_; }

 private:
  struct Stream {
    RingReader<Word> ring;
    StepChecks steps;
    Answers* answers = nullptr;
    Nanos oldest_open_step = 0;
  };

  template <typename Body, typename Trailing>
  bool read_message(RingReader<Word>& ring, std::size_t trailing_bytes, std::size_t most_trailing,
                    Body& body, Trailing& trailing);
  // Empty if the ring has no whole message next. The record holds until the next call.
  std::optional<ServingRecord> read_record(std::uint32_t engine, RingReader<Word>& ring);
  std::optional<Loss> fault_in(std::uint32_t engine, const ServingRecord& record);

  View& view_;
  std::vector<EngineDeclaration> engines_;
  std::vector<AccountDeclaration> accounts_;
  std::vector<Stream> streams_;
  std::vector<StepPart> parts_;
  std::string id_;
  Losses losses_;
};

}  // namespace wattline::channel
