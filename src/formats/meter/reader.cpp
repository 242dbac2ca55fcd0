#include "formats/meter/reader.h"

#include <fmt/core.h>

#include "formats/meter/bounds.h"
#include "formats/meter/rows.h"
#include "model/error.h"

namespace wattline::meter {
namespace {

// Tells a log's headers from its rows, and both from whatever else stands in it.
class LogReader {
 public:
  explicit LogReader(Input& input) : input_(input), lines_(input) {}

  MeterLog read() && {
    while (const std::optional<Line> line = lines_.next()) {
      if (!line->is_ended && input_.ended_early()) {
        unread_.add(line->number, line->text);
      } else if (!rows_.has_layout()) {
        look_for_header(*line);
      } else {
        add_line(*line);
      }
    }
    if (!rows_.has_layout()) refuse_without_header();
    const std::uint64_t rows = rows_.count();
    unread_.report(log_, Loss::malformed_records, "meter_unread_lines", "lines that are no rows");
    std::move(rows_).finish(log_);
    // Such a log's few rows are those that happen to fit, as whole numbers do among split ones.
    if (unread_.count > 0 && (rows == 0 || (misfits_.count > rows && misfits_.count > 8))) {
      throw Error(fmt::format(
          "its rows have no time that can be read, or other columns than its header, from {}. {}",
          misfits_.count > 0 ? misfits_.first : unread_.first, use_original));
    }
    if (rows == 0) throw Error(fmt::format("it has a header and no rows. {}", how_to_record));
    return std::move(log_);
  }

 private:
  void look_for_header(const Line& line) {
    if (trimmed(line.text).empty()) return;
    const std::optional<Header> header = read_header(line);
    if (header && header->layout) {
      take_header(*header->layout, line);
      if (headless_.count > 1) unread_ = headless_;
      return;
    }
    if (header) remember_partial(line, *header);
    const std::optional<Layout> layout = lack_.empty() ? layout_by_units(line) : std::nullopt;
    if (layout) {
      rows_.set_layout(*layout, line);
      unread_ = headless_;
      log_.notes.push_back({"meter_no_header",
                            "The power log has no header. Its one column in watts is taken as "
                            "power.draw."});
      return add_line(line);
    }
    if (begins_like_row(line)) headless_.add(line.number, line.text);
    above_header_.add(line.number, line.text);
    if (above_header_.count > limits::lines_above_header) refuse_without_header();
  }

  void take_header(Layout layout, const Line& line) {
    if (index_numbers_rows(layout, lines_.ahead())) layout[Field::index].reset();
    rows_.set_layout(layout, line);
  }

  void add_line(const Line& line) {
    const std::size_t start =
        line.text.find("time") == std::string_view::npos ? 0 : start_of_appended_header(line.text);
    const Line appended{line.text.substr(start), line.number, line.is_ended};
    std::optional<Header> header = start > 0 ? read_header(appended) : std::nullopt;
    if (header && header->layout) {
      unread_.add(line.number, line.text.substr(0, start));
    } else {
      if (!is_under_partial_header_ && rows_.add(line) != Rows::Outcome::no_row) return;
      header = line.is_ended ? read_header(line) : std::nullopt;
    }
    if (header && header->layout) {
      take_header(*header->layout, line);
      is_under_partial_header_ = false;
      return;
    }
    // The rows of an appended run without power must not be read under the header before.
    if (header && is_all_names(line)) is_under_partial_header_ = true;
    unread_.add(line.number, line.text);
    if (!is_under_partial_header_ && begins_like_row(line)) misfits_.add(line.number, line.text);
  }

  static bool begins_like_row(const Line& line) {
    const std::size_t start = line.text.find_first_not_of("\" ,;\t");
    return start != std::string_view::npos && is_digit(line.text[start]);
  }

  // A header's cells are all names, unlike those of a total such as "energy_j, 1308.9".
  static bool is_all_names(const Line& line) {
    return line.text.find_first_of(",;\t") != std::string_view::npos &&
           std::ranges::none_of(line.text, is_digit);
  }

  void remember_partial(const Line& line, const Header& header) {
    lack_ = fmt::format("its header at line {} ({}) has no column of {}.", line.number,
                        excerpt(line.text), header.lacks);
  }

  [[noreturn]] void refuse_without_header() const {
    if (!lack_.empty()) throw Error(fmt::format("{} {}", lack_, how_to_record));
    if (headless_.count > 0) {
      throw Error(fmt::format(
          "it has no header that says which column is which, above {}. Put the fields of "
          "--query-gpu on its first line, or record it without `noheader`.",
          headless_.first));
    }
    if (above_header_.count == 0) throw Error(fmt::format("it is empty. {}", how_to_record));
    throw Error(
        fmt::format("it is no power log: from {} on, no line names columns of time and of "
                    "power or energy. {}",
                    above_header_.first, how_to_record));
  }

  Input& input_;
  Lines lines_;
  MeterLog log_;
  Rows rows_;
  Tally above_header_;
  Tally headless_;  // Of those, the lines that look like rows.
  Tally unread_;
  Tally misfits_;  // Likewise.
  std::string lack_;
  bool is_under_partial_header_ = false;
};

}  // namespace

MeterLog read_log(Input& input) { return LogReader(input).read(); }

MeterLog read_log(InputFile& file) {
  const auto& fault = file.fault();
  MeterLog log;
  try {
    log = read_log(static_cast<Input&>(file));
  } catch (const Error&) {
    if (!fault) throw;
  }
  if (!fault) return log;
  // Only a cut leaves what came before it beyond doubt.
  if (log.devices.empty() || fault->code != "gzip_cut") {
    throw Error(fmt::format("{}. Copy the log again.", fault->text));
  }
  log.notes.push_back({fault->code, fmt::format("The power log ends early: {}.", fault->text)});
  return log;
}

}  // namespace wattline::meter
