#pragma once

#include <string>

#include "collector/injection.h"

namespace wattline::cli {

using collector::Injection;
using collector::plan_injection;

// libwattline.so, in the lib folder beside this command's. Throws an Error if it is not there.
std::string library_path();

// Makes each Python of the command load the hook for torch.distributed that came with `library`.
void add_python_hook(Injection& injection, const std::string& library);

}  // namespace wattline::cli
