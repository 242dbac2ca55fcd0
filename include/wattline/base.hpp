// What all of wattline's C++ interface shares: statuses, levels, dimensions, properties and losses.
//
// - It is inline code over the C interface, whose rules in c/base.h hold here too.
// - It throws nothing of its own, and needs neither exceptions nor RTTI. A refusal gives a false
//   Status, a false handle or an empty optional, and `last_error` says why.
// - A file that defines WATTLINE_DISABLE gets other types, so a program may mix both kinds of file.
#ifndef WATTLINE_BASE_HPP
#define WATTLINE_BASE_HPP

#include <cstdint>
#include <forward_list>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "wattline/c/base.h"

// WATTLINE_EDITION is the inline namespace, which also keeps these types apart from the library's
// own. WATTLINE_SETUP is for what makes a handle: compiled out, a static one needs no guard.
#ifdef WATTLINE_DISABLE
#define WATTLINE_EDITION disabled
#define WATTLINE_SETUP constexpr
#else
#define WATTLINE_EDITION v1
#define WATTLINE_SETUP inline
#endif

// For a hot function, whose test of the level belongs in its caller, and for the rest of its work.
#define WATTLINE_HOT __attribute__((always_inline)) inline
#define WATTLINE_APART __attribute__((noinline)) inline

