// What was read, what it lacks, and the way to its timeline.
#include <fmt/core.h>

#include <map>
#include <set>

#include "formats/html/sections.h"
#include "formats/text/cost.h"
#include "formats/text/findings.h"
#include "formats/text/units.h"
#include "model/report_notes.h"

namespace wattline::html {
namespace {

constexpr std::size_t most_notes = 200;
constexpr std::size_t most_paths_in_command = 4;

Markup all_notes(const Summary& summary) {
  // Each with the sources that have it.
  std::vector<std::pair<std::string, std::vector<const SourceSummary*>>> notes;
  std::map<std::string, std::size_t> places;
  const auto add = [&](const std::string& text, const SourceSummary* source) {
    const auto [place, is_new] = places.try_emplace(text, notes.size());
    if (is_new) notes.push_back({text, {}});
    if (source && summary.sources.size() > 1) notes[place->second].second.push_back(source);
  };
  for (const Note& note : input_notes(summary)) add(note.text, nullptr);
  for (const Note& note : dimension_notes(summary)) add(note.text, nullptr);
  for (const SourceSummary& source : summary.sources) {
    if (source.status.truncated && !text::is_recovered(source)) {
      add("Whatever followed the point where a file was cut is missing.", &source);
    }
    for (const Note& note : source.status.notes) add(note.text, &source);
  }
  Markup items;
  for (const auto& [words, sources] : std::span(notes).first(std::min(notes.size(), most_notes))) {
    std::string where = sources.empty() ? "" : sources.front()->path;
    if (sources.size() > 1) where += " and " + text::counted(sources.size() - 1, "other trace");
    items += tag("li", words + tag_if_any("small", where));
  }
  if (notes.size() > most_notes) {
    items += tag(
        "li", "The JSON report has " + text::counted(notes.size() - most_notes, "more note") + ".");
  }
  return tag_if_any("ul class=notes", items);
}

std::string for_shell(std::string path) {
  if (path.starts_with('-')) path.insert(0, "./");
  const auto is_plain = [](unsigned char it) {
    return std::isalnum(it) != 0 ||
           std::string_view("/._-+").find(static_cast<char>(it)) != std::string_view::npos;
  };
  if (std::ranges::all_of(path, is_plain)) return path;
  std::string quoted = "'";
  for (const char each : path) quoted += each == '\'' ? "'\\''" : std::string(1, each);
  return quoted + "'";
}

std::string merge_command(const std::set<std::string>& paths) {
  std::string arguments;
  if (paths.size() <= most_paths_in_command) {
    for (const std::string& path : paths) arguments += " " + for_shell(path);
  } else {
    const std::string& first = *paths.begin();
    const std::string shared(first.begin(), std::ranges::mismatch(first, *paths.rbegin()).in1);
    const std::size_t slash = shared.rfind('/');
    arguments =
        " " +
        (slash == std::string::npos || slash == 0 ? "FILE..." : for_shell(shared.substr(0, slash)));
  }
  return "wattline merge" + arguments + " -o merged.pftrace";
}

Markup perfetto_panel(const Summary& summary) {
  std::set<std::string> paths;
  for (const SourceSummary& source : summary.sources) {
    if (source.was_read() && source.source.origin != meter_origin) paths.insert(source.path);
  }
  if (paths.empty()) return {};
  const bool is_one = paths.size() == 1;
  const Markup link =
      tag("a id=perfetto-link href=https://ui.perfetto.dev target=_blank rel=noopener",
          "ui.perfetto.dev");
  const Markup steps =
      is_one ? "The timeline is in " + tag("code", *paths.begin()) + "."
             : "Join the traces into one timeline with " + tag("code", merge_command(paths)) + ".";
  return tag("div class=panel id=perfetto",
             tag("h3", "Open the trace in Perfetto") + tag("p", steps) +
                 Markup::raw(
                     "<div class='tools scripted'><input type=file aria-label='The trace'>"
                     "<button type=button class=primary disabled>Open in Perfetto</button>"
                     "<output aria-live=polite>Choose that file, or drop it here.</output></div>") +
                 remark("Or go to " + link +
                        " and drop the file there. Perfetto reads it in your browser, and does not "
                        "upload it."));
}

}  // namespace

Markup losses(const Summary& summary) {
  Sheet sheet("losses", {{"Lost or refused", Column::name}, "Count"});
  for (std::size_t kind = 0; kind < loss_kinds.size(); ++kind) {
    if (const std::uint64_t count = summary.losses.counts[kind]) {
      sheet.add({name_cell(std::string(loss_kinds[kind].help), std::string(loss_kinds[kind].key)),
                 text::number(count)});
    }
  }
  return (sheet.size() == 0 && !summary.truncated() ? tag("p", "None counted.") : sheet.render()) +
         remark(Markup(text::cost(summary), "\n")) + titled("Notes", all_notes(summary));
}

Markup inputs(const Summary& summary) {
  Sheet sheet("sources", {{"File", Column::name},
                          "Trace",
                          {"Host", Column::words},
                          "Kind",
                          "Length",
                          "Level",
                          "Exit status"});
  for (const SourceSummary& each : summary.sources) {
    const SourceStatus& status = each.status;
    sheet.offer({name_cell(each.path),
                 summary.sources.size() > 1 ? std::to_string(&each - summary.sources.data()) : "",
                 each.source.machine, each.source.origin + (status.truncated ? ", truncated" : ""),
                 each.was_read()
                     ? text::duration(std::max<Nanos>(status.end - each.source.start, 0))
                     : unknown,
                 status.level ? std::string(name_of(*status.level)) : unknown,
                 status.exit_status ? std::to_string(*status.exit_status) : unknown});
  }
  return perfetto_panel(summary) + sheet.render();
}

}  // namespace wattline::html
