wattline_layer(ledger
  SOURCES bill.cpp causes.cpp ledger.cpp requests.cpp step_times.cpp throttle_log.cpp timeline.cpp
  USES model energy
  TESTS bill_test.cpp causes_test.cpp ledger_test.cpp
  TEST_USES analysis)
