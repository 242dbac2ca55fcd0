#include "cli/summarize.h"

#include <malloc.h>

#include <algorithm>

#include "analysis/conclude.h"
#include "cli/cores.h"

namespace wattline::cli {
namespace {

using analysis::CountedMeters;

// One file, analysed on the assumption that the files before it count these meters.
struct FilePart {
  std::size_t file;
  CountedMeters assumed{};
  FileOutcome outcome{};
  Summary summary{};
};

// The files that are analysed before any of them joins the whole. A pipe cannot be read again, so
// it comes first, where nothing needs to be assumed.
std::vector<FilePart> next_wave(const Inputs& inputs, std::size_t first) {
  const std::size_t most = std::min<std::size_t>(16 * usable_cores(), 128);
  std::vector<FilePart> wave{{first}};
  for (std::size_t file = first + 1; file < inputs.files().size() && wave.size() < most; ++file) {
    if (inputs.files()[file].is_pipe) break;
    wave.push_back({file});
  }
  return wave;
}

// Each file needs the large buffers that the one before has freed, and taking them from the system
// again is a fifth of the time. But keeping them doubles each thread's memory, so only a few may.
void tune_allocator(std::size_t at_once) {
  const bool keeps_buffers = at_once <= 4;
  mallopt(M_MMAP_THRESHOLD, keeps_buffers ? 32 << 20 : 256 << 10);
  if (keeps_buffers) mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

class Summarizer {
 public:
  Summarizer(const Inputs& inputs, const analysis::Options& options, Reading& reading)
      : inputs_(inputs), options_(options), reading_(reading) {}

  void run(const TakeFile& take) && {
    if (inputs_.files().size() > 1) tune_allocator(files_at_once(inputs_.files().size()));
    for (std::size_t first = 0; first < inputs_.files().size();) {
      std::vector<FilePart> wave = next_wave(inputs_, first);
      first += wave.size();
      settle(wave);
      for (FilePart& part : wave) take(part.outcome, std::move(part.summary));
    }
    malloc_trim(0);  // What follows runs on one thread, and could not use the others' memory.
  }

 private:
  // Each round leaves at least one more part right. Two are the rule where files share meters.
  void settle(std::vector<FilePart>& wave) {
    const std::size_t counted_before = counted_.size();
    std::vector<FilePart*> stale;
    for (FilePart& part : wave) {
      part.assumed = counted_;
      stale.push_back(&part);
    }
    while (!stale.empty()) {
      const std::size_t at_once = files_at_once(stale.size());
      on_all_cores(stale.size(), [&](std::size_t at) { analyse(*stale[at], at_once); });
      stale.clear();
      counted_.resize(counted_before);
      for (FilePart& part : wave) {
        if (!reading_.claim(part.outcome) || shared(part, part.assumed) != shared(part, counted_)) {
          part.assumed = counted_;
          stale.push_back(&part);
        }
        std::ranges::move(analysis::meters_counted_in(part.summary), std::back_inserter(counted_));
      }
    }
  }

  void analyse(FilePart& part, std::size_t at_once) {
    analysis::Options own = options_;
    own.counted_meters = part.assumed;
    analysis::Analysis analysis(std::move(own));
    analysis.set_path(inputs_.files()[part.file].path);
    part.outcome = reading_.read(part.file, analysis, at_once);
    part.summary = std::move(analysis).take_summary();
  }

  [[nodiscard]] CountedMeters shared(const FilePart& part, const CountedMeters& earlier) const {
    return analysis::meters_shared_with(part.summary, earlier, options_.meter != nullptr);
  }

  const Inputs& inputs_;
  const analysis::Options& options_;
  Reading& reading_;
  CountedMeters counted_;
};

}  // namespace

void analyse_files(const Inputs& inputs, const analysis::Options& options, Reading& reading,
                   const TakeFile& take) {
  Summarizer(inputs, options, reading).run(take);
}

Summary summarize(const Inputs& inputs, const analysis::Options& options, bool is_quiet) {
  Reading reading(inputs, is_quiet);
  if (is_quiet) reading.need_fingerprints();  // The pass that follows knows the sources by them.
  Summary whole = analysis::Analysis(options).take_summary();
  analyse_files(inputs, options, reading, [&](const FileOutcome& outcome, Summary part) {
    reading.accept(outcome);
    analysis::append(whole, std::move(part));
  });
  whole.notes = reading.finish();
  analysis::conclude(whole);
  return whole;
}

}  // namespace wattline::cli
