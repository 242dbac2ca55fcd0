// HTML in which text stays text: a string becomes markup only by being escaped, or through `raw`.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace wattline::html {

class Markup {
 public:
  Markup() = default;
  // Control characters and marks of writing direction are spelled as escapes.
  Markup(const std::string& text) : Markup(text, "") {}  // NOLINT(*-explicit-*)
  Markup(const char* text) : Markup(text, "") {}         // NOLINT(*-explicit-*)
  Markup(std::string_view text, std::string_view kept_controls);

  // Never for anything that an input can choose.
  static Markup raw(std::string html);

  Markup& operator+=(const Markup& more);
  [[nodiscard]] bool is_empty() const { return html_.empty(); }
  [[nodiscard]] const std::string& str() const { return html_; }

 private:
  std::string html_;
};

Markup operator+(Markup left, const Markup& right);

// `opening` is the element's name and its attributes, and is taken raw.
Markup tag(std::string_view opening, const Markup& content);
// These are empty if their content is.
Markup tag_if_any(std::string_view opening, const Markup& content);
Markup remark(const Markup& content);
Markup titled(const std::string& title, const Markup& content);
Markup preformatted(const std::string& lines);

// A bar whose parts have these shares of `whole`, in the colours of `key`.
Markup bar(std::span<const double> parts, double whole);
Markup bar(double part, double whole);
Markup key(std::span<const std::string_view> labels);

// For a script to read. It holds only numbers and wattline's own words.
Markup data_block(std::string_view id, std::string json);

}  // namespace wattline::html
