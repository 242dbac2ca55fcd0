#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/records.h"

namespace wattline::collector {

inline constexpr std::string_view library_name = "libwattline.so";

// The variables that make drivers load the probe.
struct Injection {
  std::map<std::string, std::string> variables;
  std::vector<Note> notes;  // For each one that another tool had set, and that was left alone.

  void apply() const;
};

// Without a session's folder, a process that inherits them stays unrecorded.
Injection plan_injection(const std::string& library, const std::string& session_folder);

}  // namespace wattline::collector
