// Prints as JSON how often a planted cause of slowness is named first, for each kind.
//   slow_causes MARGIN RUNS
#include <cstdio>

#include "support/planted_causes.h"

namespace {

using namespace wattline;

void measure(double margin, int runs) {
  for (std::size_t cause = 0; cause < planted::kinds; ++cause) {
    // The unit test has the seeds below these.
    const auto [named, by_whole_steps, misplaced] =
        planted::score(static_cast<Cause>(cause), margin, 1'000, runs);
    std::printf(R"(%c"%s": {"named": %d, "by_whole_steps": %d, "misplaced": %.4f})"
                "\n",
                cause == 0 ? '{' : ',', std::string(cause_keys[cause]).c_str(), named,
                by_whole_steps, misplaced);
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
