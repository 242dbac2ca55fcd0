// The one list of a summary's tables. `visit` gets a pointer to each member in turn.
#pragma once

#include "model/summary.h"

namespace wattline {

// Those whose rows have a name: all but the bill.
void for_each_named_table(auto visit) {
  visit(&Summary::kernels);
  visit(&Summary::recorded_kernels);
  visit(&Summary::metrics);
  visit(&Summary::spans);
  visit(&Summary::transfers);
  visit(&Summary::calls);
  visit(&Summary::failures);
  visit(&Summary::marks);
}

void for_each_table(auto visit) {
  for_each_named_table(visit);
  visit(&Summary::bill);
}

}  // namespace wattline
