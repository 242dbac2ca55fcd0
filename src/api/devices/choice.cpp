#include "api/devices/choice.h"

#include <algorithm>
#include <charconv>
#include <ranges>

#include "model/error.h"

namespace wattline::api::devices {
namespace {

using Devices = std::vector<DeviceSnapshot>;

std::optional<std::size_t> number_in(std::string_view text) {
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return {};
  return number;
}

bool fails_for(const DeviceSnapshot& device, Unavailable cause) {
  return !device.readings.empty() && device.readings.front().unavailable == cause;
}

// A MIG instance has no meter but its card's.
const DeviceSnapshot& whole_of(const DeviceSnapshot& device, const Devices& found) {
  const auto parent = std::ranges::find(found, device.parent_id, &DeviceSnapshot::id);
  return parent == found.end() ? device : *parent;
}

// As CUDA would number them. It leaves out those that this user may not open, as in a job that was
// given only some.
Devices openable_cards(const Devices& found) {
  Devices cards;
  for (const DeviceSnapshot& device : found) {
    if (device.backend != "nvml" || device.id == "nvml" || !device.parent_id.empty()) continue;
    const bool is_unopened = device.kind != TrackKind::gpu_sensors;
    if (!is_unopened || !fails_for(device, Unavailable::no_permission)) cards.push_back(device);
  }
  const auto index_of = [](const DeviceSnapshot& card) {
    return card.index ? static_cast<std::size_t>(*card.index)
                      : number_in(card.id.substr(card.id.find(':') + 1)).value_or(0);
  };
  std::ranges::sort(cards, {}, index_of);
  return cards;
}

// The entry is a UUID or its unique start. An old form of an instance's is "MIG-GPU-.../1/0".
const DeviceSnapshot* card_with_uuid(std::string_view entry, const Devices& found) {
  if (entry.starts_with("MIG-GPU-")) entry = entry.substr(4, entry.find('/') - 4);
  if (!entry.starts_with("GPU-") && !entry.starts_with("MIG-")) return nullptr;
  const auto fits = [&](const DeviceSnapshot& device) { return device.id.starts_with(entry); };
  if (std::ranges::count_if(found, fits) != 1) return nullptr;
  return &whole_of(*std::ranges::find_if(found, fits), found);
}

struct Visible {
  Devices cards;               // By CUDA's ordinal.
  bool is_set_known = true;    // Otherwise it rests on CUDA counting as NVML does,
  bool is_order_known = true;  // and so does this.
};

Visible as_cuda_says(const std::vector<std::string>& uuids, const Devices& found) {
  Visible visible;
  for (const std::string& uuid : uuids) {
    const auto known = std::ranges::find(found, uuid, &DeviceSnapshot::id);
    if (known != found.end()) {
      visible.cards.push_back(*known);
      continue;
    }
    const auto driver = std::ranges::find(found, "nvml", &DeviceSnapshot::id);
    DeviceSnapshot& unmetered = visible.cards.emplace_back(
        DeviceSnapshot{uuid, "NVIDIA GPU", "nvml", TrackKind::gpu_sensors});
    unmetered.readings = driver != found.end()
                             ? driver->readings
                             : std::vector<Reading>{{.unavailable = Unavailable::no_driver}};
  }
  return visible;
}

// CUDA puts the fastest first by default, which is NVML's order only among GPUs of one model.
Visible as_variables_say(const Visibility& visibility, const Devices& found) {
  const Devices cards = openable_cards(found);
  const auto is_unlike = [&](const DeviceSnapshot& card) { return card.name != cards[0].name; };
  const bool counts_alike = visibility.is_in_bus_order || std::ranges::none_of(cards, is_unlike);
  if (!visibility.variable) return {cards, true, counts_alike};

  Visible visible;
  for (const auto part : std::views::split(*visibility.variable, ',')) {
    std::string entry(part.begin(), part.end());
    std::erase(entry, ' ');
    const std::optional<std::size_t> index = number_in(entry);
    const DeviceSnapshot* card =
        index && *index < cards.size() ? &cards[*index] : card_with_uuid(entry, found);
    if (!card) break;  // As CUDA does.
    visible.cards.push_back(*card);
    if (index) visible.is_set_known = visible.is_order_known = counts_alike;
  }
  return visible;
}

class Chooser {
 public:
  Chooser(const Devices& found, const Visibility& visibility)
      : found_(found),
        visibility_(visibility),
        visible_(visibility.cards ? as_cuda_says(*visibility.cards, found)
                                  : as_variables_say(visibility, found)) {}

