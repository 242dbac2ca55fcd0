#include "api/boundary.h"

#include <array>
#include <cmath>
#include <cstdlib>

#include "model/bounds.h"
#include "model/whole_characters.h"
#include "probe/cuda/lanes.h"
#include "probe/guard.h"
#include "probe/names.h"
#include "probe/process.h"
#include "probe/registry.h"
#include "probe/thread_state.h"

namespace wattline::api {
namespace {

// Plain bytes, so that they outlive the thread's destructors.
struct LastError {
  std::array<char, 512> text;
  int number;
};
constinit thread_local LastError last_error{};

wattline_status remember(wattline_status status, std::string_view message, int number = 0) {
  last_error = {.number = number};
  message.copy(last_error.text.data(), last_error.text.size() - 1);
  return status;
}

template <typename Struct>
std::vector<Struct> read_array(const Struct* first, std::size_t count, std::size_t most,
                               const char* what) {
  if (count > most) throw Error("at most " + std::to_string(most) + " " + what + " can be given");
  std::vector<Struct> all(count);
  if (count == 0) return all;
  const std::size_t stride = read_sized(first, what).size;
  for (std::size_t at = 0; at < count; ++at) {
    std::memcpy(&all[at], reinterpret_cast<const char*>(first) + at * stride,
                std::min(stride, sizeof(Struct)));
  }
  return all;
}

}  // namespace

wattline_status call_function(const std::function<void()>& body) noexcept {
  wattline_status status = WATTLINE_OK;
  probe::guarded([&] {
    try {
      body();
    } catch (const Refusal& refusal) {
      status = remember(refusal.status, refusal.what(), refusal.error_number);
    } catch (const probe::Conflict& conflict) {
      status = remember(WATTLINE_CONFLICT, conflict.what());
    } catch (const Error& error) {
      status = remember(WATTLINE_INVALID_ARGUMENT, error.what());
    } catch (const std::system_error& error) {
      status = remember(WATTLINE_SYSTEM_ERROR, error.what(), error.code().value());
    } catch (const std::bad_alloc&) {
      status = remember(WATTLINE_SYSTEM_ERROR, "out of memory", ENOMEM);
    } catch (const std::exception& error) {
      status = remember(WATTLINE_SYSTEM_ERROR, error.what());
    }
  });
  return status;
}

char* call_function_for_text(const std::function<std::string()>& body) noexcept {
  char* text = nullptr;
  call([&] {
    text = strdup(body().c_str());
    if (!text) throw std::bad_alloc();
  });
  return text;
}

void count(Loss kind, std::uint64_t count) noexcept { probe::count_loss(kind, count); }

void catch_up() noexcept {
  probe::ThreadState::catch_up();
  probe::cuda::collect_lanes(probe::cuda::LaneSweep::own_context);
}

std::string_view cut_text(std::string_view text, std::size_t most_bytes) {
  if (text.size() > most_bytes) count(Loss::names_cut);
  return whole_characters(text, most_bytes);
}

std::string_view required_text(const char* text, const char* what) {
  return cut_text(probe::bounded(&required(text, what)), limits::name_bytes);
}

void check_size(std::uint32_t size, std::size_t known_size, const char* what) {
  if (size < 8 || size > std::max<std::size_t>(4'096, 2 * known_size) || size % 4 != 0) {
    throw Error(std::string("the size of ") + what + " must be set to its sizeof");
  }
}

Dimensions read_dimensions(const wattline_dimension* given, std::size_t count) {
  std::vector<Dimension> declared;
  for (const auto& each : read_array(given, count, limits::chosen_dimensions, "dimensions")) {
    declared.push_back({std::string(required_text(each.name, "a dimension's name")),
                        each.text ? DimensionValue(std::string(probe::bounded(each.text)))
                                  : DimensionValue(each.integer),
                        std::string(probe::bounded(each.label))});
  }
  return checked_dimensions(std::move(declared));
}

std::vector<Property> read_properties(const wattline_property* given, std::size_t count) {
  const auto all = read_array(given, count, limits::properties, "properties");
  std::vector<Property> properties;
  properties.reserve(all.size());
  for (const auto& each : all) {
    auto& [name, value] = properties.emplace_back();
    name = required_text(each.name, "a property's name");
    switch (each.type) {
      case WATTLINE_INTEGER: value = each.integer; break;
      case WATTLINE_BOOLEAN: value = each.integer != 0; break;
      case WATTLINE_TEXT: value = std::string(required_text(each.text, "a property's text")); break;
      case WATTLINE_REAL:
        if (!std::isfinite(each.real)) throw Error("the value of '" + name + "' is not finite");
        value = each.real;
        break;
      default: throw Error("the property '" + name + "' has no known type");
    }
  }
  return properties;
}

}  // namespace wattline::api

const char* wattline_last_error() {
  WATTLINE_FORWARD(wattline_last_error);
  return wattline::api::last_error.text.data();
}

int wattline_last_errno() {
  WATTLINE_FORWARD(wattline_last_errno);
  return wattline::api::last_error.number;
}

void wattline_free(char* text) { std::free(text); }
