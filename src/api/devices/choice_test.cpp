#include "api/devices/choice.h"

#include <gtest/gtest.h>

#include "model/error.h"

namespace wattline::api::devices {
namespace {

DeviceSnapshot card(const char* id, std::int64_t index, const char* model = "H100") {
  return {id, model, "nvml", TrackKind::gpu_sensors, index};
}

DeviceSnapshot unopened(const char* id, Unavailable cause) {
  return {.id = id, .backend = "nvml", .readings = {{.unavailable = cause}}};
}

const std::vector<DeviceSnapshot> four_cards{
    card("GPU-aa", 0),
    card("GPU-ab", 1),
    card("GPU-cc", 2),
    card("GPU-dd", 3),
    {"MIG-ee", "1g", "nvml", TrackKind::gpu_sensors, 0, "GPU-dd"}};

std::string ids_of(const Choice& choice) {
  std::string ids;
  for (const DeviceSnapshot& device : choice.devices) ids += (ids.empty() ? "" : " ") + device.id;
  return ids;
}

// The rules are those of the CUDA programming guide's page on environment variables.
TEST(Choice, ReadsVisibleDevicesAsCudaDoes) {
  EXPECT_EQ(ids_of(choose({"gpu"}, four_cards, {})), "GPU-aa GPU-ab GPU-cc GPU-dd");
  for (const auto& [variable, expected] :
       std::initializer_list<std::pair<const char*, const char*>>{{"", ""},
                                                                  {"2,3", "GPU-cc GPU-dd"},
                                                                  {"2, 1", "GPU-cc GPU-ab"},
                                                                  {"0,2,-1,1", "GPU-aa GPU-cc"},
                                                                  {"1,4,0", "GPU-ab"},
                                                                  {"GPU-c,GPU-ab", "GPU-cc GPU-ab"},
                                                                  {"GPU-a", ""},
                                                                  {"MIG-ee", "GPU-dd"},
                                                                  {"MIG-GPU-dd/1/0", "GPU-dd"},
                                                                  {"NoDevFiles", ""}}) {
    EXPECT_EQ(ids_of(choose({"gpu"}, four_cards, {.variable = variable})), expected) << variable;
  }
}

TEST(Choice, BelievesCudaOverTheVariable) {
  const Visibility visibility{{{"GPU-cc", "GPU-zz"}}, "0,1"};
  EXPECT_EQ(ids_of(choose({"gpu"}, four_cards, visibility)), "GPU-cc GPU-zz");
  const Choice unknown = choose({"cuda:1"}, four_cards, visibility);
  EXPECT_EQ(unknown.devices.at(0).readings.at(0).unavailable, Unavailable::no_driver);
}

TEST(Choice, CountsALostGpuButNotOneThatThisUserMayNotOpen) {
  const std::vector<DeviceSnapshot> found{card("GPU-cc", 2),
                                          unopened("nvml:0", Unavailable::no_permission),
                                          unopened("nvml:1", Unavailable::device_lost)};
  EXPECT_EQ(ids_of(choose({"gpu"}, found, {})), "nvml:1 GPU-cc");
}

TEST(Choice, SaysWhenItGuessesTheOrderOfUnlikeGpus) {
  const std::vector<DeviceSnapshot> found{card("GPU-aa", 0, "T4"), card("GPU-bb", 1)};
  const auto notes = [&](const char* name, const Visibility& visibility) {
    return choose({name}, found, visibility).notes.size();
  };
  EXPECT_EQ(notes("gpu", {.variable = "0"}), 1U);
  EXPECT_EQ(notes("cuda:0", {}), 1U);
  EXPECT_EQ(notes("gpu", {}), 0U);
  EXPECT_EQ(notes("cuda:0", {.variable = "GPU-bb"}), 0U);
  EXPECT_EQ(notes("gpu", {.variable = "0", .is_in_bus_order = true}), 0U);
  EXPECT_EQ(notes("gpu", {{{"GPU-bb"}}, "0"}), 0U);
}

TEST(Choice, TakesEachMeterOnceAndRefusesAnUnknownName) {
  EXPECT_EQ(ids_of(choose({"MIG-ee", "cuda:0", "GPU-dd", "GPU-aa"}, four_cards, {.variable = "3"})),
            "GPU-dd GPU-aa");
  for (const char* name : {"cuda:4", "cuda:-1", "cuda:", "0", "", "GPU-a"}) {
    EXPECT_THROW(choose({name}, four_cards, {}), Error) << name;
  }
}

}  // namespace
}  // namespace wattline::api::devices
