#include "formats/part/part.h"

#include "formats/part/details.h"
#include "formats/state/decoder.h"
#include "formats/state/encoder.h"
#include "formats/state/state.h"

namespace wattline::part {
namespace {

constexpr std::string_view part_opening = "wattline part ";
constexpr std::string_view release = WATTLINE_VERSION;

struct StoredDetails {
  std::optional<RankLogs> rank_logs;
  std::optional<RankProgresses> rank_progress;
  std::optional<Trends> trends;
};
static_assert(state::member_count<SourceSummary>() == 11,
              "If the new member is a detail that a report needs, add it to StoredDetails");

struct StoredSummary {
  std::string totals;
  std::vector<StoredDetails> details{};  // Of each source.
};

struct StoredPart {
  std::vector<File> files;
  std::vector<StoredSummary> summaries;
  std::vector<std::string> other_files;
};

auto fields(state::Is<StoredDetails> auto& it) {
  return std::tie(it.rank_logs, it.rank_progress, it.trends);
}
auto fields(state::Is<StoredSummary> auto& it) { return std::tie(it.totals, it.details); }
auto fields(state::Is<StoredPart> auto& it) {
  return std::tie(it.files, it.summaries, it.other_files);
}

template <typename Detail>
std::optional<Detail> copied(const std::shared_ptr<const Detail>& detail) {
  return detail ? std::optional(*detail) : std::nullopt;
}

template <typename Detail>
std::shared_ptr<const Detail> shared(std::optional<Detail> detail) {
  return detail ? std::make_shared<const Detail>(std::move(*detail)) : nullptr;
}

}  // namespace

auto fields(state::Is<File> auto& it) {
  return std::tie(it.path, it.bytes, it.was_named, it.problem, it.was_read, it.is_unrelated,
                  it.fingerprints, it.messages, it.copies, it.failure);
}

std::string encode(const Part& part) {
  StoredPart stored{part.files, {}, part.other_files};
  for (const Summary& summary : part.summaries) {
    stored.summaries.push_back({state::encode(summary)});
    for (const SourceSummary& source : summary.sources) {
      stored.summaries.back().details.push_back(
          {copied(source.rank_logs), copied(source.rank_progress), copied(source.trends)});
    }
  }
  return std::string(part_opening).append(release) + "\n" + state::Encoder().encode(stored);
}

Part decode(std::string_view bytes) {
  const std::size_t line = bytes.substr(0, 64).find('\n');
  if (!bytes.starts_with(part_opening) || line == std::string_view::npos) {
    throw Error("it is no part of a report");
  }
  const std::string its(bytes.substr(part_opening.size(), line - part_opening.size()));
  if (its != release) {
    throw Error("it is from wattline " + its + ", and this is " + std::string(release) +
                ". Install the same release on the client and on every worker");
  }
  std::size_t allowance = (std::size_t{1} << 20) + 256 * bytes.size();
  auto stored = state::Decoder(allowance).decode<StoredPart>(bytes.substr(line + 1));
  Part part{std::move(stored.files), {}, std::move(stored.other_files)};
  for (auto& [totals, details] : stored.summaries) {
    auto& sources = part.summaries.emplace_back(state::decode_summary(totals)).sources;
    state::require(details.size() == sources.size());
    for (std::size_t at = 0; at < details.size(); ++at) {
      sources[at].rank_logs = shared(std::move(details[at].rank_logs));
      sources[at].rank_progress = shared(std::move(details[at].rank_progress));
      sources[at].trends = shared(std::move(details[at].trends));
    }
  }
  return part;
}

}  // namespace wattline::part
