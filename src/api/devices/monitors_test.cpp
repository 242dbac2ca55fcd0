// The C functions, on a folder with one processor's counter.
#include "api/devices/monitors.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <future>
#include <thread>

#include "api/devices/errands.h"
#include "sensors/driver_gate.h"

namespace wattline::api::devices {
namespace {

class Monitors : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directories(zone);
    std::ofstream(zone + "/name") << "package-0\n";
    set_microjoules(1'000'000);
    ASSERT_EQ(wattline_energy_monitor_create(&options, &monitor), WATTLINE_OK);
  }
  void TearDown() override {
    wattline_energy_monitor_destroy(monitor);
    std::filesystem::remove_all(root);
  }
  void set_microjoules(long count) const {
    std::ofstream(zone + "/next") << count << "\n";
    std::filesystem::rename(zone + "/next", zone + "/energy_uj");
  }
  wattline_window_energy ended(const char* name,
                               const wattline_window_options* how = nullptr) const {
    const wattline_window_energy* energy = nullptr;
    EXPECT_EQ(wattline_window_end(monitor, name, how, &energy), WATTLINE_OK);
    const wattline_window_energy numbers = energy ? *energy : wattline_window_energy{};
    wattline_window_energy_free(energy);
    return numbers;
  }

  std::string root = testing::TempDir() + "wattline-devices-" + std::to_string(getpid());
  std::string zone = root + "/class/powercap/intel-rapl:0";
  const char* cpu = "cpu";
  wattline_energy_monitor_options options{sizeof options, &cpu, 1, root.c_str()};
  wattline_energy_monitor monitor{};
};

template <typename Body>
void on_threads(int count, Body body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int number = 0; number < count; ++number) threads.emplace_back(body, number);
}

