#include "probe/collectives.h"

#include <unistd.h>

#include <map>
#include <system_error>

#include "probe/process.h"

namespace wattline::probe {
namespace {

constexpr std::size_t most_group_bytes = std::size_t{8} << 20;

// Guarded by the set-up lock, and never destroyed.
struct KnownGroups {
  pid_t pid = 0;
  std::map<Label, std::string> declarations;
  std::size_t count = 0;  // These two include those that were replaced.
  std::size_t bytes = 0;
};

KnownGroups& known_groups() {
  static constinit KnownGroups* all = nullptr;
  if (!all || all->pid != getpid()) {
    delete std::exchange(all, nullptr);
    all = new KnownGroups{getpid()};
  }
  return *all;
}

}  // namespace

bool declare_group(const channel::GroupDeclaration& group) {
  std::string bytes = channel::encode(group);
  Process::get();
  const std::lock_guard lock(setup_mutex());
  KnownGroups& known = known_groups();
  const auto earlier = known.declarations.find(group.label);
  if (earlier != known.declarations.end() && earlier->second == bytes) return true;
  if (group.label == channel::other_label) return false;
  if (known.count == channel::most_groups || known.bytes > most_group_bytes) {
    count_loss(Loss::names_over_limit);
    return false;
  }
  Process* process = Process::current();
  if (process && !process->writer().declare(channel::Declared::group, 0, bytes)) {
    throw std::system_error(ENOSPC, std::generic_category(), "cannot grow wattline's channel");
  }
  ++known.count;
  known.bytes += bytes.size();
  known.declarations[group.label] = std::move(bytes);
  return true;
}

bool declare_known_groups(channel::Writer& writer) {
  return std::ranges::all_of(known_groups().declarations, [&](const auto& each) {
    return writer.declare(channel::Declared::group, 0, each.second);
  });
}

}  // namespace wattline::probe
