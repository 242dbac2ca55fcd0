#include "cli/copies.h"

#include <algorithm>

#include "cli/cores.h"
#include "formats/input/input_file.h"
#include "formats/pytorch/reader.h"
#include "model/error.h"

namespace wattline::cli {

std::vector<perfetto::SkimmedSource> sources_in(const std::string& path) {
  try {
    InputFile file(path);
    if (pytorch::looks_like_json(file.head()) || !file.head().starts_with('\n')) return {};
    return perfetto::skim_trace(file);
  } catch (const Error&) {
    return {};  // Reading it will say why.
  }
}

Copies::Copies(const Inputs& inputs) {
  const std::vector<Inputs::File>& files = inputs.files();
  if (!inputs.has_several()) return;
  std::vector<std::vector<perfetto::SkimmedSource>> sources(files.size());
  on_all_cores(files.size(), [&](std::size_t at) {
    if (files[at].bytes > 0) sources[at] = sources_in(files[at].place());
  });
  for (std::size_t at = 0; at < files.size(); ++at) survey(files[at].path, sources[at]);
}

void Copies::survey(const std::string& path, const std::vector<perfetto::SkimmedSource>& sources) {
  std::map<std::uint64_t, std::size_t> seen;
  for (const auto& [source, status] : sources) {
    if (source.origin == unreadable_origin || source.fingerprint == 0) continue;
    const std::vector<Note>& notes = status.notes;
    const auto has = [&](std::string_view code) {
      return std::ranges::count(notes, code, &Note::code) > 0;
    };
    const bool is_whole = !status.truncated && !has("snapshot") && !has("excerpt");
    // Whole copies differ only in their clocks.
    const Rank rank{.is_no_excerpt = !has("excerpt"),
                    .is_whole = is_whole,
                    .is_recovered = has("recovered"),
                    .length_ns = is_whole ? 0 : status.end - source.start,
                    .is_intact = !status.truncated};
    const std::size_t copies_before = seen[source.fingerprint]++;
    Chosen& chosen = chosen_[source.fingerprint];
    chosen.is_import = source.origin != "wattline";
    chosen.ranks.emplace(path, rank);
    if (!chosen.path.empty() && rank <= chosen.rank) continue;
    chosen.path = path;
    chosen.copies_before = copies_before;
    chosen.rank = rank;
  }
}

std::optional<std::string> Copies::why_left_out(std::uint64_t fingerprint, const std::string& path,
                                                std::size_t copies_before) const {
  const auto found = chosen_.find(fingerprint);
  if (found == chosen_.end()) return std::nullopt;
  const Chosen& chosen = found->second;
  if (chosen.path == path && copies_before >= chosen.copies_before) return std::nullopt;
  const auto own = chosen.ranks.find(path);
  // The trace that was converted holds at least as much.
  if (chosen.is_import && own == chosen.ranks.end()) return std::nullopt;
  std::string words = (chosen.is_import ? "Left out a trace in " : "Left out a run in ") + path +
                      ": it is counted once, from " + chosen.path;
  if (own == chosen.ranks.end() || own->second == chosen.rank) return words + ".";
  if (!chosen.rank.is_recovered || own->second.is_recovered) return words + ", which holds more.";
  return words + ", whose totals go on to the end. That one has no energy, and may lack older " +
         "kernels and processes. For those, give " + path + " alone.";
}

}  // namespace wattline::cli
