// The settings that `wattline run` and a Recorder share. Each function throws an Error for a user's
// mistake.
#pragma once

#include <memory>
#include <string>

#include "collector/recording_file.h"
#include "model/records.h"

namespace wattline::collector {

// Adds those of WATTLINE_DIMENSION whose names `chosen` lacks.
Dimensions with_environment(const Dimensions& chosen);

// `what` names the setting.
Nanos checked_sensor_interval(Nanos interval, const std::string& what);

// Opens the file that `pattern` stands for, and makes its folder. The file tells if that failed.
std::unique_ptr<RecordingFile> open_recording(const std::string& pattern, const Dimensions& chosen,
                                              int pid);

// A run that begins now.
Source new_source(std::vector<std::string> command, Nanos now);

}  // namespace wattline::collector
