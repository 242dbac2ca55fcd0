// The small text files of sysfs and procfs. Each read opens its file anew, since a device may go
// and come back.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sensors/sensor.h"

namespace wattline::sensors {

// The first 4 KiB, without the white space at the end. Empty if it cannot be read.
std::string read_text(const std::string& path);

// At most that many of a file's first bytes.
std::string read_bytes(const std::string& path, std::size_t most);

// A file that holds one integer. The answer has no time.
Answer read_integer(const std::string& path);

bool exists(const std::string& path);

// The names in a folder that start with `prefix`, with "temp2" before "temp10".
std::vector<std::string> list_folder(const std::string& folder, std::string_view prefix = "");

}  // namespace wattline::sensors
