add_subdirectory(diff)
add_subdirectory(editing)
add_subdirectory(energy)
add_subdirectory(hangs)
add_subdirectory(ranks)
add_subdirectory(serving)
add_subdirectory(trends)

wattline_layer(analysis
  SOURCES analysis.cpp busy_time.cpp carried.cpp coverage_log.cpp devices.cpp estimates.cpp
          grouping.cpp helper_threads.cpp host_activity.cpp
          instruments.cpp joules.cpp launch_links.cpp moment.cpp profile_tap.cpp range_history.cpp range_tree.cpp
          last_moments.cpp last_readings.cpp last_words.cpp
          arrival_log.cpp conclude.cpp counted_meters.cpp launch_labels.cpp rank_tap.cpp taps.cpp
  USES model energy hangs ledger ranks trends
  TESTS carried_test.cpp devices_test.cpp energy_test.cpp estimates_test.cpp instruments_test.cpp
        kernels_test.cpp last_moments_test.cpp ranges_test.cpp
        sensors_test.cpp so_far_test.cpp
  TEST_USES format_json)

if(WATTLINE_TESTS AND WATTLINE_SANITIZE)
  # These repeat a simulation to measure accuracy, which a sanitizer only slows.
  set(repeated Energy.IntervalsHoldTheTruth Energy.ClaimsNoPeriod* Energy.FitsAVariedMixOnEvery*
               Estimates.AreWithinFivePercent* Estimates.HaveNoBias*)
  list(JOIN repeated : filter)
  set_property(TEST analysis APPEND PROPERTY ENVIRONMENT GTEST_FILTER=-${filter})
endif()
