wattline_layer(ranks
  SOURCES causes.cpp clocks.cpp cost.cpp cycles.cpp delays.cpp gaps.cpp heat.cpp job.cpp
          lateness.cpp matching.cpp members.cpp pairing.cpp stragglers.cpp survey.cpp
          turns.cpp verdict.cpp
  USES model
  PRIVATE fmt_once
  TESTS job_test.cpp overlap_test.cpp
  TEST_USES analysis)