  void add_named(const std::string& name) {
    if (name == "gpu") return add_every_gpu();
    if (name == "cpu") {
      return add_if([](const auto& it) { return it.kind == TrackKind::cpu_sensors; });
    }
    if (name == "dram") return add_if([](const auto& it) { return it.name == "dram"; });
    if (const auto ordinal = name.starts_with("cuda:") ? number_in(name.substr(5)) : std::nullopt) {
      is_guessed_ |= !visible_.is_order_known;
      if (*ordinal < visible_.cards.size()) return add(visible_.cards[*ordinal]);
      if (add_failed_driver()) return;
    }
    const auto known = std::ranges::find(found_, name, &DeviceSnapshot::id);
    if (known == found_.end()) throw Error(refusal_of(name));
    add(whole_of(*known, found_));
  }

  Choice finish() {
    if (is_guessed_) {
      choice_.notes.emplace_back(
          "This machine's GPUs differ and CUDA has not started, so they were numbered as "
          "nvidia-smi does, which CUDA may not. Make the monitor after CUDA starts, or set "
          "CUDA_DEVICE_ORDER=PCI_BUS_ID.");
    }
    if (choice_.devices.empty()) {
      choice_.notes.emplace_back("No meter was found. `wattline doctor` says which can be read.");
    }
    return std::move(choice_);
  }

 private:
  void add(const DeviceSnapshot& device) {
    if (std::ranges::count(choice_.devices, device.id, &DeviceSnapshot::id) > 0) return;
    DeviceSnapshot& added = choice_.devices.emplace_back(device);
    if (added.backend == "nvml") added.kind = TrackKind::gpu_sensors;
    if (std::ranges::count(found_, device.id, &DeviceSnapshot::parent_id) > 0) {
      choice_.notes.push_back(device.id + " is split by MIG. Its joules are the whole card's.");
    }
  }

  template <typename Fits>
  void add_if(Fits fits) {
    for (const DeviceSnapshot& device : found_) {
      if (fits(device)) add(device);
    }
  }

  // It stands for the GPUs that it hides.
  bool add_failed_driver() {
    const auto driver = std::ranges::find(found_, "nvml", &DeviceSnapshot::id);
    if (driver == found_.end() || visibility_.cards || visibility_.variable == "") return false;
    add(*driver);
    return true;
  }

  void add_every_gpu() {
    choice_.has_every_gpu = true;
    is_guessed_ |= !visible_.is_set_known;
    for (const DeviceSnapshot& card : visible_.cards) add(card);
    add_failed_driver();
    add_if([](const auto& it) { return it.backend == "hwmon"; });
  }

  [[nodiscard]] std::string refusal_of(const std::string& name) const {
    std::string known = "gpu, cpu, dram";
    if (!visible_.cards.empty()) known += ", cuda:0";
    if (visible_.cards.size() > 1) known += " to cuda:" + std::to_string(visible_.cards.size() - 1);
    for (const DeviceSnapshot& device : found_) known += ", " + device.id;
    return "devices names '" + name.substr(0, 100) + "', which is none of " + known;
  }

  const Devices& found_;
  const Visibility& visibility_;
  Visible visible_;
  Choice choice_;
  bool is_guessed_ = false;
};

}  // namespace

Choice choose(const std::vector<std::string>& names, const Devices& found,
              const Visibility& visibility) {
  Chooser chooser(found, visibility);
  for (const std::string& name : names) chooser.add_named(name);
  return chooser.finish();
}

}  // namespace wattline::api::devices
