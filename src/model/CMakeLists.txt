wattline_layer(model
  SOURCES buckets.cpp collectives.cpp job.cpp demangle.cpp dimension.cpp energy.cpp engine_metrics.cpp histogram.cpp kept_requests.cpp
          launcher.cpp level.cpp
          measurement.cpp names.cpp process_ending.cpp records.cpp report_notes.cpp serving_checks.cpp serving_metrics.cpp
          serving_summary.cpp summary.cpp
          run_profile.cpp tracks.cpp trends.cpp
  PRIVATE ${IBERTY_LIBRARY} Threads::Threads
  TESTS dimension_test.cpp energy_counter_test.cpp histogram_test.cpp names_test.cpp
        serving_metrics_test.cpp summary_test.cpp)
