#include <stdio.h>
#include <wattline/wattline.h>

int main(void) {
  for (int turn = 0; turn < 3; ++turn) wattline_span_end(wattline_span_begin_text("turn"));
  puts(wattline_version());
  return 0;
}
