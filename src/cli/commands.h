// The commands. Each returns its exit status, or throws an Error, which exits with 1.
#pragma once

#include <string>
#include <vector>

#include "analysis/analysis.h"
#include "model/error.h"
#include "model/level.h"

namespace wattline::cli {

// Exits with 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

struct RunOptions {
  Level level = Level::kernel;
  std::string output;
  Dimensions dimensions;
  char** command = nullptr;  // The end of main's own argv.
  std::string sysfs_root = "/sys";
  Nanos sensor_interval = 100 * millisecond;
  analysis::Options analysis;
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
int merge(const std::vector<std::string>& files, const std::string& output);
int show_sensors(const SensorsOptions& options);
int doctor(const std::string& sysfs_root);

}  // namespace wattline::cli
