wattline_layer(ledger
  SOURCES bill.cpp causes.cpp ledger.cpp requests.cpp step_times.cpp throttle_log.cpp timeline.cpp
  USES model energy
  TESTS bill_test.cpp causes_test.cpp ledger_test.cpp overlap_test.cpp
  TEST_USES analysis)

if(WATTLINE_TESTS AND WATTLINE_SANITIZE)
  # Its 700 simulations measure accuracy, which a sanitizer only slows.
  set_property(TEST ledger APPEND PROPERTY ENVIRONMENT GTEST_FILTER=-PlantedCause.*)
endif()
