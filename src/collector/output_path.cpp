#include "collector/output_path.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

namespace wattline::collector {
namespace {

// A value from the environment must not lead to another folder.
std::string as_file_name(std::string text) {
  const bool is_only_dots = text.find_first_not_of('.') == std::string::npos;
  std::ranges::replace_if(
      text, [&](unsigned char each) { return is_only_dots || each == '/' || std::iscntrl(each); },
      '_');
  return text.substr(0, 64);
}

}  // namespace

OutputPath output_path(const std::string& pattern, const std::string& machine,
                       const Dimensions& dimensions, int pid) {
  const Dimension* rank = find_dimension(dimensions, "rank");
  const Dimension* job = find_dimension(dimensions, "job");
  const auto expand = [&](std::string_view text) {
    std::string path;
    for (std::size_t at = 0; at < text.size(); ++at) {
      switch (text[at] == '%' && at + 1 < text.size() ? text[++at] : '\0') {
        case '\0': path += text[at]; break;
        case '%': path += '%'; break;
        case 'h': path += as_file_name(machine); break;
        case 'r': path += rank ? as_file_name(to_string(rank->value)) : "all"; break;
        case 'j': path += job ? as_file_name(to_string(job->value)) : "none"; break;
        case 'p': path += std::to_string(pid); break;
        default: path += text.substr(at - 1, 2);
      }
    }
    return path;
  };
  const std::filesystem::path chosen = expand(pattern);
  std::error_code ignored;
  if (chosen.has_filename() && !std::filesystem::is_directory(chosen, ignored)) {
    return {chosen, false};
  }
  return {chosen / expand(rank ? "wattline-%h-rank%r-%p.pftrace" : "wattline-%h-%p.pftrace"), true};
}

}  // namespace wattline::collector
