#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <thread>
#include <wattline/wattline.hpp>

using namespace std::chrono_literals;
using Counts = std::map<std::string, std::uint64_t>;

// A test at level basic. The tests share a process, so each uses names of its own.
class Measuring : public testing::Test {
 protected:
  Measuring() { EXPECT_TRUE(wattline::set_level(wattline::Level::basic)); }
  ~Measuring() override {
    EXPECT_EQ(new_losses(), Counts{}) << "losses that the test did not expect";
    wattline::set_level(wattline::Level::off);
  }

  [[nodiscard]] std::string own(const std::string& name) const { return prefix_ + name; }

  // Since the last call.
  Counts new_losses() {
    Counts grown;
    for (const auto& [kind, count] : wattline::losses()) {
      if (count != losses_[kind]) grown[kind] = count - std::exchange(losses_[kind], count);
    }
    return grown;
  }

 private:
  static inline int tests = 0;
  std::string prefix_ = "t" + std::to_string(++tests) + "_";
  Counts losses_ = wattline::losses();
};

inline Counts invalid_calls(std::uint64_t count) { return {{"invalid_calls", count}}; }

inline bool has(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

inline void on_threads(int count, const std::function<void(int)>& body) {
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) threads.emplace_back(body, index);
  for (std::thread& thread : threads) thread.join();
}