namespace wattline {
inline namespace WATTLINE_EDITION {

#ifdef WATTLINE_DISABLE
inline constexpr bool compiled_in = false;
namespace detail {
struct TextCopy {
  constexpr TextCopy(std::string_view = {}) {}
  [[nodiscard]] const char* c_str() const { return ""; }
};
}  // namespace detail
#else
inline constexpr bool compiled_in = true;
namespace detail {
using TextCopy = std::string;
}
#endif

// Why this thread's last refused call was refused. Valid until its next one.
inline const char* last_error() { return wattline_last_error(); }
inline const char* version() { return wattline_version(); }
// The clock of spans and recordings: Unix time in nanoseconds that never steps.
inline std::int64_t now() { return wattline_now(); }

// How a call went: true if it succeeded.
class Status {
 public:
  Status() = default;
  // Takes what a C function has just returned on this thread.
  WATTLINE_HOT explicit Status(wattline_status code) : code_(code) {
    if (code != WATTLINE_OK) message_ = detail::TextCopy(last_error());
  }

  explicit operator bool() const { return code_ == WATTLINE_OK; }
  [[nodiscard]] wattline_status code() const { return code_; }
  [[nodiscard]] const char* message() const {
    return compiled_in || code_ == WATTLINE_OK ? message_.c_str() : last_error();
  }

 private:
  wattline_status code_ = WATTLINE_OK;
  detail::TextCopy message_;
};

// An argument that is any kind of string. It refers to the caller's, so do not keep one.
class Text {
 public:
  constexpr Text() = default;  // Null.
  constexpr Text(const char* text) : data_(text) {}
  Text(const std::string& text) : data_(text.c_str()) {}
  constexpr Text(std::string_view text) : data_(text.data()), size_(text.size()) {}

  [[nodiscard]] constexpr bool is_terminated() const { return size_ == std::string_view::npos; }
  [[nodiscard]] constexpr const char* data() const { return data_; }
  [[nodiscard]] constexpr std::string_view view() const {
    return is_terminated() ? std::string_view(data_ ? data_ : "") : std::string_view(data_, size_);
  }

 private:
  const char* data_ = nullptr;
  std::size_t size_ = std::string_view::npos;
};

namespace detail {

template <typename Number>
using IfInteger =
    std::enable_if_t<std::is_integral_v<Number> && !std::is_same_v<Number, bool>, int>;
template <typename Number>
using IfReal = std::enable_if_t<std::is_floating_point_v<Number>, int>;

// C's integers are signed, and such a number, often a hash or an address, would turn negative.
template <typename Integer>
constexpr bool is_above_int64(Integer value) {
  return std::is_unsigned_v<Integer> && static_cast<std::int64_t>(value) < 0;
}

// Gives text as C takes it, valid while both this and the text live. Null stays null.
class CTexts {
 public:
  const char* operator()(Text text) {
    if (!compiled_in || text.is_terminated()) return text.data();
    return copies_.emplace_front(text.view()).c_str();
  }
  const char* digits_of(std::uint64_t number) {
    return copies_.emplace_front(std::to_string(number)).c_str();
  }

 private:
  std::forward_list<std::string> copies_;
};

// Copies and frees what a C function returned as `char*`. Empty for null.
inline std::string take_text(char* text) {
  if (!text) return {};
  std::string copy = text;
  wattline_free(text);
  return copy;
}

// A C struct of zeros with its size set.
template <typename Struct>
constexpr Struct sized() {
  Struct value{};
  value.size = sizeof value;
  return value;
}

// What is common to the classes that hold one of C's handles and may be copied freely.
template <typename CHandle>
class Handle {
 public:
  constexpr Handle() = default;
  constexpr explicit Handle(CHandle handle) : handle_(handle) {}

  constexpr explicit operator bool() const { return handle_.id != 0; }
  [[nodiscard]] constexpr CHandle c_handle() const { return handle_; }
  friend constexpr bool operator==(Handle a, Handle b) { return a.handle_.id == b.handle_.id; }
  friend constexpr bool operator!=(Handle a, Handle b) { return !(a == b); }

 private:
  CHandle handle_{};
};

}  // namespace detail

enum class Level : std::uint8_t {
  off = WATTLINE_LEVEL_OFF,
  basic = WATTLINE_LEVEL_BASIC,
  kernel = WATTLINE_LEVEL_KERNEL,
};

inline Level level() { return static_cast<Level>(wattline_get_level()); }
inline Status set_level(Level level) {
  return Status(wattline_set_level(static_cast<wattline_level>(level)));
}
// Takes exactly "off", "basic" or "kernel".
inline std::optional<Level> parse_level(Text name) {
  wattline_level parsed = 0;
  if (wattline_parse_level(detail::CTexts()(name), &parsed) != WATTLINE_OK) return std::nullopt;
  return static_cast<Level>(parsed);
}
inline const char* level_name(Level level) {
  return wattline_level_name(static_cast<wattline_level>(level));
}
// False at level off: one relaxed load, with which to skip work that only feeds wattline.
WATTLINE_HOT bool is_on() { return wattline_is_on(); }

// Such as {"stage", "decode"} or, with a label for display, {"rank", 7, "worker-east"}.
// An integer above INT64_MAX becomes the string of its digits, here and in a Property.
class Dimension {
 public:
  template <typename Integer, detail::IfInteger<Integer> = 0>
  WATTLINE_SETUP Dimension(Text name, Integer value, Text label = {})
      : name_(name.view()), integer_(static_cast<std::int64_t>(value)), label_(label.view()) {
    if constexpr (compiled_in) {
      is_text_ = detail::is_above_int64(value);
      if (is_text_) text_ = detail::TextCopy(std::to_string(static_cast<std::uint64_t>(value)));
    }
  }
  WATTLINE_SETUP Dimension(Text name, Text value, Text label = {})
      : name_(name.view()), is_text_(true), text_(value.view()), label_(label.view()) {}

  // Valid while this lives.
  [[nodiscard]] wattline_dimension to_c() const {
    return {sizeof(wattline_dimension), name_.c_str(), is_text_ ? text_.c_str() : nullptr, integer_,
            *label_.c_str() ? label_.c_str() : nullptr};
  }

 private:
  detail::TextCopy name_;
  bool is_text_ = false;
  std::int64_t integer_ = 0;
  detail::TextCopy text_;
  detail::TextCopy label_;
};

// Such as {{"rank", 3}, {"stage", "decode"}}. It holds copies, and may be kept.
class Dimensions {
 public:
  Dimensions() = default;
#ifdef WATTLINE_DISABLE
  constexpr Dimensions(std::initializer_list<Dimension>) {}
  Dimensions& add(const Dimension&) { return *this; }
  [[nodiscard]] Status check() const { return Status(WATTLINE_COMPILED_OUT); }
  [[nodiscard]] std::vector<wattline_dimension> to_c() const { return {}; }
#else
  Dimensions(std::initializer_list<Dimension> all) : all_(all) {}

  Dimensions& add(const Dimension& dimension) {
    all_.push_back(dimension);
    return *this;
  }
  // Refuses what any function that takes these would.
  [[nodiscard]] Status check() const {
    const auto all = to_c();
    return Status(wattline_check_dimensions(all.data(), all.size()));
  }
  // Valid while this lives unchanged.
  [[nodiscard]] std::vector<wattline_dimension> to_c() const {
    std::vector<wattline_dimension> all;
    all.reserve(all_.size());
    for (const Dimension& dimension : all_) all.push_back(dimension.to_c());
    return all;
  }

 private:
  std::vector<Dimension> all_;
#endif
};

// A named integer, real, boolean or string. It refers to the caller's text, so do not keep one.
class Property {
 public:
  template <typename Integer, detail::IfInteger<Integer> = 0>
  constexpr Property(Text name, Integer value)
      : name_(name),
        type_(detail::is_above_int64(value) ? WATTLINE_TEXT : WATTLINE_INTEGER),
        integer_(static_cast<std::int64_t>(value)) {}
  template <typename Real, detail::IfReal<Real> = 0>
  constexpr Property(Text name, Real value)
      : name_(name), type_(WATTLINE_REAL), real_(static_cast<double>(value)) {}
  // A template, or a pointer to text would convert to it.
  template <typename Boolean, std::enable_if_t<std::is_same_v<Boolean, bool>, int> = 0>
  constexpr Property(Text name, Boolean value)
      : name_(name), type_(WATTLINE_BOOLEAN), integer_(value) {}
  constexpr Property(Text name, Text value) : name_(name), type_(WATTLINE_TEXT), text_(value) {}

  [[nodiscard]] wattline_property to_c(detail::CTexts& texts) const {
    const bool is_digits = type_ == WATTLINE_TEXT && integer_ != 0;
    const char* text =
        is_digits ? texts.digits_of(static_cast<std::uint64_t>(integer_)) : texts(text_);
    return {sizeof(wattline_property), type_, texts(name_), integer_, real_, text};
  }

 private:
  Text name_;
  wattline_value_type type_;
  std::int64_t integer_ = 0;
  double real_ = 0;
  Text text_;
};

// An argument such as {{"bytes", 4096}, {"cached", true}}, or a vector. Do not keep one.
class Properties {
 public:
  constexpr Properties() = default;
  constexpr Properties(std::initializer_list<Property> all) : Properties(all.begin(), all.size()) {}
  Properties(const std::vector<Property>& all) : Properties(all.data(), all.size()) {}

  [[nodiscard]] std::vector<wattline_property> to_c(detail::CTexts& texts) const {
    std::vector<wattline_property> all;
    if constexpr (compiled_in) {
      for (std::size_t index = 0; index < count_; ++index) all.push_back(first_[index].to_c(texts));
    }
    return all;
  }

 private:
  constexpr Properties(const Property* first, std::size_t count) : first_(first), count_(count) {}

  const Property* first_ = nullptr;
  std::size_t count_ = 0;
};

// How many of each kind of loss this process has had, by the names in docs/limits.md.
inline std::map<std::string, std::uint64_t> losses() {
  std::map<std::string, std::uint64_t> counts;
  for (std::size_t index = 0; const char* name = wattline_loss_name(index); ++index) {
    wattline_loss_count(name, &counts[name]);
  }
  return counts;
}

}  // namespace WATTLINE_EDITION
}  // namespace wattline

#endif
