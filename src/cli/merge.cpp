#include <strings.h>

#include <filesystem>
#include <utility>

#include "channel/system.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/inputs.h"
#include "collector/recording_file.h"
#include "formats/perfetto/writer.h"
#include "formats/text/units.h"

namespace wattline::cli {
namespace {

namespace fs = std::filesystem;
using collector::RecordingFile;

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

// Where a chain of links ends, whether or not a file is there yet.
fs::path follow_links(fs::path path) {
  for (int links = 0; links < 40; ++links) {
    std::error_code no_link;
    const fs::path target = fs::read_symlink(path, no_link);
    if (no_link) break;
    path = path.parent_path() / target;
  }
  return path;
}

// A file that takes its real name only when it is whole, so a failure leaves what was there. A
// device or a pipe is written directly.
class Draft {
 public:
  explicit Draft(const std::string& path) : path_(path), draft_path_(path) {
    std::error_code ignored;
    const fs::file_type existing = fs::status(path, ignored).type();
    if (existing == fs::file_type::not_found || existing == fs::file_type::regular) {
      path_ = follow_links(path);
      draft_path_ = path_ + ".part-" + channel::random_name();
    }
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    std::error_code ignored;
    if (draft_path_ != path_) fs::remove(draft_path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return draft_path_; }
  void publish() const {
    if (draft_path_ != path_) fs::rename(draft_path_, path_);
  }

 private:
  std::string path_;
  std::string draft_path_;
};

}  // namespace

int merge(const std::vector<std::string>& files, const std::string& output) {
  check_name(output);
  Inputs inputs(files);
  inputs.need_fingerprints();
  inputs.protect_from(output);
  const Draft draft(output);
  RecordingFile file(draft.path(), RecordingFile::IfExists::replace);
  perfetto::Writer writer([&](std::string_view packets) { file.append(packets); });
  std::string previous;
  std::uint64_t truncated = 0;
  const auto warn_if_truncated = [&](const std::string& next) {
    if (std::exchange(truncated, writer.truncated_sources()) != writer.truncated_sources()) {
      say(previous + " is truncated: the result has what it holds, and is flagged");
    }
    previous = next;
  };
  if (file.error() == 0) inputs.read(writer, warn_if_truncated);
  warn_if_truncated("");
  if (file.error() != 0)
    throw Error("cannot write " + output + ": " + describe_errno(file.error()));
  draft.publish();
  if (const std::uint64_t count = writer.records_left_out()) {
    say("left out " + text::counted(count, "record") + " past the limits on tracks and overlap");
  }
  say("wrote " + output + " (" + text::size(static_cast<std::int64_t>(file.size())) + ")");
  return 0;
}

}  // namespace wattline::cli
