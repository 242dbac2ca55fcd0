#include "model/run_profile.h"

#include <algorithm>

namespace wattline {

void Course::merge(const Course& other) {
  for (const auto batches : {&Course::by_launch, &Course::by_step}) {
    std::vector<Tally>& ours = this->*batches;
    const std::vector<Tally>& theirs = other.*batches;
    ours.resize(std::max(ours.size(), theirs.size()));
    for (std::size_t at = 0; at < theirs.size(); ++at) ours[at].merge(theirs[at]);
  }
  whole.merge(other.whole);
  if (other.joules) joules = joules.value_or(0) + *other.joules;
  outside_steps.merge(other.outside_steps);
  accumulate(early, other.early);
}

}  // namespace wattline
