#include "api/serving/identity.h"

#include "channel/engine_writer.h"
#include "model/bounds.h"
#include "probe/names.h"
#include "probe/setup_lock.h"

namespace wattline::api::serving {
namespace {

constexpr std::size_t most_devices = 64;
constexpr std::size_t most_uuid_bytes = 64;

// By handle. Additions need the set-up lock.
constinit std::array<std::atomic<const EngineIdentity*>, channel::most_engines + 1> identities{};

std::vector<std::string> read_devices(const char* const* given, std::size_t count) {
  if (count > most_devices) {
    throw Error("an engine may have at most " + std::to_string(most_devices) + " devices");
  }
  std::vector<std::string> devices;
  for (std::size_t at = 0; at < count; ++at) {
    const std::string_view uuid = required_text((&required(given, "devices"))[at], "a device");
    if (uuid.empty() || uuid.size() > most_uuid_bytes || uuid.find(',') != uuid.npos) {
      throw Error("'" + std::string(uuid.substr(0, most_uuid_bytes)) +
                  "' is not the UUID of a GPU. `nvidia-smi -L` lists those");
    }
    const auto place = std::ranges::lower_bound(devices, uuid);
    if (place == devices.end() || *place != uuid) devices.emplace(place, uuid);
  }
  return devices;
}

}  // namespace

const EngineIdentity& identity_for(const wattline_engine_options* options) {
  const auto given = read_sized(options, "options");
  EngineIdentity wanted{
      std::string(cut_text(required_text(given.model, "model"), limits::dimension_bytes)),
      read_dimensions(given.dimensions, given.dimension_count),
      read_devices(given.devices, given.device_count)};
  if (wanted.model.empty()) throw Error("model must not be empty");
  wanted.with_model =
      checked_dimensions(with_defaults(wanted.dimensions, {{"model", wanted.model}}));

  const std::lock_guard lock(probe::setup_mutex());
  for (wanted.id = 1; wanted.id < identities.size(); ++wanted.id) {
    const EngineIdentity* known = identities[wanted.id];
    if (!known) {
      auto& place = identities[wanted.id];
      return *(place = new EngineIdentity(std::move(wanted)));
    }
    if (known->model == wanted.model && known->dimensions == wanted.dimensions &&
        known->devices == wanted.devices) {
      return *known;
    }
  }
  throw Refusal(WATTLINE_OVER_LIMIT, "a process may have at most " +
                                         std::to_string(channel::most_engines) +
                                         " engines. Give what varies to the requests instead");
}

const EngineIdentity* find_identity(wattline_engine engine) noexcept {
  return engine.id < identities.size() ? identities[engine.id].load() : nullptr;
}

const EngineIdentity& known_identity(wattline_engine engine) {
  if (const EngineIdentity* known = find_identity(engine)) return *known;
  throw Refusal(WATTLINE_INVALID_HANDLE, "the handle of the engine is null or unknown");
}

}  // namespace wattline::api::serving
