#include "collector/serving_feed.h"

#include <algorithm>
#include <map>

namespace wattline::collector {
namespace {

// How many are open is a level, and stays.
void subtract_counts(AccountCounts& counts, const AccountCounts& before) {
  for (std::size_t outcome = 0; outcome < counts.ended.size(); ++outcome) {
    counts.ended[outcome] -= std::min(counts.ended[outcome], before.ended[outcome]);
  }
  for (const auto field : token_count_fields) {
    counts.tokens.*field -= std::min(counts.tokens.*field, before.tokens.*field);
  }
  counts.tokens.cached = std::min(counts.tokens.cached, counts.tokens.prompt);
}

void add_counts(AccountCounts& sum, const AccountCounts& more) {
  for (std::size_t outcome = 0; outcome < sum.ended.size(); ++outcome) {
    accumulate(sum.ended[outcome], more.ended[outcome]);
  }
  accumulate(sum.open, more.open);
  sum.tokens.merge(more.tokens);
}

}  // namespace

ServingFeed::ServingFeed(channel::EngineReader& reader, Outputs& outputs, TrackId process,
                         bool joins_late)
    : reader_(reader), outputs_(outputs), tracks_(reader, outputs, process) {
  if (!joins_late) return;
  totals_before_ = reader.totals();
  first_positions_ = reader.positions_written();
}

bool ServingFeed::move_to_tracks(EngineStep& step) {
  step.engine = tracks_.engine(step.engine);
  parts_.assign(step.parts.begin(), step.parts.end());
  step.parts = parts_;
  for (StepPart& part : parts_) {
    // Without one of its parts, a step would be charged to the others.
    if (!move_to_tracks(part)) return false;
  }
  return step.engine != no_track;
}

template <typename Record>
bool ServingFeed::move_to_tracks(Record& record) {
  record.account = tracks_.account(record.account);
  return record.account != no_track;
}

void ServingFeed::add(std::uint32_t engine, std::uint64_t position, const ServingRecord& record) {
  if (engine <= first_positions_.size() && position < first_positions_[engine - 1]) return;
  ServingRecord moved = record;
  if (std::visit([this](auto& each) { return move_to_tracks(each); }, moved)) {
    outputs_.add(moved);
  } else {
    outputs_.status.losses.add(Loss::tracks_over_limit);
  }
}

void ServingFeed::pass_on_totals() {
  // Several accounts share a track, once they are past the limit.
  std::map<TrackId, AccountCounts> by_track;
  const std::vector<AccountCounts> totals = std::exchange(totals_, {});
  const std::vector<channel::AccountDeclaration>& declared = reader_.accounts();
  for (std::uint32_t index = 0; index < std::min(totals.size(), declared.size()); ++index) {
    AccountCounts counts = totals[index];
    if (index < totals_before_.size()) subtract_counts(counts, totals_before_[index]);
    if (counts == AccountCounts{} || declared[index].engine == 0) continue;
    add_counts(by_track[tracks_.account(index + 1)], counts);
  }
  for (const auto& [track, counts] : by_track) {
    if (track == no_track || std::exchange(passed_on_[track], counts) == counts) continue;
    outputs_.add(ServingRecord{AccountTotal{track, counts}});
  }
}

}  // namespace wattline::collector
