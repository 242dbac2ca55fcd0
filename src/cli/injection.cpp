#include "cli/injection.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <ranges>

#include "channel/session.h"
#include "model/error.h"

namespace wattline::cli {
namespace {

constexpr std::string_view library_name = "libwattline.so";

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

// Empty, or left by a `wattline run` around this one.
bool is_free(std::string_view library) {
  return library.empty() || library.ends_with(library_name);
}

}  // namespace

std::string library_path() {
  std::error_code ignored;
  const std::filesystem::path command = std::filesystem::read_symlink("/proc/self/exe", ignored);
  const auto in = [&](const char* folder) -> std::string {
    return (command.parent_path() / folder / library_name).lexically_normal();
  };
  // An installed library may lie in lib64 or the like. One in a build folder is always in lib.
  const std::string installed = in(WATTLINE_BIN_TO_LIB);
  for (const std::string& path : {installed, in("../lib")}) {
    if (access(path.c_str(), R_OK) == 0) return path;
  }
  const std::string cause = describe_errno();
  throw Error("cannot read " + installed + ": " + cause +
              ".\n  Keep the bin and lib folders side by side when you move wattline.");
}

Injection plan_injection(const std::string& library, const std::string& session_folder) {
  Injection injection{{{channel::session_variable, session_folder}}};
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
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
}

}  // namespace wattline::cli
