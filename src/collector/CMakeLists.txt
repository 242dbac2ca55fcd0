wattline_layer(collector
  SOURCES capped_file.cpp draft.cpp estate.cpp file_copy.cpp folded_totals.cpp
          account_tracks.cpp collective_feed.cpp collector.cpp device_feed.cpp injection.cpp lane.cpp
          live_joules.cpp memory_ledger.cpp output_path.cpp process_feed.cpp process_tracks.cpp
          recording.cpp recording_file.cpp requests.cpp sampling_feed.cpp sensor_feed.cpp sensor_tracks.cpp
          serving_feed.cpp settings.cpp side_lanes.cpp tap.cpp thread_feed.cpp totals_feed.cpp
          event_log.cpp job_board.cpp node.cpp node_watch.cpp option_values.cpp publisher.cpp
          recent_events.cpp
          orders.cpp process_ends.cpp process_watch.cpp recovery.cpp snapshots.cpp triggers.cpp
  USES channel sensors analysis format_perfetto
  PRIVATE health format_state
  TESTS capped_file_test.cpp collector_test.cpp sensor_tracks_test.cpp serving_feed_test.cpp
        live_state_test.cpp triggers_test.cpp
  TEST_USES format_perfetto_reader)
