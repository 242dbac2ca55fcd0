#include "formats/meter/lines.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "formats/meter/bounds.h"
#include "formats/meter/messages.h"
#include "model/error.h"

namespace wattline::meter {
namespace {

// Looks a short way ahead at a time, since a file may lack either character altogether.
std::size_t find_line_end(std::string_view text) {
  constexpr std::size_t stride = 256;
  for (std::size_t start = 0; start < text.size(); start += stride) {
    const std::string_view part = text.substr(start, stride);
    const std::size_t feed = part.find('\n');
    const std::size_t end = std::min(feed, part.substr(0, feed).find('\r'));
    if (end != std::string_view::npos) return start + end;
  }
  return text.size();
}

}  // namespace

Lines::Lines(Input& input) : input_(input), buffer_(4 * limits::line_bytes, '\0') {
  refill();
  if (rest_.starts_with("\xff\xfe") || rest_.starts_with("\xfe\xff")) {
    throw Error(
        "it is UTF-16 text, as PowerShell's `>` writes. Save it as UTF-8, or convert it with "
        "`iconv -f UTF-16 -t UTF-8`.");
  }
  if (rest_.starts_with("PK\3\4")) {
    throw Error("it is a workbook or a ZIP archive. Save or unpack the log as CSV.");
  }
}

void Lines::refill() {
  const std::size_t kept = rest_.size();
  if (kept > 0) std::memmove(buffer_.data(), rest_.data(), kept);
  const std::size_t added = input_.read(std::span(buffer_).subspan(kept));
  is_drained_ = added == 0;
  rest_ = {buffer_.data(), kept + added};
}

std::optional<Line> Lines::next() {
  // A whole line and its end are then at hand.
  while (!is_drained_ && rest_.size() < limits::line_bytes + 2) refill();
  if (rest_.empty()) return std::nullopt;
  const std::size_t end = find_line_end(rest_);
  Line line{rest_.substr(0, end), ++number_, end < rest_.size()};
  if (end > limits::line_bytes) {
    throw Error(fmt::format("line {} is longer than {} bytes, so this is no power log. {}", number_,
                            limits::line_bytes, how_to_record));
  }
  rest_.remove_prefix(end);
  rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : line.is_ended);
  if (line.text.starts_with("\xef\xbb\xbf")) line.text.remove_prefix(3);
  return line;
}

}  // namespace wattline::meter
