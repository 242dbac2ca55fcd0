#include "formats/pytorch/properties.h"

#include <nlohmann/json.hpp>

#include "formats/pytorch/numbers.h"
#include "model/bounds.h"

namespace wattline::pytorch {

bool Properties::read(std::string_view key, const std::string& json) {
  const auto parse = [&] { return nlohmann::json::parse(json); };
  try {
    if (key == "schemaVersion") is_from_kineto = true;
    if (key == "host_name") machine = parse();
    if (key == "baseTimeNanoseconds") {
      const std::optional<Nanos> time = parse_integer(json);
      if (time.value_or(-1) < 0) return false;
      base_time = *time;
    }
    if (key == "distributedInfo") {
      const nlohmann::json info = parse();
      if (!info.contains("rank") || info["rank"].is_null()) return true;
      rank = parse_integer(info["rank"].dump());
      if (info.contains("world_size")) world_size = parse_integer(info["world_size"].dump());
      for (const nlohmann::json& group : info.value("pg_config", nlohmann::json::array())) {
        if (groups.size() == most_process_groups || !group.contains("pg_name")) continue;
        // In a trace that was taken on demand, the list of ranks is text too.
        const auto text_of = [&](const char* member) {
          const nlohmann::json value = group.value(member, nlohmann::json(""));
          return value.is_string() ? value.get<std::string>() : value.dump();
        };
        const std::string name = text_of("pg_name");
        groups.try_emplace(name, name, parse_integer(text_of("pg_size")).value_or(0),
                           text_of("ranks"));
      }
      has_one_group = groups.size() == 1 && info.value("pg_count", nlohmann::json()) == 1;
      return rank.has_value();
    }
    if (key == "deviceProperties") {
      for (const nlohmann::json& device : parse()) {
        if (devices.size() == limits::tracks) break;
        devices[device.at("id")] = {device.value("name", ""),
                                    device.value("totalGlobalMem", std::uint64_t{0})};
      }
    }
    return true;
  } catch (const nlohmann::json::exception&) {
    return false;
  }
}

}  // namespace wattline::pytorch
