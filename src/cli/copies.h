#pragma once

#include <map>
#include <optional>
#include <string>

#include "cli/inputs.h"
#include "formats/perfetto/skim.h"

namespace wattline::cli {

// Those of a recording, and none of any other file.
std::vector<perfetto::SkimmedSource> sources_in(const std::string& path);

// Chooses the most complete copy of each run that several files hold, as a recording, its
// snapshots and its recovered file do. Of equal ones it is the first.
class Copies {
 public:
  // Skims the recordings among the regular files, if there are several files.
  explicit Copies(const Inputs& inputs);

  // Of a source that follows `copies_before` others of itself in that file. If another copy was
  // chosen, returns the sentence that says so.
  [[nodiscard]] std::optional<std::string> why_left_out(std::uint64_t fingerprint,
                                                        const std::string& path,
                                                        std::size_t copies_before) const;

 private:
  struct Rank {
    bool is_no_excerpt = false;
    bool is_whole = false;
    bool is_recovered = false;
    Nanos length_ns = 0;
    bool is_intact = false;

    auto operator<=>(const Rank&) const = default;
  };
  struct Chosen {
    std::string path;
    std::size_t copies_before = 0;  // In that file.
    bool is_import = false;
    Rank rank;
    std::map<std::string, Rank> ranks;  // Of every copy, by path.
  };

  void survey(const std::string& path, const std::vector<perfetto::SkimmedSource>& sources);

  std::map<std::uint64_t, Chosen> chosen_;  // By fingerprint.
};

}  // namespace wattline::cli
