// What every function of the C interface does at its edge: it lets no exception out, and trusts no
// pointer or size that it is given.
#pragma once

#define WATTLINE_NO_INLINE

#include <algorithm>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"
#include "model/losses.h"
#include "model/measurement.h"
#include "probe/first_copy.h"
#include "wattline/wattline.h"

namespace wattline::api {

// Thrown inside `call`, to return a status other than WATTLINE_INVALID_ARGUMENT.
class Refusal : public Error {
 public:
  Refusal(wattline_status refused_with, const std::string& message, int system_code = 0)
      : Error(message), status(refused_with), error_number(system_code) {}

  wattline_status status;
  int error_number;
};

// Runs the body of a function, and turns what it throws into a status and this thread's last error.
// An Error is an invalid argument. The host sees no changed errno and no cancellation point.
wattline_status call_function(const std::function<void()>& body) noexcept;
template <typename Body>
wattline_status call(const Body& body) noexcept {
  return call_function(std::cref(body));  // A reference takes no allocation, which could throw.
}

// The same for a function that returns text for `wattline_free`.
char* call_function_for_text(const std::function<std::string()>& body) noexcept;
template <typename Body>
char* call_for_text(const Body& body) noexcept {
  return call_function_for_text(std::cref(body));
}

// Counts a loss of this process, at any level.
void count(Loss kind, std::uint64_t count = 1) noexcept;

// Before totals are read: closes those of this thread's spans that others have ended.
void catch_up() noexcept;

// Each of these throws an Error that names `what`.
template <typename Value>
Value& required(Value* pointer, const char* what) {
  if (!pointer) throw Error(std::string(what) + " is null");
  return *pointer;
}
std::string_view required_text(const char* text, const char* what);  // Cut at the limit on names.
// Counts a cut, which splits no character.
std::string_view cut_text(std::string_view text, std::size_t most_bytes);
// A later release's struct may be longer than `known_size`, but a size far beyond it is garbage.
void check_size(std::uint32_t size, std::size_t known_size, const char* what);
template <typename Struct>
void check_size(const Struct* given, const char* what) {
  check_size(required(given, what).size, sizeof(Struct), what);
}

// Copies a caller's sized struct. The fields that it lacks are zero.
template <typename Struct>
Struct read_sized(const Struct* given, const char* what) {
  check_size(given, what);
  Struct copy{};
  std::memcpy(&copy, given, std::min<std::size_t>(given->size, sizeof copy));
  return copy;
}

// Fills as much of a caller's sized struct as both sides know.
template <typename Struct>
void write_sized(Struct* place, Struct value, const char* what) {
  check_size(place, what);
  value.size = place->size;
  std::memcpy(place, &value, std::min<std::size_t>(place->size, sizeof value));
}

// Both throw an Error for any that is not valid.
Dimensions read_dimensions(const wattline_dimension* given, std::size_t count);
std::vector<Property> read_properties(const wattline_property* given, std::size_t count);

}  // namespace wattline::api
