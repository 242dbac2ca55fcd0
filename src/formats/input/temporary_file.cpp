#include "formats/input/temporary_file.h"

#include <unistd.h>

#include <cstdlib>

namespace wattline {

std::string temporary_folder() {
  const char* folder = std::getenv("TMPDIR");
  return folder && *folder != '\0' ? folder : "/tmp";
}

TemporaryFile make_temporary_file() {
  std::string path = temporary_folder() + "/wattline-XXXXXX";
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) return {nullptr, std::fclose};
  unlink(path.c_str());
  return {fdopen(descriptor, "w"), std::fclose};
}

}  // namespace wattline
