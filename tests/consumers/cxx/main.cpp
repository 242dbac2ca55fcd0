#include <cstdio>
#include <wattline/wattline.hpp>

int main() {
  for (int turn = 0; turn < 3; ++turn) const auto span = wattline::span("turn");
  std::puts(wattline_version());
}
