#include "formats/meter/numbers.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "formats/meter/cells.h"
#include "model/error.h"

namespace wattline::meter {
namespace {

constexpr std::size_t most_digits = 48;

constexpr bool is_mark(char character) { return character == '.' || character == ','; }
constexpr char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

// The length of what stands between two digits at the start of `text`, or zero.
std::size_t joint_length(std::string_view text) {
  for (const std::string_view joint : {".", ",", " ", "'", "_", "\u00a0", "\u202f", "\u2019"}) {
    if (text.size() > joint.size() && text.starts_with(joint) && is_digit(text[joint.size()])) {
      return joint.size();
    }
  }
  return 0;
}

std::size_t digits_length(std::string_view text) {
  std::size_t at = 0;
  while (at < text.size()) {
    const std::size_t step = is_digit(text[at]) ? 1 : joint_length(text.substr(at));
    if (step == 0) break;
    at += step;
  }
  return at;
}

struct Digits {
  std::array<char, most_digits + 8> text;  // With room for an exponent.
  int size = 0;
  int whole = 0;  // How many stand before the decimal mark.
};

// Empty unless the last group of thousands has three digits, and the decimal mark comes after it.
std::optional<Digits> plain_digits(std::string_view spelled, char mark) {
  Digits digits;
  int last_joint = -1;
  int mark_at = -1;
  for (const char each : spelled) {
    if (is_digit(each)) {
      digits.text[digits.size++] = each;
    } else if (mark_at >= 0) {
      return std::nullopt;
    } else {
      (each == mark ? mark_at : last_joint) = digits.size;
    }
  }
  digits.whole = mark_at >= 0 ? mark_at : digits.size;
  if (last_joint == 0 || (last_joint > 0 && digits.whole - last_joint != 3)) return std::nullopt;
  return digits;
}

// Takes "E+18" from the start of `rest`.
int take_exponent(std::string_view& rest) {
  if (rest.size() < 2 || lowered(rest.front()) != 'e') return 0;
  std::int8_t exponent = 0;
  const auto [end, error] = std::from_chars(&rest[1] + (rest[1] == '+'), rest.end(), exponent);
  if (error == std::errc{}) rest = {end, rest.end()};
  return exponent;
}

std::optional<Number> to_number(Digits digits, int exponent) {
  Number number{.last_place = digits.whole + exponent - digits.size};
  std::uint64_t& whole = number.magnitude.whole;
  const int point = digits.whole + exponent;
  for (int at = 0; at < point; ++at) {
    if (__builtin_mul_overflow(whole, 10, &whole) ||
        __builtin_add_overflow(whole, at < digits.size ? digits.text[at] - '0' : 0, &whole)) {
      return std::nullopt;
    }
  }
  number.value = static_cast<double>(whole);
  if (point >= digits.size) return number;
  digits.text[digits.size] = 'e';
  const char* end =
      std::to_chars(&digits.text[digits.size + 1], digits.text.end(), number.last_place).ptr;
  std::from_chars(digits.text.data(), end, number.value);
  number.magnitude.fraction = std::max(number.value - static_cast<double>(whole), 0.0);
  return number;
}

}  // namespace

// Zero if the number has none.
char NumberReader::decimal_mark(std::string_view digits, double most, std::uint64_t line) {
  std::size_t last = digits.size();
  while (last > 0 && !is_mark(digits[last - 1])) --last;
  if (last-- == 0) return 0;
  const char mark = digits[last];
  const std::string_view before = digits.substr(0, last);
  if (before.find(mark) != std::string_view::npos) return shown_ = other_mark(mark);
  const bool has_group = digits.size() - last == 4 && last <= 3 && digits.front() != '0';
  const std::optional<Digits> grouped = has_group ? plain_digits(digits, 0) : std::nullopt;
  const bool may_be_thousands = grouped && to_number(*grouped, 0)->value <= most;
  if (!may_be_thousands) return shown_ = mark;
  if (shown_ != 0) return shown_;
  if (mark != presumed_) (mark == '.' ? doubtful_point_ : doubtful_comma_).add(line, digits);
  return mark;
}

std::optional<Number> NumberReader::read(std::string_view cell, double most, std::uint64_t line) {
  const bool is_negative = cell.starts_with('-');
  if (is_negative || cell.starts_with('+') || cell.starts_with('\'')) cell.remove_prefix(1);
  const std::string_view spelled = cell.substr(0, digits_length(cell));
  if (spelled.empty() || spelled.size() > most_digits) return std::nullopt;
  std::string_view rest = cell.substr(spelled.size());
  const int exponent = take_exponent(rest);
  // A number with an exponent has no thousands.
  const auto digits = plain_digits(spelled, decimal_mark(spelled, exponent ? 0 : most, line));
  std::optional<Number> number = digits ? to_number(*digits, exponent) : std::nullopt;
  if (!number) return std::nullopt;
  if (is_negative) number->value = -number->value;
  number->unit = trimmed(rest);
  return number;
}

void NumberReader::finish() const {
  for (const char mark : {'.', ','}) {
    const Tally& doubtful = mark == '.' ? doubtful_point_ : doubtful_comma_;
    if (doubtful.count == 0 || shown_ == mark) continue;
    throw Error(fmt::format(
        "at {}, the '{}' could mark decimals or thousands. Save the log with commas between "
        "columns, decimal points and no thousands separators.",
        doubtful.first, mark));
  }
}

}  // namespace wattline::meter
