// Times NVTX ranges beside two reads of the time-stamp counter, and prints JSON. It runs bursts of
// 2,000 ranges, one every 10 ms, which is 200,000 a second. Run it under `wattline run`.
#include <nvtx3/nvToolsExt.h>

#include <array>
#include <cstdio>
#include <thread>

#include "bursts.h"

int main() {
  constexpr std::array names{"forward", "backward", "optimizer step", "model.layers.0.self_attn"};
  std::array<nvtxEventAttributes_t, names.size()> registered{};
  for (std::size_t at = 0; at < names.size(); ++at) {
    registered[at].size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    registered[at].messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    registered[at].message.registered = nvtxDomainRegisterStringA(nullptr, names[at]);
  }

  std::vector<double> floor;
  std::vector<double> by_text;
  std::vector<double> by_handle;
  auto next = std::chrono::steady_clock::now();
  const auto wait_for_next_burst = [&] {
    std::this_thread::sleep_until(next += std::chrono::milliseconds(10));
    floor.push_back(time_floor());
  };
  for (int round = 0; round < rounds; ++round) {
    wait_for_next_burst();
    by_text.push_back(time_each([&](int each) {
      nvtxRangePushA(names[each % names.size()]);
      nvtxRangePop();
    }));
    wait_for_next_burst();
    by_handle.push_back(time_each([&](int each) {
      nvtxRangePushEx(&registered[each % names.size()]);
      nvtxRangePop();
    }));
  }
  std::printf(R"({"ranges": %d, "floor_ns": %.2f, "text_ns": %.2f, "registered_ns": %.2f})"
              "\n",
              2 * rounds * burst, median(floor), median(by_text), median(by_handle));
}
