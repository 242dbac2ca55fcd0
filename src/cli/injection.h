#pragma once

#include <string>

#include "collector/injection.h"

namespace wattline::cli {

using collector::Injection;
using collector::plan_injection;

// libwattline.so, in the lib folder beside this command's. Throws an Error if it is not there.
std::string library_path();

}  // namespace wattline::cli
