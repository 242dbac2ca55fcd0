#include "cli/merge.h"

#include <strings.h>

#include <charconv>
#include <filesystem>
#include <utility>

#include "analysis/editing/excerpt.h"
#include "analysis/editing/retiming.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/merge_plan.h"
#include "cli/reading.h"
#include "cli/summarize.h"
#include "collector/draft.h"
#include "formats/perfetto/writer.h"
#include "formats/text/units.h"

namespace wattline::cli {
namespace {

namespace fs = std::filesystem;
using collector::RecordingFile;

// About 7 million kernels with their launches.
constexpr std::uint64_t large_for_a_viewer = std::uint64_t{200} << 20;

void check_name(const std::string& output) {
  if (output.empty() || output == "-") {
    throw UsageError("merge writes a binary recording, so -o needs a file, such as all.pftrace");
  }
  const std::string extension = fs::path(output).extension();
  for (const char* other_format : {".json", ".gz", ".zip", ".csv", ".html", ".txt"}) {
    if (strcasecmp(extension.c_str(), other_format) == 0) {
      throw UsageError("merge writes a Perfetto recording, not " + extension +
                       ": name it .pftrace.\n  `wattline report --format` gives JSON or CSV.");
    }
  }
}

// It takes a pass over the inputs, which one that is only converted is spared.
MergePlan plan_for(Inputs& inputs, const MergeOptions& options) {
  const std::vector<Inputs::File>& files = inputs.files();
  if (!options.is_excerpt() && files.size() == 1 &&
      (files[0].is_pipe || sources_in(files[0].path).size() < 2)) {
    return {};
  }
  inputs.keep_pipes();
  return plan_merge(summarize(inputs, {.keeps_ranks = true}, true), options);
}

void write_all_inputs(Inputs& inputs, const MergeOptions& options, perfetto::Writer& writer) {
  const MergePlan plan = plan_for(inputs, options);
  if (plan.has_several_machines) writer.name_hosts();
  editing::Excerpt excerpt(plan.edits, writer);
  editing::Retiming retiming(plan.edits, excerpt);
  Reading reading(inputs, false);
  reading.need_fingerprints();
  for (std::size_t at = 0; at < inputs.files().size(); ++at) {
    if (plan.needless_files.contains(inputs.files()[at].path)) continue;
    const std::uint64_t truncated = writer.truncated_sources();
    FileOutcome outcome = reading.read(at, retiming);
    if (writer.truncated_sources() != truncated) {
      outcome.messages.push_back(inputs.files()[at].path +
                                 " is truncated: the result has what it holds, and is flagged");
    }
    reading.claim(outcome);
    reading.accept(outcome);
  }
  for (const Note& note : reading.finish()) say(note.text);
  std::ranges::for_each(plan.messages, say);
}

}  // namespace

std::vector<RankRange> parse_ranks(const std::string& text) {
  std::string_view rest = text;
  const auto skip_space = [&] {
    rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
  };
  const auto take = [&](char mark) {
    const bool is_next = rest.starts_with(mark);
    if (is_next) rest.remove_prefix(1);
    return is_next;
  };
  const auto take_rank = [&] {
    std::int64_t rank = -1;
    skip_space();
    rest.remove_prefix(std::from_chars(rest.data(), rest.data() + rest.size(), rank).ptr -
                       rest.data());
    skip_space();
    return rank;
  };
  std::vector<RankRange> ranges;
  do {
    const std::int64_t first = take_rank();
    ranges.push_back({first, take('-') ? take_rank() : first});
  } while (take(','));
  const auto is_sound = [](const RankRange& it) { return it.first >= 0 && it.last >= it.first; };
  if (rest.empty() && std::ranges::all_of(ranges, is_sound)) return ranges;
  throw Error("--ranks '" + text + "' is not a list of ranks, such as 0-3,7");
}

int merge(const MergeOptions& options) {
  const std::string& output = options.output;
  check_name(output);
  Inputs inputs(options.files);
  inputs.protect_from(output);
  // A failure leaves the file that was there. A device or a pipe is written directly.
  std::optional<collector::Draft> draft;
  std::optional<RecordingFile> device;
  std::error_code ignored;
  const fs::file_type existing = fs::status(output, ignored).type();
  RecordingFile& file = existing == fs::file_type::not_found || existing == fs::file_type::regular
                            ? draft.emplace(output).file()
                            : device.emplace(output, RecordingFile::IfExists::replace);
  perfetto::Writer writer([&](std::string_view packets) { file.append(packets); });
  if (file.error() == 0) write_all_inputs(inputs, options, writer);
  if (const int error_code = draft ? draft->publish() : file.error()) {
    throw Error("cannot write " + output + ": " + describe_errno(error_code));
  }
  if (const std::uint64_t count = writer.records_left_out()) {
    say("left out " + text::counted(count, "record") + " past the limits on tracks and overlap");
  }
  say("wrote " + output + " (" + text::size(static_cast<std::int64_t>(file.size())) + ")");
  if (file.size() > large_for_a_viewer) {
    say("a viewer in a browser may not open so much. --ranks, --from and --to keep a part");
  }
  return 0;
}

}  // namespace wattline::cli
