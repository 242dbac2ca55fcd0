// The functions of c/base.h, but for those of the boundary itself.
#include "api/boundary.h"
#include "probe/gate.h"
#include "probe/process.h"

using namespace wattline;

const char* wattline_version() { return WATTLINE_VERSION; }

int64_t wattline_now() {
  WATTLINE_FORWARD(wattline_now);
  // Until there is a channel, its clock has not been set.
  return probe::Process::current() || (probe::current_epoch() != 0 && probe::Process::get())
             ? probe::now()
             : channel::read_system_clock(CLOCK_REALTIME);
}

wattline_level wattline_get_level() {
  WATTLINE_FORWARD(wattline_get_level);
  if (probe::current_epoch() != 0) probe::Process::get();
  return static_cast<wattline_level>(probe::gate.level.load());
}

wattline_status wattline_set_level(wattline_level level) {
  WATTLINE_FORWARD(wattline_set_level, level);
  return api::call([&] {
    if (level >= level_names.size()) parse_level(std::to_string(level));
    if (level == WATTLINE_LEVEL_OFF && !probe::Process::get()) return;
    probe::Process::open().change_levels(
        [&](probe::Levels& levels) { levels = {levels.collectors, Level{level}}; });
  });
}

wattline_status wattline_parse_level(const char* name, wattline_level* level) {
  WATTLINE_FORWARD(wattline_parse_level, name, level);
  return api::call([&] {
    api::required(level, "level") =
        static_cast<wattline_level>(parse_level(api::required_text(name, "the level's name")));
  });
}

const char* wattline_level_name(wattline_level level) {
  return level < level_names.size() ? level_names[level].data() : nullptr;
}

wattline_status wattline_check_dimensions(const wattline_dimension* dimensions, size_t count) {
  WATTLINE_FORWARD(wattline_check_dimensions, dimensions, count);
  return api::call([&] { api::read_dimensions(dimensions, count); });
}

const char* wattline_loss_name(size_t index) {
  WATTLINE_FORWARD(wattline_loss_name, index);
  return index < loss_kinds.size() ? loss_kinds[index].key.data() : nullptr;
}

wattline_status wattline_loss_count(const char* name, uint64_t* count) {
  WATTLINE_FORWARD(wattline_loss_count, name, count);
  return api::call([&] {
    const std::string_view key = api::required_text(name, "name");
    const auto* kind = std::ranges::find(loss_kinds, key, &LossKind::key);
    if (kind == loss_kinds.end()) throw Error("'" + std::string(key) + "' is no kind of loss");
    api::catch_up();
    api::required(count, "count") = probe::losses_so_far().counts[kind - loss_kinds.begin()];
  });
}
