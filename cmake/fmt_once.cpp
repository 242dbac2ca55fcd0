// Debian has no static fmt, and its header-only form adds seconds to each target that formats.
// Every `fmt::format` ends in this function, so it is compiled here for all of them.
#include <fmt/format.h>

std::string (*wattline_vformat)(fmt::string_view, fmt::format_args) = &fmt::vformat;
