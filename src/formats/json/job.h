#pragma once

#include "formats/json/kernels.h"
#include "formats/json/values.h"
#include "model/summary.h"

namespace wattline::json {

// In a flat row, a list of ranks or of sentences is one text, with spaces between them.
Json straggler_rows(const Summary& summary, Nesting nesting);
Json group_rows(const Summary& summary, Nesting nesting);
Json rank_rows(const Summary& summary);
Json clock_rows(const Summary& summary);
Json job_of(const Summary& summary);

}  // namespace wattline::json
