#include "collector/injection.h"

#include <cstdlib>
#include <ranges>

#include "channel/session.h"
#include "channel/system.h"

namespace wattline::collector {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

// Empty, or left by a `wattline run` around this one.
bool is_free(std::string_view library) {
  return library.empty() || library.ends_with(library_name);
}

}  // namespace

Injection plan_injection(const std::string& library, const std::string& session_folder) {
  Injection injection;
  if (!session_folder.empty()) injection.variables[channel::session_variable] = session_folder;
  for (const auto& [name, api] :
       {std::pair("CUDA_INJECTION64_PATH", "CUDA"), std::pair("NVTX_INJECTION64_PATH", "NVTX")}) {
    if (const std::string other = variable(name); is_free(other)) {
      injection.variables[name] = library;
    } else {
      injection.notes.push_back({"injection_yielded", std::string(name) + " names another tool (" +
                                                          other + "), so wattline yielded and " +
                                                          api + " is not recorded."});
    }
  }
  if (library.find(':') != std::string::npos) {
    injection.notes.push_back(
        {"opencl_unavailable", "OpenCL is not recorded, because the path of " + library +
                                   " has a colon. Move wattline to one without."});
    return injection;
  }
  // Layers stack, so others can stay.
  std::string layers;
  const std::string earlier = variable("OPENCL_LAYERS");
  for (const auto part : std::views::split(earlier, ':')) {
    const std::string_view layer(part.begin(), part.end());
    if (!is_free(layer)) layers.append(layer).append(":");
  }
  injection.variables["OPENCL_LAYERS"] = layers + library;
  return injection;
}

void Injection::apply() const {
  for (const auto& [name, value] : variables) channel::add_to_environment(name, value);
}

}  // namespace wattline::collector