TEST_F(Monitors, ManyThreadsWindowsEachSeeAllThatWasUsedInsideThem) {
  on_threads(8, [&](int thread) {
    for (int round = 0; round < 50; ++round) {
      const std::string name = std::to_string(thread * 50 + round);
      EXPECT_EQ(wattline_window_begin(monitor, name.c_str(), nullptr), WATTLINE_OK);
    }
  });
  set_microjoules(8'000'000);
  usleep(4'000);  // Three updates of the meter.
  on_threads(8, [&](int thread) {
    for (int round = 0; round < 50; ++round) {
      EXPECT_EQ(ended(std::to_string(round * 8 + thread).c_str()).cpu_energy_j, 7);
    }
  });
}

TEST_F(Monitors, OneOfManyThreadsBeginsANameAndOneEndsIt) {
  for (int round = 0; round < 20; ++round) {
    std::atomic<int> begun = 0;
    std::atomic<int> done = 0;
    on_threads(4, [&](int) { begun += wattline_window_begin(monitor, "w", nullptr) == 0; });
    on_threads(4, [&](int) { done += wattline_window_end(monitor, "w", nullptr, nullptr) == 0; });
    EXPECT_EQ(begun, 1);
    EXPECT_EQ(done, 1);
  }
}

TEST_F(Monitors, CanBeDestroyedWhileOtherThreadsUseThem) {
  const wattline_device_monitor_options watch{sizeof watch, root.c_str(), 10 * millisecond};
  wattline_device_monitor watcher{};
  ASSERT_EQ(wattline_device_monitor_create(&watch, &watcher), WATTLINE_OK);
  std::atomic<int> rounds = 0;
  on_threads(5, [&](int thread) {
    if (thread == 0) {
      while (rounds < 100) std::this_thread::yield();
      EXPECT_EQ(wattline_energy_monitor_destroy(monitor), WATTLINE_OK);
      EXPECT_EQ(wattline_device_monitor_destroy(watcher), WATTLINE_OK);
      return;
    }
    const wattline_window_options again{.size = sizeof again, .restart = true};
    wattline_status status = WATTLINE_OK;
    for (const wattline_device_list* found = nullptr; status == WATTLINE_OK; ++rounds) {
      status = thread % 2 ? wattline_window_begin(monitor, "w", &again)
                          : wattline_device_monitor_read(watcher, &found);
      wattline_device_list_free(std::exchange(found, nullptr));
    }
    EXPECT_EQ(status, WATTLINE_INVALID_HANDLE);
  });
}

TEST_F(Monitors, ACallbackMayThrowCallBackOrDestroyTheMonitor) {
  static wattline_window_options how;
  how = {.size = sizeof how, .synchronize = [](void*) -> bool { throw 1; }, .context = &monitor};
  ASSERT_EQ(wattline_window_begin(monitor, "thrown", &how), WATTLINE_OK);
  EXPECT_TRUE(ended("thrown").synchronization_failed);

  how.synchronize = [](void* own) {
    return wattline_window_begin(*static_cast<wattline_energy_monitor*>(own), "inner", &how) == 0;
  };
  ASSERT_EQ(wattline_window_begin(monitor, "outer", &how), WATTLINE_OK);
  EXPECT_TRUE(ended("inner").synchronization_failed);
  how.synchronize = [](void* own) {
    return wattline_energy_monitor_destroy(*static_cast<wattline_energy_monitor*>(own)) == 0;
  };
  EXPECT_FALSE(ended("outer", &how).synchronization_failed);
}

TEST_F(Monitors, RefuseBadWindows) {
  const wattline_window_energy* energy = nullptr;
  const wattline_window_options unsized{};
  EXPECT_EQ(wattline_window_begin({}, "w", nullptr), WATTLINE_INVALID_HANDLE);
  EXPECT_EQ(wattline_window_begin(monitor, nullptr, nullptr), WATTLINE_INVALID_ARGUMENT);
  EXPECT_EQ(wattline_window_begin(monitor, "w", &unsized), WATTLINE_INVALID_ARGUMENT);
  EXPECT_EQ(wattline_window_begin(monitor, std::string(1'025, 'w').c_str(), nullptr),
            WATTLINE_INVALID_ARGUMENT);
  EXPECT_EQ(wattline_window_end(monitor, "w", nullptr, &energy), WATTLINE_CONFLICT);
  EXPECT_EQ(energy, nullptr);
  for (int open = 0; open < 4'096; ++open) {
    ASSERT_EQ(wattline_window_begin(monitor, std::to_string(open).c_str(), nullptr), WATTLINE_OK);
  }
  EXPECT_EQ(wattline_window_begin(monitor, "0", nullptr), WATTLINE_CONFLICT);
  EXPECT_EQ(wattline_window_begin(monitor, "w", nullptr), WATTLINE_OVER_LIMIT);
  EXPECT_EQ(wattline_window_end(monitor, "0", nullptr, nullptr), WATTLINE_OK);
  EXPECT_EQ(wattline_window_begin(monitor, "w", nullptr), WATTLINE_OK);
}

TEST_F(Monitors, RefuseBadOptions) {
  const char* nothing = nullptr;
  for (const wattline_energy_monitor_options bad :
       {wattline_energy_monitor_options{0},
        {sizeof options, nullptr, 1},
        {sizeof options, &nothing, 1},
        {sizeof options, &cpu, SIZE_MAX},
        {sizeof options, &cpu, 1, "/dev/null"},
        {sizeof options, &cpu, 1, root.c_str(), -1},
        {sizeof options, &cpu, 1, root.c_str(), INT64_MAX}}) {
    wattline_energy_monitor made{1};
    EXPECT_EQ(wattline_energy_monitor_create(&bad, &made), WATTLINE_INVALID_ARGUMENT);
    EXPECT_EQ(made.id, 0U);
  }
  EXPECT_EQ(wattline_energy_monitor_create(&options, nullptr), WATTLINE_INVALID_ARGUMENT);
  EXPECT_EQ(wattline_device_monitor_create(nullptr, nullptr), WATTLINE_INVALID_ARGUMENT);
  EXPECT_EQ(wattline_device_monitor_read({}, nullptr), WATTLINE_INVALID_ARGUMENT);
  EXPECT_EQ(wattline_device_monitor_destroy({}), WATTLINE_INVALID_HANDLE);
}

TEST_F(Monitors, AreRefusedWhileManyThreadsAreStuckInADriver) {
  std::vector<std::unique_ptr<sensors::DriverGate>> stuck(256);
  for (auto& poll : stuck) poll = std::make_unique<sensors::DriverGate>(true);
  wattline_energy_monitor made{};
  EXPECT_EQ(wattline_energy_monitor_create(&options, &made), WATTLINE_TIMED_OUT);
}

TEST(Readings, RefuseBadInputFromC) {
  wattline_sensor_reading reading{sizeof reading};
  const auto create = [&](wattline_sensor_type type, double value, const double* most = nullptr) {
    return wattline_sensor_reading_create(type, value, nullptr, most, nullptr, nullptr, &reading);
  };
  const double endless = INFINITY;
  EXPECT_EQ(create(-1, 1), WATTLINE_INVALID_ARGUMENT);
  EXPECT_EQ(create(19, 1), WATTLINE_INVALID_ARGUMENT);
  EXPECT_EQ(create(WATTLINE_SENSOR_ENERGY, NAN), WATTLINE_INVALID_ARGUMENT);
  EXPECT_EQ(create(WATTLINE_SENSOR_ENERGY, 1, &endless), WATTLINE_INVALID_ARGUMENT);
  EXPECT_EQ(wattline_sensor_reading_unavailable(0, nullptr, WATTLINE_REASON_NONE, &reading),
            WATTLINE_INVALID_ARGUMENT);
  EXPECT_EQ(wattline_sensor_reading_unavailable(0, nullptr, WATTLINE_REASON_ASLEEP, nullptr),
            WATTLINE_INVALID_ARGUMENT);
  EXPECT_EQ(wattline_sensor_reading_text(nullptr), nullptr);
  EXPECT_FALSE(wattline_sensor_reading_equal(&reading, nullptr));
  EXPECT_EQ(wattline_sensor_type_name(19), nullptr);
  EXPECT_EQ(wattline_health_status_name(6), nullptr);
  EXPECT_STREQ(wattline_health_status_name(WATTLINE_HEALTH_OFFLINE), "offline");
  EXPECT_STREQ(wattline_unavailable_reason_name(WATTLINE_REASON_DEVICE_LOST), "device lost");
}

TEST(Errands, GiveUpOnOneThatHangsAndGoOnOnceItEnds) {
  constexpr Nanos ample = 3'600 * second;
  Errands errands;
  std::atomic<int> runs = 0;
  on_threads(4, [&](int) {
    for (int round = 0; round < 50; ++round) EXPECT_TRUE(errands.run([&] { ++runs; }, ample));
  });
  EXPECT_EQ(runs, 200);

  std::promise<void> release;
  EXPECT_FALSE(errands.run([held = release.get_future().share()] { held.wait(); }, millisecond));
  EXPECT_FALSE(errands.run([&] { ++runs; }, ample));
  release.set_value();
  while (!errands.run([&] { ++runs; }, ample)) std::this_thread::yield();
  EXPECT_EQ(runs, 201);
}

}  // namespace
}  // namespace wattline::api::devices
