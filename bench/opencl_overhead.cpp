// Runs under `wattline run`, and prints JSON. Its arguments pick one of:
//   blocks MICROSECONDS SECONDS     blocks of launches, in shuffled rounds of four ways
//   periodic steps|slices SECONDS   twelve kernels with periods of their own, which it times too
//   fixed PERCENT STEPS             the same work in every run, with this much more in kernel k0
#include <CL/cl_icd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "timing.h"
#include "wattline/spans.hpp"

namespace {

constexpr int kernel_count = 12;

void check(cl_int status) {
  if (status != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(status));
}

// A queue, and the functions through which it is used.
struct Way {
  cl_command_queue queue;
  decltype(&clEnqueueNDRangeKernel) enqueue;
  decltype(&clFinish) finish;

  void launch(cl_kernel kernel, cl_event* event = nullptr) const {
    const std::size_t one = 1;
    check(enqueue(queue, kernel, 1, nullptr, &one, &one, 0, nullptr, event));
  }

  double block_ns(cl_kernel kernel, int launches) const {
    return nanoseconds_of([&] {
      for (int each = 0; each < launches; ++each) launch(kernel);
      check(finish(queue));
    });
  }
};

class Device {
 public:
  Device() {
    cl_platform_id platform = nullptr;
    check(clGetPlatformIDs(1, &platform, nullptr));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device_, nullptr));
    context_ = clCreateContext(nullptr, 1, &device_, nullptr, nullptr, nullptr);
    data_ = clCreateBuffer(context_, CL_MEM_READ_WRITE, sizeof(cl_uint), nullptr, nullptr);
    std::string source;
    for (int number = 0; number < kernel_count; ++number) {
      source += "kernel void k" + std::to_string(number) +
                "(global uint* data, int turns) { uint x = *data;"
                " for (int i = 0; i < turns; ++i) x = x * x + i; *data = x; }\n";
    }
    const char* text = source.c_str();
    program_ = clCreateProgramWithSource(context_, 1, &text, nullptr, nullptr);
    check(clBuildProgram(program_, 1, &device_, "", nullptr, nullptr));

    constexpr int turns = 1'000'000;
    const Way way = without_wattline(0);
    cl_kernel trial = kernel_of_turns(0, turns);
    double best = 1e18;
    for (int each = 0; each < 20; ++each) best = std::min(best, way.block_ns(trial, 1));
    turn_ns_ = best / turns;
  }

  [[nodiscard]] Way with_wattline(cl_command_queue_properties flags) const {
    const std::array<cl_queue_properties, 3> list{CL_QUEUE_PROPERTIES, flags, 0};
    return {clCreateCommandQueueWithProperties(context_, device_, list.data(), nullptr),
            clEnqueueNDRangeKernel, clFinish};
  }

  // Every object begins with its driver's table of functions, which lies below all layers.
  [[nodiscard]] Way without_wattline(cl_command_queue_properties flags) const {
    const cl_icd_dispatch& driver = **reinterpret_cast<cl_icd_dispatch**>(context_);
    const std::array<cl_queue_properties, 3> list{CL_QUEUE_PROPERTIES, flags, 0};
    return {driver.clCreateCommandQueueWithProperties(context_, device_, list.data(), nullptr),
            driver.clEnqueueNDRangeKernel, driver.clFinish};
  }

  [[nodiscard]] cl_kernel kernel(int number, double microseconds) const {
    return kernel_of_turns(number, static_cast<int>(1e3 * microseconds / turn_ns_));
  }

  [[nodiscard]] cl_kernel kernel_of_turns(int number, int turns) const {
    cl_kernel kernel = clCreateKernel(program_, ("k" + std::to_string(number)).c_str(), nullptr);
    check(clSetKernelArg(kernel, 0, sizeof(cl_mem), static_cast<const void*>(&data_)));
    check(clSetKernelArg(kernel, 1, sizeof turns, &turns));
    return kernel;
  }

 private:
  cl_device_id device_ = nullptr;
  cl_context context_ = nullptr;
  cl_mem data_ = nullptr;
  cl_program program_ = nullptr;
  double turn_ns_ = 0;
};

