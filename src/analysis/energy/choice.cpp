#include "analysis/energy/choice.h"

namespace wattline::energy {
namespace {

bool is_processor(const Watch& watch) { return watch.device.kind == TrackKind::cpu_sensors; }

void note_unmetered(const std::deque<Watch>& watches, const DeviceUse& use,
                    std::vector<Note>& notes) {
  std::string list;
  const auto add = [&](const std::string& label, const std::string& why) {
    list += (list.empty() ? "" : ", ") + label + (why.empty() ? "" : " (" + why + ")");
  };
  for (const Watch& watch : watches) {
    // A MIG instance is metered on its GPU.
    if (watch.device.is_used && !watch.has_meter() && !watch.whole) {
      add(watch.device.label(), watch.device.why_no_meter);
    }
  }
  // A failed match in a log has a note of its own.
  if (!use.is_from_log) {
    for (const std::string& label : use.unwatched) add(label, "");
  }
  if (list.empty()) return;
  notes.push_back(
      {"device_unmetered", "The energy leaves out what was used but not metered: " + list + "."});
}

}  // namespace

// A machine's other GPUs may be other people's. Each test is tried only if those before it found
// no meter.
void choose_used(std::deque<Watch>& watches, const DeviceUse& use, std::vector<Note>& notes) {
  const auto choose = [&](auto test) {
    for (Watch& watch : watches) watch.device.is_used = watch.device.is_used || test(watch);
    return std::ranges::any_of(
        watches, [](const Watch& watch) { return watch.device.is_used && watch.has_meter(); });
  };
  const auto has_worked = [&](const Watch& watch) {
    return !watch.work.empty() || (use.engines_name_all && watch.is_named) ||
           (use.is_from_log && !use.has_work);
  };
  const auto was_held = [](const Watch& watch) { return watch.held_by_program.value_or(false); };
  const auto is_candidate = [&](const Watch& watch) {
    return watch.device.kind == TrackKind::gpu_sensors && watch.has_meter() &&
           !(use.is_identified && watch.device.id.starts_with("GPU-"));
  };
  const auto may_have_worked = [&](const Watch& watch) {
    return is_candidate(watch) && !watch.held_by_program && (!use.traces_kernels || use.has_work);
  };
  if (choose(has_worked) || choose(was_held)) return note_unmetered(watches, use, notes);
  // Nothing stands in for the meter of a device that is known to have been used.
  const auto is_used = [](const Watch& watch) { return watch.device.is_used; };
  if (use.is_from_log || std::ranges::any_of(watches, is_used)) return;
  if (!choose(may_have_worked)) {
    if (!use.has_work && choose(is_processor)) return;
    if (!choose(is_candidate)) return;
  }
  notes.push_back({"energy_of_all_gpus",
                   "No GPU with a meter is known to have been used, so the joules are those of "
                   "the machine's GPUs, whoever used them."});
}

}  // namespace wattline::energy
