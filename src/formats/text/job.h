// What the report says of a job's ranks. The sentences are plain text, neither wrapped nor escaped.
#pragma once

#include <string>
#include <vector>

#include "model/job.h"
#include "model/summary.h"

namespace wattline::text {

// "rank 3", "ranks 0-3, 7".
std::string ranks_label(const std::vector<std::int64_t>& ranks);
std::string job_group_label(const JobGroup& group);
std::string_view cause_in_words(StragglerCause cause);

// These need `Summary::job`.

// Who is late, by how much and why.
std::string describe_straggler(const Summary& summary, const Straggler& straggler);
// From when, the cost, the evidence and who passes the delay on, a sentence each.
std::vector<std::string> straggler_details(const Summary& summary, const Straggler& straggler);
// "Job 4711: 63 of 64 ranks on 8 hosts".
std::string job_title(const Summary& summary);
// How many stragglers there are, that there is none, or why it cannot tell.
std::string describe_verdict(const Summary& summary);
// How far the clocks were apart, and what error remains. Empty if the ranks are in one source.
std::string describe_clocks(const Summary& summary);

// These are empty without a job.

// The worst stragglers with their cost, or else the verdict.
std::vector<std::string> job_findings(const Summary& summary);
std::string job_sections(const Summary& summary, std::size_t most_rows);

std::string signed_duration(Nanos time);

}  // namespace wattline::text
