#include "collector/process_ends.h"

#include <filesystem>

namespace wattline::collector {
namespace {

// The probe has a note only for what it could not record, as when another profiler took over.
bool has_left_notes(channel::Reader& reader) {
  bool found = false;
  reader.replay_declarations({[&](channel::Declared kind, std::uint8_t, std::string_view) {
    found = found || kind == channel::Declared::note;
  }});
  return found;
}

// OpenCL's commands are counted while they are in flight. CUPTI does not say what it holds.
bool may_lack_gpu_work(channel::Reader& reader) {
  using channel::ApiState;
  const ApiState cuda = reader.state_of(channel::Api::cuda);
  if (cuda == ApiState::unused && reader.state_of(channel::Api::opencl) == ApiState::unused) {
    return false;
  }
  return cuda == ApiState::tracing || reader.own_level().level != Level::kernel ||
         reader.losses()[Loss::dropped_records] > 0 || has_left_notes(reader);
}

}  // namespace

std::optional<ProcessEnding> with_last_words(ProcessEnding ending, channel::Reader& reader) {
  const channel::Header* header = reader.view().header();
  const int exited_with = header ? header->exited_with.load() : 0;
  if (!ending.exit_status && !ending.signal && exited_with != 0) {
    ending.exit_status = (exited_with - 1) & 255;
  }
  if (ending.exit_status == 0) return std::nullopt;
  ending.pid = reader.identity().pid;
  if (const std::uint64_t records = reader.records_in_flight()) {
    ending.undelivered_records = static_cast<std::int64_t>(records);
  }
  ending.gpu_not_flushed = ending.undelivered_records || may_lack_gpu_work(reader);
  return ending;
}

void add_ending(Outputs& outputs, TrackId process, Nanos time, const ProcessEnding& ending) {
  if (process == no_track) return;
  const NameId name =
      outputs.catalog.names.intern(process_ended, NamePool::host, outputs.status.losses);
  outputs.add(Mark{process, name, no_name, time, ending.properties()});
}

void ProcessEnds::watch(const std::string& path, const channel::Reader& reader, Nanos began_after) {
  watches_.try_emplace(path, reader.identity().pid, path, began_after, command_ != 0);
}

void ProcessEnds::poll(Nanos now) {
  oom_.poll(now);
  for (auto& [path, watch] : watches_) watch.read_state();
}

bool ProcessEnds::is_stopped(const std::string& path) const {
  const auto watch = watches_.find(path);
  return watch != watches_.end() && watch->second.is_stopped();
}

std::optional<ProcessEnding> ProcessEnds::take(const std::string& path, channel::Reader& reader,
                                               Nanos now) {
  const auto watch = watches_.extract(path);
  std::optional<ProcessEnding> ending = watch ? watch.mapped().ending() : ProcessEnding{};
  if (ending) ending = with_last_words(*ending, reader);
  if (!ending) return std::nullopt;
  oom_.explain(*ending, now);
  ending->is_command = command_ != 0 && std::cmp_equal(reader.identity().pid, command_);
  command_has_ending_ = command_has_ending_ || ending->is_command;
  if (ending->signal) last_signal_ = ending->signal;
  return ending;
}

void ProcessEnds::end_command(Outputs& outputs, const Source& source, int status, Nanos now) {
  ProcessEnding ending{.is_command = true};
  ending.take_shell_status(status);
  // A shell passes on the status of the program that it ran.
  if (!ending.signal || command_has_ending_ || ending.signal == last_signal_) return;
  oom_.explain(ending, now);
  const std::string name =
      source.command.empty() ? "" : std::filesystem::path(source.command.front()).filename();
  add_ending(
      outputs,
      outputs.catalog.tracks.add({TrackKind::process, no_track, name, command_, source.machine},
                                 outputs.status.losses),
      now, ending);
}

}  // namespace wattline::collector
