// What a wheel puts on PATH: it becomes the command in the Python package. A script in Python would
// change the signal dispositions and the environment that the recorded program inherits.
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// Where installers put packages, seen from where they put commands.
static const char* const package_folders[] = {
    "../lib/" PYTHON "/site-packages",    // Virtual environments, conda and --user
    "../lib64/" PYTHON "/site-packages",  // Fedora and SUSE
    "../lib/" PYTHON "/dist-packages",    // Debian's /usr/local
    "../lib/python3/dist-packages",       // Debian's /usr
    "..",                                 // --target
};

int main(int count, char** arguments) {
  (void)count;
  char folder[PATH_MAX] = "";
  if (readlink("/proc/self/exe", folder, sizeof folder - 1) < 0) {
    perror("wattline: cannot read /proc/self/exe");
    return 1;
  }
  *strrchr(folder, '/') = '\0';

  for (size_t index = 0; index < sizeof package_folders / sizeof *package_folders; ++index) {
    char command[2 * PATH_MAX];
    snprintf(command, sizeof command, "%s/%s/wattline/bin/wattline", folder,
             package_folders[index]);
    if (access(command, F_OK) != 0) continue;
    execv(command, arguments);
    fprintf(stderr, "wattline: cannot start %s: %m.\n", command);
    return 1;
  }
  fprintf(stderr,
          "wattline: cannot find the Python package that was installed with %s/wattline.\n"
          "  Run bin/wattline in the folder that wattline.get_prefix() names.\n",
          folder);
  return 1;
}
