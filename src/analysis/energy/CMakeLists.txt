wattline_layer(energy
  SOURCES activity.cpp billing.cpp charges.cpp choice.cpp cost_fit.cpp cost_model.cpp curve.cpp
          explained.cpp grid.cpp holes.cpp idle_floor.cpp live_billing.cpp live_engine.cpp
          log_match.cpp meter.cpp notes.cpp power_model.cpp reconcile.cpp regression.cpp
          sensing.cpp sensing_engines.cpp sensing_preview.cpp step_book.cpp step_log.cpp throttling.cpp timing.cpp
          total.cpp turns.cpp untraced.cpp updates.cpp watch.cpp work_log.cpp
  USES model
  PRIVATE Eigen3::Eigen fmt_once
  TESTS billing_test.cpp live_billing_test.cpp odd_steps_test.cpp unseen_test.cpp
  TEST_USES analysis)
set_source_files_properties(regression.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
