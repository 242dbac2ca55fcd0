// The command line, with a file for each kind of command. Only this target includes CLI11, which is
// slow to compile.
#pragma once

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <functional>
#include <map>

#include "cli/commands.h"
#include "cli/rate.h"
#include "collector/option_values.h"
#include "collector/settings.h"

namespace wattline::cli {

// What each command does once the line has been parsed.
using Actions = std::map<const CLI::App*, std::function<int()>>;

// `end` is the end of argv, and `separator` is its first "--" or that end.
void add_run(CLI::App& app, Actions& actions, char** separator, char** end);
void add_file_commands(CLI::App& app, Actions& actions);
void add_diff(CLI::App& app, Actions& actions);
void add_machine_commands(CLI::App& app, Actions& actions);
void add_job_commands(CLI::App& app, Actions& actions);

// Calls a parser whose Error is the user's mistake.
template <typename Parse>
auto parsed(Parse parse, const auto&... arguments) {
  try {
    return parse(arguments...);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

// An option whose value is its variable's unless it is given. CLI11's own `envname` would pass over
// an empty value, which must be refused as a level.
struct Setting {
  std::string text;
  std::string name{};  // Of the one that gave the text, for errors.

  CLI::Option* add_to(CLI::App& app, const std::string& names, const char* variable,
                      const std::string& help) {
    if (const char* set = std::getenv(variable)) text = set;
    name = variable;
    const auto take = [this, option = names.substr(names.find("--"))](const std::string& given) {
      text = given;
      name = option;
    };
    return app.add_option_function<std::string>(names, take, help);
  }

  [[nodiscard]] bool is_given() const { return name.starts_with('-'); }

  // For a parser whose Error does not name the setting.
  template <typename Parse>
  [[nodiscard]] auto parsed_by(Parse parse) const {
    return parsed([&] { return collector::parse_setting(name, parse, text); });
  }
};

class WindowOptions {
 public:
  void add_to(CLI::App& app) {
    app_ = &app;
    app.add_option("--from", from_, "From this time after the start, such as 1.5s")
        ->type_name("TIME");
    app.add_option("--to", to_, "Up to this time")->type_name("TIME");
  }

  void apply_to(std::optional<analysis::Moment>& from, std::optional<analysis::Moment>& to) const {
    if (app_->count("--from") > 0) from = parsed(analysis::parse_moment, from_);
    if (app_->count("--to") > 0) to = parsed(analysis::parse_moment, to_);
    if (from && to && from->absolute == to->absolute && from->value >= to->value) {
      throw UsageError("--from must be earlier than --to");
    }
  }

 private:
  const CLI::App* app_ = nullptr;
  std::string from_;
  std::string to_;
};

// What splits a summary's rows, and the part of each input that they cover.
class RowOptions {
 public:
  void add_to(CLI::App& app) {
    app.add_option("--by", group_by_,
                   "Split rows by a dimension, such as rank, gpu or\nstream; may be repeated")
        ->type_name("DIMENSION")
        ->delimiter(',')
        ->allow_extra_args(false);
    window_.add_to(app);
  }

  void apply_to(analysis::Options& options) const {
    window_.apply_to(options.from, options.to);
    for (const std::string& name : group_by_) {
      if (name.empty() || std::ranges::count(group_by_, name) > 1) {
        throw UsageError("--by needs the names of dimensions, each once");
      }
    }
    options.group_by = group_by_;
  }

 private:
  std::vector<std::string> group_by_;
  WindowOptions window_;
};

class TariffOptions {
 public:
  void add_to(CLI::App& app) {
    app.add_option("--price-per-kwh", price_, "Give the energy's cost, in this price's currency")
        ->type_name("PRICE");
    app.add_option("--co2-per-kwh", grams_, "Give its CO2e, at this many grams per kWh")
        ->type_name("GRAMS");
  }

  [[nodiscard]] Tariff tariff() const {
    return {parse_rate(price_, "--price-per-kwh", "WATTLINE_PRICE_PER_KWH"),
            parse_rate(grams_, "--co2-per-kwh", "WATTLINE_CO2_PER_KWH")};
  }

 private:
  std::string price_;
  std::string grams_;
};

class SensorOptions {
 public:
  void add_root_to(CLI::App& app) {
    root_.add_to(app, "--sysfs-root", "WATTLINE_SYSFS_ROOT", "The folder that stands for /sys")
        ->type_name("DIR");
  }
  void add_to(CLI::App& app) {
    interval_
        .add_to(app, "--sensor-interval", "WATTLINE_SENSOR_INTERVAL",
                "From 10ms to 10s; the default is 100ms")
        ->type_name("TIME");
    add_root_to(app);
  }

  [[nodiscard]] std::string root() const { return root_.text.empty() ? "/sys" : root_.text; }
  [[nodiscard]] Nanos interval() const {
    return parsed(collector::checked_sensor_interval,
                  interval_.parsed_by(analysis::parse_moment).value,
                  interval_.name + " " + interval_.text);
  }

 private:
  Setting root_;
  Setting interval_{"100ms"};
};

class ListenOptions {
 public:
  void add_to(CLI::App& app, const std::string& usual_address, const std::string& help) {
    listen_.text = usual_address;
    listen_.add_to(app, "--listen", "WATTLINE_LISTEN", help)->type_name("HOST:PORT");
    dcgm_flag_ = app.add_flag("--dcgm", dcgm_, "Add dcgm-exporter's names and labels");
  }

  // The variable may be set for a whole machine, so only the option needs an address.
  [[nodiscard]] ExportOptions exports() const {
    if (dcgm_ && listen_.text.empty()) throw UsageError("--dcgm needs --listen");
    const char* variable = dcgm_flag_->count() == 0 ? std::getenv("WATTLINE_DCGM") : nullptr;
    return {listen_.text,
            variable ? parsed(collector::parse_switch, variable, "WATTLINE_DCGM") : dcgm_,
            listen_.name};
  }

 private:
  Setting listen_;
  const CLI::Option* dcgm_flag_ = nullptr;
  bool dcgm_ = false;
};

}  // namespace wattline::cli
