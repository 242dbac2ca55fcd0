// The commands. Each returns its exit status, or throws an Error, which exits with 1.
#pragma once

#include <string>
#include <vector>

#include "analysis/analysis.h"
#include "collector/triggers.h"
#include "model/error.h"
#include "model/level.h"

namespace wattline::cli {

// Exits with 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

struct ExportOptions {
  std::string listen;  // Empty if none was given.
  bool dcgm = false;
  std::string listen_setting = "--listen";  // The option or variable that gave the address.
};

struct RunOptions {
  Level level = Level::kernel;
  std::string output;
  Dimensions dimensions;
  char** command = nullptr;  // The end of main's own argv.
  std::string sysfs_root = "/sys";
  Nanos sensor_interval = 100 * millisecond;
  analysis::Options analysis;
  SamplingPlan sampling;
  std::optional<std::uint64_t> max_bytes;
  std::vector<collector::Trigger> triggers;
  ExportOptions exports;
};

struct ServeOptions {
  ExportOptions exports;
  std::string sysfs_root;
  Nanos sensor_interval;
};

struct TopOptions {
  std::string sysfs_root;
  Nanos sensor_interval = 0;
  bool once = false;
};

// With neither, the job around this process, or else the only one.
struct JobChoice {
  std::string job;
  bool all = false;
  Nanos timeout = 10 * second;  // For its collector to take a request.
};

struct SensorsOptions {
  std::string format = "text";
  std::string sysfs_root = "/sys";
};

struct ReportOptions {
  std::vector<std::string> files;
  std::string format = "text";
  std::string table;  // Empty for the one that the other options ask about.
  std::string meter;
  std::string output;
  std::size_t top = 0;
  analysis::Options analysis;
};

int run(const RunOptions& options);
int report(ReportOptions options);
int show_sensors(const SensorsOptions& options);
int serve(const ServeOptions& options);
int top(const TopOptions& options);
int snapshot(const JobChoice& choice, const std::string& output);
int change_level(const JobChoice& choice, Level level);
int recover(const std::string& output);
int doctor(const std::string& sysfs_root);

}  // namespace wattline::cli
