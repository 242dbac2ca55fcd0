#pragma once

#include <cstdio>
#include <memory>
#include <string>

namespace wattline {

using TemporaryFile = std::unique_ptr<std::FILE, decltype(&std::fclose)>;

// $TMPDIR, or /tmp.
std::string temporary_folder();

// A file without a name in that folder. Null, with errno set, if there can be none.
TemporaryFile make_temporary_file();

}  // namespace wattline