// Each round prints the times of a plain queue, a second like it, a profiling one, and ours. Each
// block has a new queue, so that no way keeps a lucky place in memory.
void time_blocks(const Device& device, double microseconds, double seconds) {
  cl_kernel kernel = device.kernel(0, microseconds);
  const int launches = microseconds < 10 ? 500 : 20;
  const auto block_ns = [&](std::size_t at) {
    const Way way = at == 3 ? device.with_wattline(0)
                            : device.without_wattline(at == 2 ? CL_QUEUE_PROFILING_ENABLE : 0);
    const double time = way.block_ns(kernel, launches);
    check(clReleaseCommandQueue(way.queue));
    return time;
  };
  std::array<std::size_t, 4> order{0, 1, 2, 3};
  std::mt19937 random(std::random_device{}());
  std::printf(R"({"launches": %d, "rounds": [)", launches);
  for (double spent_ns = 0; spent_ns < 1e9 * seconds;) {
    std::printf(spent_ns == 0 ? "" : ", ");
    std::ranges::shuffle(order, random);
    std::array<double, order.size()> times{};
    for (const std::size_t at : order) spent_ns += times[at] = block_ns(at);
    std::printf("[%.0f, %.0f, %.0f, %.0f]", times[0], times[1], times[2], times[3]);
  }
  std::puts("]}");
}

double duration_ns(cl_event event) {
  std::array<cl_ulong, 2> times{};
  for (const cl_uint at : {0, 1}) {
    check(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START + at, sizeof(cl_ulong),
                                  &times[at], nullptr));
  }
  clReleaseEvent(event);
  return static_cast<double>(times[1] - times[0]);
}

// Its own events are a full trace of the very run that was sampled.
void run_periodic(const Device& device, bool marks_steps, double seconds) {
  constexpr std::array<int, kernel_count> periods{1, 1, 1, 1, 2, 2, 3, 4, 5, 7, 8, 10};
  const Way way = device.with_wattline(CL_QUEUE_PROFILING_ENABLE);
  std::array<cl_kernel, kernel_count> kernels{};
  for (int at = 0; at < kernel_count; ++at) kernels[at] = device.kernel(at, 10 + 4 * at);
  std::array<double, kernel_count> totals{};
  std::array<int, kernel_count> counts{};
  const auto run_step = [&](int step) {
    std::vector<std::pair<int, cl_event>> events;
    for (int at = 0; at < 4 * kernel_count; ++at) {
      const int number = at % kernel_count;
      if (step % periods[number] != 0) continue;
      way.launch(kernels[number], &events.emplace_back(number, nullptr).second);
    }
    check(way.finish(way.queue));
    for (const auto& [number, event] : events) {
      totals[number] += duration_ns(event);
      ++counts[number];
    }
  };
  double spent_ns = 0;
  for (int step = 0; spent_ns < 1e9 * seconds; ++step) {
    spent_ns += nanoseconds_of([&] {
      if (!marks_steps) return run_step(step);
      const auto marked = wattline::step();
      run_step(step);
    });
  }
  for (int at = 0; at < kernel_count; ++at) {
    std::printf(R"(%s"k%d": {"total_ns": %.0f, "executions": %d})", at == 0 ? "{" : ", ", at,
                totals[at], counts[at]);
  }
  std::puts("}");
}

void run_fixed(const Device& device, double percent, int steps) {
  const Way way = device.with_wattline(0);
  const std::array kernels{device.kernel_of_turns(0, static_cast<int>(4'000 * (100 + percent))),
                           device.kernel_of_turns(1, 300'000), device.kernel_of_turns(2, 200'000),
                           device.kernel_of_turns(3, 100'000)};
  for (int step = 0; step < steps; ++step) {
    const auto marked = wattline::step();
    for (std::size_t at = 0; at < 3 * kernels.size(); ++at)
      way.launch(kernels[at % kernels.size()]);
    check(way.finish(way.queue));
  }
}

}  // namespace

int main(int count, char** arguments) {
  try {
    if (count != 4) throw std::runtime_error("this needs three arguments");
    const std::vector<std::string> words(arguments + 1, arguments + count);
    const Device device;
    if (words[0] == "blocks") time_blocks(device, std::stod(words[1]), std::stod(words[2]));
    if (words[0] == "periodic") run_periodic(device, words[1] == "steps", std::stod(words[2]));
    if (words[0] == "fixed") run_fixed(device, std::stod(words[1]), std::stoi(words[2]));
    return 0;
  } catch (const std::exception& error) {
    std::puts(error.what());
    return 1;
  }
}
