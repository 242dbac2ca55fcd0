// Prints as JSON how often a planted cause of slowness is named first, for each kind.
//   slow_causes MARGIN RUNS
#include <cstdio>

#include "support/planted_causes.h"

namespace {

using namespace wattline;

void measure(double margin, int runs) {
  for (std::size_t cause = 0; cause < planted::kinds; ++cause) {
    int named = 0;
    int by_whole_steps = 0;
    double misplaced = 0;
    for (int seed = 0; seed < runs; ++seed) {
      // The unit test has the seeds below these.
      const auto [truth, simple, found] =
          planted::run_trial(static_cast<Cause>(cause), margin, 1'000 + seed);
      named += found.largest_cause() == static_cast<Cause>(cause);
      by_whole_steps += simple[cause] == *std::ranges::max_element(simple);
      for (std::size_t at = 0; at < planted::kinds; ++at) {
        const double missed = std::max(truth[at] - static_cast<double>(found.by_cause_ns[at]), 0.0);
        misplaced += missed / static_cast<double>(found.e2e_ns);
      }
    }
    std::printf(R"(%c"%s": {"named": %d, "by_whole_steps": %d, "misplaced": %.4f})"
                "\n",
                cause == 0 ? '{' : ',', cause_keys[cause].data(), named, by_whole_steps,
                misplaced / runs);
  }
  std::puts("}");
}

}  // namespace

int main(int count, char** arguments) {
  try {
    if (count == 3) measure(std::stod(arguments[1]), std::stoi(arguments[2]));
    return count == 3 ? 0 : 2;
  } catch (const std::exception& error) {
    std::puts(error.what());
    return 1;
  }
}
