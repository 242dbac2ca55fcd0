#include "formats/html/markup.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "formats/encoding/encoding.h"

namespace wattline::html {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 8> spellings{{
    {"&", "&amp;"},
    {"<", "&lt;"},
    {">", "&gt;"},
    {"\"", "&quot;"},
    {"'", "&#x27;"},
    {"\xe2\x80\x8e", "\\u200e"},
    {"\xe2\x80\x8f", "\\u200f"},
    {"\xd8\x9c", "\\u061c"},
}};

}  // namespace

Markup::Markup(std::string_view text, std::string_view kept_controls) {
  const std::string shown = printable(text, kept_controls);
  html_.reserve(shown.size());
  for (std::string_view rest = shown; !rest.empty();) {
    const auto* special = std::ranges::find_if(spellings, [&](const auto& each) {
      return rest[0] == each.first[0] && rest.starts_with(each.first);
    });
    const bool is_plain = special == spellings.end();
    html_ += is_plain ? rest.substr(0, 1) : special->second;
    rest.remove_prefix(is_plain ? 1 : special->first.size());
  }
}

Markup Markup::raw(std::string html) {
  Markup markup;
  markup.html_ = std::move(html);
  return markup;
}

Markup& Markup::operator+=(const Markup& more) {
  html_ += more.html_;
  return *this;
}

Markup operator+(Markup left, const Markup& right) {
  left += right;
  return left;
}

Markup tag(std::string_view opening, const Markup& content) {
  return Markup::raw(
      fmt::format("<{}>{}</{}>", opening, content.str(), opening.substr(0, opening.find(' '))));
}

Markup tag_if_any(std::string_view opening, const Markup& content) {
  return content.is_empty() ? content : tag(opening, content);
}

Markup remark(const Markup& content) { return tag_if_any("p class=remark", content); }

Markup titled(const std::string& title, const Markup& content) {
  return content.is_empty() ? content : tag("h3", title) + content;
}

Markup preformatted(const std::string& lines) { return tag_if_any("pre", Markup(lines, "\n")); }

Markup bar(std::span<const double> parts, double whole) {
  if (whole <= 0) return {};
  std::string percents;
  for (const double part : parts) {
    percents += fmt::format("{:.0f},", std::clamp(100 * part / whole, 0.0, 100.0));
  }
  percents.pop_back();
  while (percents.ends_with(",0")) percents.resize(percents.size() - 2);
  return tag("i data-bar=" + percents, {});
}

Markup bar(double part, double whole) { return bar(std::array{part}, whole); }

Markup key(std::span<const std::string_view> labels) {
  Markup all;
  for (std::size_t at = 0; at < labels.size(); ++at) {
    all += tag(fmt::format("span style=--color:var(--c{})", at), std::string(labels[at]));
  }
  return tag("p class=key", all);
}

Markup data_block(std::string_view id, std::string json) {
  return tag(fmt::format("script type=application/json id={}", id), Markup::raw(std::move(json)));
}

}  // namespace wattline::html
