#include "formats/csv/report.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <set>
#include <vector>

#include "formats/encoding/encoding.h"
#include "formats/json/report.h"
#include "model/estimates.h"
#include "model/hangs.h"
#include "model/job.h"
#include "model/report_notes.h"

namespace wattline::csv {
namespace {

using Json = nlohmann::ordered_json;
using Cells = std::vector<std::string>;

// Each row of instruments could bring 32 names of its own, and every row has a cell for each.
constexpr std::size_t most_own_columns = 64;

// A spreadsheet would run such text as a formula. An apostrophe is marked too, so that removing one
// always gives the text back.
bool needs_mark(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \n");
  return first != std::string_view::npos &&
         std::string_view("=+-@\t'").find(text[first]) != std::string_view::npos;
}

std::string text_cell(std::string_view bytes, bool is_marked = false) {
  std::string text = printable(bytes, "\n\t");
  if (is_marked || needs_mark(text)) text.insert(0, "'");
  if (text.find_first_of("\",;\n\t") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char character : text) quoted.append(character == '"' ? 2 : 1, character);
  return quoted + '"';
}

std::string cell(const Json& value) {
  if (value.is_null()) return "";
  return value.is_string() ? text_cell(value.get_ref<const std::string&>()) : value.dump();
}

// A dimension's column mixes types, so a string that would read as a number or as unknown is
// marked.
std::string dimension_cell(const Json& value) {
  if (!value.is_string()) return cell(value);
  const std::string_view text = value.get_ref<const std::string&>();
  double number = 0;
  return text_cell(text, std::from_chars(text.begin(), text.end(), number).ptr == text.end());
}

std::string line(const Cells& cells) {
  std::string text;
  for (const std::string& each : cells) text += (&each == cells.data() ? "" : ",") + each;
  return text + "\n";
}

// An empty table has its header too, so the columns come from a blank row.
Cells plain_columns(const std::string& table) {
  Summary blank;
  blank.sources.emplace_back();
  blank.devices.emplace_back();
  blank.sensed.emplace_back();
  blank.kernels[{}];
  blank.spans[{}];
  blank.transfers[{}];
  blank.calls[{}];
  blank.failures[{}];
  blank.marks[{}];
  blank.metrics[{}];
  blank.bill[{}];
  blank.requests.emplace_back();
  const auto job = std::make_shared<JobSummary>();
  job->ranks.emplace_back();
  job->clocks.emplace_back();
  job->groups.emplace_back();
  job->stragglers.emplace_back();
  blank.job = job;
  blank.hangs = std::make_shared<Hangs>(std::vector<Hang>{{.unrecorded_ranks = {0}}});
  const Json rows = json::flat_table(blank, table);
  Cells columns;
  for (const auto& column : rows.at(0).items()) {
    if (column.key() != "dimensions") columns.push_back(column.key());
  }
  return columns;
}

template <typename Totals>
Cells grouped_and_own(const Summary& summary, const Table<Totals>& table) {
  std::set<std::string> own;
  for (const auto& [key, totals] : table) {
    for (const Dimension& dimension : key.own) own.insert(dimension.name);
  }
  Cells names = summary.grouped_by;
  for (const std::string& name : names) own.erase(name);
  names.insert(names.end(), own.begin(), own.end());
  return names;
}

template <typename Row>
Cells names_in(const std::vector<Row>& rows, std::set<std::string> names) {
  for (const Row& row : rows) {
    for (const Dimension& dimension : row.dimensions) names.insert(dimension.name);
  }
  return {names.begin(), names.end()};
}

// Devices and requests are not grouped, but have dimensions of their own.
Cells dimension_columns(const Summary& summary, const std::string& table) {
  for (const char* plain :
       {"sensors", "sampling", "stragglers", "hangs", "ranks", "groups", "clocks"}) {
    if (table == plain) return {};
  }
  if (table == "kernels") return grouped_and_own(summary, summary.recorded_kernels);
  if (table == "metrics") return grouped_and_own(summary, summary.metrics);
  if (table == "devices") return names_in(summary.devices, {"rank"});
  if (table == "requests") return names_in(summary.requests, {"model"});
  return summary.grouped_by;
}

// "truncated unreadable_files=2"; empty if nothing was lost.
std::string losses_cell(const Summary& summary) {
  std::string text = summary.truncated() ? "truncated" : "";
  for (std::size_t kind = 0; kind < loss_kinds.size(); ++kind) {
    if (const std::uint64_t count = summary.losses.counts[kind]) {
      text.append(text.empty() ? "" : " ").append(loss_kinds[kind].key);
      text += "=" + std::to_string(count);
    }
  }
  return text;
}

std::string losses_table(const Summary& summary) {
  const auto truncated = std::ranges::count_if(
      summary.sources, [](const SourceSummary& source) { return source.status.truncated; });
  std::string out = line({"kind", "count"}) + line({"truncated", std::to_string(truncated)});
  for (std::size_t kind = 0; kind < loss_kinds.size(); ++kind) {
    out += line({std::string(loss_kinds[kind].key), std::to_string(summary.losses.counts[kind])});
  }
  return out;
}

std::string notes_table(const Summary& summary) {
  std::string out = line({"code", "text", "source", "path"});
  for (std::size_t at = 0; at < summary.sources.size(); ++at) {
    const SourceSummary& source = summary.sources[at];
    for (const auto& [code, text] : source.status.notes) {
      out += line({text_cell(code), text_cell(text), std::to_string(at), text_cell(source.path)});
    }
  }
  for (const auto& notes : {input_notes(summary), dimension_notes(summary)}) {
    for (const auto& [code, text] : notes) out += line({code, text_cell(text), "", ""});
  }
  return out;
}

}  // namespace

std::string render_rows(const Json& blank, const Json& rows) {
  std::set<std::string> dimensions;
  for (const Json& row : rows) {
    for (const auto& each : row.at("dimensions").items()) {
      if (dimensions.size() < most_own_columns) dimensions.insert(each.key());
    }
  }
  Cells plain;
  for (const auto& column : blank.items()) {
    if (column.key() != "dimensions") plain.push_back(column.key());
  }
  Cells headings = plain;
  for (std::string name : dimensions) {
    while (std::ranges::count(headings, text_cell(name)) > 0) name.insert(0, "dimension_");
    headings.push_back(text_cell(name));
  }
  std::string out = line(headings);
  for (const Json& row : rows) {
    Cells cells;
    for (const std::string& key : plain) cells.push_back(cell(row.at(key)));
    for (const std::string& name : dimensions) {
      cells.push_back(dimension_cell(row.at("dimensions").value(name, Json())));
    }
    out += line(cells);
  }
  return out;
}

std::string render(const Summary& summary, const std::string& table) {
  if (table == "losses") return losses_table(summary);
  if (table == "notes") return notes_table(summary);
  // A table on its own must still say how much of the run it saw, and at what cost.
  Json whole = Json::object();
  if (table != "sampling") {
    const std::optional<double> traced = traced_share(sampled_share(summary), summary.sources);
    const std::optional<Overhead> overhead = highest_overhead(summary);
    whole = {{"traced_share", traced ? Json(*traced) : Json()},
             {"overhead_percent", overhead ? Json(overhead->percent) : Json()}};
  }
  whole["losses"] = losses_cell(summary);
  const Cells plain = plain_columns(table);
  Cells dimensions = dimension_columns(summary, table);
  const std::size_t most_columns = summary.grouped_by.size() + most_own_columns;
  const bool has_too_many = dimensions.size() > most_columns;
  if (has_too_many) dimensions.resize(most_columns);
  Cells headings = plain;
  if (has_too_many) headings.emplace_back("dimensions");
  for (std::string name : dimensions) {
    while (whole.contains(name) || std::ranges::count(headings, text_cell(name)) > 0) {
      name.insert(0, "dimension_");
    }
    headings.push_back(text_cell(name));
  }
  Cells ending;
  for (const auto& column : whole.items()) {
    headings.push_back(column.key());
    ending.push_back(cell(column.value()));
  }

  std::string out = line(headings);
  for (const Json& row : json::flat_table(summary, table)) {
    Cells cells;
    for (const std::string& key : plain) cells.push_back(cell(row.at(key)));
    if (has_too_many) {
      cells.push_back(
          text_cell(row.at("dimensions").dump(-1, ' ', false, Json::error_handler_t::replace)));
    }
    for (const std::string& name : dimensions) {
      cells.push_back(dimension_cell(row.at("dimensions").value(name, Json())));
    }
    cells.insert(cells.end(), ending.begin(), ending.end());
    out += line(cells);
  }
  return out;
}

}  // namespace wattline::csv
