"""The library keeps its binary interface, and the check of that fails when it should."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.wattline import BUILD, ROOT

LIBRARY = BUILD / "lib/libwattline.so"

# With IS_LIBRARY defined, this is the library's source too.
HEADER = """
#include <stdint.h>
#define API __attribute__((visibility("default")))
#ifndef IS_LIBRARY
#define BODY(...)
#define EXTERN extern
#else
#define BODY(...) __VA_ARGS__
#define EXTERN
#endif
#define WATTLINE_MOST 32
typedef int32_t wattline_kind;
enum { WATTLINE_FIRST = 0, WATTLINE_SECOND = 1 };
typedef struct wattline_handle { uint32_t id; } wattline_handle;
typedef struct wattline_part { uint32_t size; int32_t held; } wattline_part;
typedef struct wattline_thread { uint64_t epoch; } wattline_thread;
typedef void (*wattline_log)(const char* line);
typedef struct wattline_options {
  uint32_t size;
  int64_t start; int64_t end;
  wattline_part part;
  wattline_log log;
  char name[4];
  /* more */
} wattline_options;
API EXTERN __thread wattline_thread* wattline_this_thread;
API void wattline_open(const wattline_options* options, wattline_handle handle) BODY({});
API int wattline_close(uint32_t count) BODY({ return 0; });
"""


def check(*options):
    command = [sys.executable, ROOT / "scripts/abi.py", *options]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True)


def check_release(folder, header, *options):
    Path("wattline").mkdir(exist_ok=True)
    Path("wattline/wattline.h").write_text(header)
    compiler = ["gcc", "-shared", "-fPIC", "-DIS_LIBRARY", "-xc", "wattline/wattline.h"]
    subprocess.run([*compiler, "-o", "library.so"], check=True)
    return check("--include=.", "--library=library.so", f"--baseline={folder}/abi.txt", *options)


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert check_release(folder, HEADER, "--update").returncode == 0
    return folder


def test_the_library_keeps_what_it_promised():
    done = check(f"--library={LIBRARY}")
    assert done.returncode == 0, done.stdout


def test_the_library_needs_only_glibc_2_35():
    dump = subprocess.run(["objdump", "-p", LIBRARY], capture_output=True, text=True).stdout
    needed = {name for name in re.findall(r"NEEDED +(\S+)", dump) if "ld-linux" not in name}
    assert needed <= {"libc.so.6", "libm.so.6"}
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", dump))) <= 35
    assert re.findall(r"SONAME +(\S+)", dump) == ["libwattline.so"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("API int wattline_close", "//", "exported wattline_close is gone"),
        ("BODY({ return 0; })", "", "wattline_close is declared but not exported"),
        ("uint32_t count", "uint64_t count", "declared wattline_close was"),
        ("API int", "API long", "declared wattline_close was"),
        ("const char* line", "int level, const char* line", "wattline_options.log was"),
        ("int64_t start; int64_t end;", "int64_t end; int64_t start;", "options.start was"),
        ("int64_t end", "double end", "wattline_options.end was"),
        ("name[4]", "name[8]", "wattline_options.name was"),
        ("/* more */", "int32_t late;", "wattline_options.late starts within"),
        ("uint32_t id;", "uint32_t id; uint32_t late;", "struct wattline_handle was"),
        ("int32_t held;", "int32_t held; int32_t late;", "struct wattline_part was"),
        ("SECOND = 1", "SECOND = 2", "WATTLINE_SECOND was `1` and is `2`"),
        ("MOST 32", "MOST 64", "WATTLINE_MOST was `32` and is `64`"),
        ("int32_t wattline_kind", "int8_t wattline_kind", "typedef wattline_kind was"),
        ("__thread ", "", "wattline_this_thread was `tls`"),
        ("#define WATTLINE_MOST", "BODY(int leaked;)\n#define WATTLINE_MOST", "leaked is exported"),
    ],
)
def test_an_incompatible_change_is_refused(released, old, new, complaint):
    promised = (released / "abi.txt").read_text()
    done = check_release(released, HEADER.replace(old, new), "--update")
    assert done.returncode == 1
    assert complaint in done.stdout
    assert (released / "abi.txt").read_text() == promised


def test_additions_and_new_spellings_pass(released):
    header = (
        HEADER.replace("/* more */", "int64_t late;")
        .replace("uint64_t epoch;", "uint64_t epoch; void* late;")
        .replace("SECOND = 1", "SECOND = 1, WATTLINE_THIRD = 2")
        .replace("uint32_t count", "unsigned how_many")
    )
    done = check_release(released, header + "API void wattline_new(void) BODY({});\n")
    assert done.returncode == 0, done.stdout
