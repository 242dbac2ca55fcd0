#include "cli/injection.h"

#include <unistd.h>

#include <cstdlib>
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

void add_python_hook(Injection& injection, const std::string& library) {
  const char* wanted = std::getenv("WATTLINE_TORCH");
  if (wanted && std::string_view(wanted) == "0") return;
  const std::filesystem::path lib = std::filesystem::path(library).parent_path();
  // In a wheel, lib lies in the Python package, which has the folder already.
  for (const std::filesystem::path& site : {lib / "wattline/_site", lib.parent_path() / "_site"}) {
    if (site.string().find(':') != std::string::npos) break;
    if (access((site / "sitecustomize.py").c_str(), R_OK) != 0) continue;
    // The ending "/." tells sitecustomize.py that the variable was empty.
    const char* theirs = std::getenv("PYTHONPATH");
    injection.variables["PYTHONPATH"] =
        site.string() + (theirs && *theirs != '\0' ? std::string(":") + theirs : "/.");
    injection.variables["WATTLINE_LIBRARY"] = library;
    return;
  }
  injection.notes.push_back(
      {"torch_hook_unavailable", "torch.distributed is not recorded, because " +
                                     (lib / "wattline/_site").string() +
                                     " cannot be read, or has a colon in its path."});
}

}  // namespace wattline::cli
