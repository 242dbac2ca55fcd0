// A report in steps that may run on different machines. All but the first take parts from stdin.
#include <unistd.h>

#include <array>

#include "analysis/conclude.h"
#include "cli/frames.h"
#include "cli/meter_input.h"
#include "cli/parts.h"
#include "cli/report.h"
#include "cli/summarize.h"

namespace wattline::cli {
namespace {

void send_part(const part::Part& part) {
  send_frame("part", std::array<std::string_view, 1>{part::encode(part)});
}

std::optional<part::Part> receive_part() {
  const std::optional<std::string> bytes = receive_bytes();
  try {
    return bytes ? std::optional(part::decode(*bytes)) : std::nullopt;
  } catch (const Error& error) {
    throw Error(std::string("cannot use another task's result: ") + error.what());
  }
}

part::Part receive_joined() {
  part::Part all;
  while (std::optional<part::Part> next = receive_part()) join(all, std::move(*next));
  return all;
}

// A part for each file, and a last one for the rest.
void list_step(const ReportOptions& options) {
  const Inputs inputs(options.files);
  for (const Inputs::File& file : inputs.files()) {
    part::File listed{file.path, file.bytes, file.was_named, file.problem};
    if (file.problem.empty() && access(file.path.c_str(), R_OK) != 0) {
      listed.problem = describe_errno();
    }
    send_part({.files = {listed}});
  }
  send_part({.other_files = inputs.other_files()});
}

// A head and a part for each listed file.
void read_step(const ReportOptions& options) {
  const std::vector<part::File> listed = receive_joined().files;
  std::vector<Inputs::File> files;
  for (const part::File& file : listed) {
    if (file.problem.empty() && access(file.path.c_str(), R_OK) != 0) {
      const std::string cause = describe_errno();
      throw Error("a worker cannot read " + file.path + ": " + cause +
                  ". The workers must see the client's files at the same paths");
    }
    files.push_back({file.path, file.bytes, file.was_named, file.problem});
  }
  const Inputs inputs(std::move(files), {});
  Reading reading(inputs, true);
  analyse_files(inputs, settings_for(options), reading,
                [&](const FileOutcome& it, Summary summary) {
                  part::Part read{{listed[it.file]}};
                  part::File& file = read.files.front();
                  file.was_read = it.was_read;
                  file.is_unrelated = it.is_unrelated;
                  file.fingerprints = it.fingerprints;
                  file.messages = it.messages;
                  file.copies = it.copies;
                  file.failure = it.failure;
                  read.summaries.push_back(std::move(summary));
                  send_part(head_of(read));
                  send_part(read);
                });
}

// From the heads of all files, the numbers of each set that must be read together.
void plan_step(const ReportOptions& options) {
  std::vector<part::Part> heads;
  while (std::optional<part::Part> head = receive_part()) heads.push_back(std::move(*head));
  for (const std::vector<std::size_t>& set : dependent_files(heads, !options.meter.empty())) {
    std::string numbers;
    for (const std::size_t file : set) numbers += std::to_string(file) + " ";
    send_frame("set", std::array<std::string_view, 1>{numbers});
  }
}

void finish_step(const ReportOptions& options) {
  const analysis::Options settings = settings_for(options);
  Summary whole = analysis::Analysis(settings).take_summary();
  part::Part all;
  while (std::optional<part::Part> next = receive_part()) {
    for (Summary& summary : std::exchange(next->summaries, {})) {
      analysis::append(whole, std::move(summary));
    }
    join(all, std::move(*next));
  }
  std::vector<Inputs::File> files;
  files.reserve(all.files.size());
  for (const part::File& file : all.files) files.push_back({file.path});  // None is opened.
  const Inputs inputs(std::move(files), std::move(all.other_files));
  Reading reading(inputs, false);
  for (std::size_t at = 0; at < all.files.size(); ++at) {
    const part::File& file = all.files[at];
    reading.accept({.file = at,
                    .was_read = file.was_read,
                    .is_unrelated = file.is_unrelated,
                    .messages = file.messages,
                    .copies = file.copies,
                    .failure = file.failure});
  }
  whole.notes = reading.finish();
  analysis::conclude(whole);
  if (settings.meter) account_for_log(*settings.meter, whole);
  present(std::move(whole), options);
}

}  // namespace

void run_step(std::string_view step, const ReportOptions& options) {
  if (step == "records") return stream_records(options);
  if (step == "list") return list_step(options);
  if (step == "read") return read_step(options);
  if (step == "plan") return plan_step(options);
  if (step == "join") return send_part(receive_joined());
  if (step == "finish") return finish_step(options);
  throw UsageError("--step is for the Python package of this release");
}

}  // namespace wattline::cli
