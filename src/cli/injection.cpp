#include "cli/injection.h"

#include <unistd.h>

#include <filesystem>

#include "model/error.h"

namespace wattline::cli {

std::string library_path() {
  std::error_code ignored;
  const std::filesystem::path command = std::filesystem::read_symlink("/proc/self/exe", ignored);
  const auto in = [&](const char* folder) -> std::string {
    return (command.parent_path() / folder / collector::library_name).lexically_normal();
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

}  // namespace wattline::cli
