"""The public headers under a user's compiler and flags."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.wattline import BUILD, ROOT, report

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
EVERY_CALL = ROOT / "tests/api/every_call.cpp"
LIBRARY = BUILD / "lib/libwattline.so"


def output_of(*command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def compiled(compiler, *arguments):
    return output_of(compiler, *STRICT, "-I", ROOT / "include", *arguments)


@pytest.mark.parametrize(("compiler", "standard"), [("g++", "c++17"), ("clang++-19", "c++20")])
def test_cpp_needs_no_exceptions_or_rtti_and_gives_no_warning(compiler, standard):
    flags = [f"-std={standard}", "-fno-exceptions", "-fno-rtti", "-fsyntax-only"]
    assert compiled(compiler, *flags, EVERY_CALL) == ""


@pytest.mark.parametrize(("compiler", "standard"), [("g++", "c++20"), ("clang++-19", "c++17")])
def test_compiled_out_cpp_leaves_no_code(compiler, standard):
    flags = [f"-std={standard}", "-DWATTLINE_DISABLE", "-O2", "-ffunction-sections"]
    compiled(compiler, *flags, "-c", EVERY_CALL, "-o", "calls.o")
    symbols = [line.split() for line in output_of("nm", "-P", "calls.o").splitlines()]
    sizes = {name: rest[-1] for name, *rest in symbols if name != "_GLOBAL_OFFSET_TABLE_"}
    assert sizes == {"work": "U", "bare": sizes["bare"], "instrumented": sizes["bare"]}


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_c99_gives_no_warning_and_compiled_out_needs_no_library(compiler):
    example = ROOT / "examples/library.c"
    compiled(compiler, "-std=c99", "-fsyntax-only", example, ROOT / "examples/serving.c")
    compiled(compiler, "-std=c99", "-DWATTLINE_DISABLE", example, "-o", "example")
    assert output_of("./example").startswith("checksum")
    assert not Path("library.pftrace").exists()


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_the_span_macro_takes_only_a_name_that_cannot_change(compiler):
    output_of(compiler, "--version")
    Path("names.cpp").write_text("""#include <wattline/spans.hpp>
        struct Layer { char name[16]; };
        void chosen(bool is_first) { WATTLINE_SPAN(is_first ? "train" : "trace"); }
        void member(const Layer& layer) { WATTLINE_SPAN(layer.name); }
        void buffer() { static char name[] = "name"; WATTLINE_SPAN(name); }
        void pointer(const char* name) { WATTLINE_SPAN(name); }
        void constant() { static constexpr char name[] = "name"; WATTLINE_SPAN(name); }
        template <int> void generic() { WATTLINE_SPAN(__func__); }
        template <int> void pretty() { WATTLINE_SPAN(__PRETTY_FUNCTION__); }
        void lambda() { [](auto) { WATTLINE_SPAN(__func__); }(generic<0>), pretty<0>(); }""")
    command = [compiler, "-std=c++17", "-fsyntax-only", "-I", ROOT / "include", "names.cpp"]
    errors = subprocess.run(command, capture_output=True, text=True).stderr
    assert set(re.findall(r"names.cpp:(\d+):\d", errors)) == {"3", "4", "5", "6"}, errors


def test_a_program_may_mix_files_that_are_compiled_out_with_others():
    Path("on.cpp").write_text("""
        #include <wattline/metrics.hpp>
        void add_elsewhere();
        int main() {
          wattline::set_level(wattline::Level::basic);
          wattline::counter("calls").add(1);
          add_elsewhere();
          return wattline::counter("calls").value() == 1 ? 0 : 1;
        }""")
    Path("off.cpp").write_text("""
        #define WATTLINE_DISABLE
        #include <wattline/metrics.hpp>
        void add_elsewhere() { wattline::counter("calls").add(10); }""")
    # Unoptimised, both files hold their own copy of each inline function, and the first would win.
    compiled("g++", "-O0", "off.cpp", "on.cpp", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}")
    assert output_of("./a.out") == ""


def test_the_manuals_server_compiles_and_ends_in_a_bill():
    [source] = re.findall(r"```cpp\n(.*?)```", (ROOT / "docs/serving-api.md").read_text(), re.S)
    Path("server.cpp").write_text(source)
    compiled("g++", "-std=c++17", "server.cpp", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}")
    assert output_of("./a.out") == "2 tokens\n"
    rows = report("serving.pftrace", "--by", "tenant")["bill"]
    billed = {row["dimensions"]["tenant"]: row["prompt_tokens"] for row in rows}
    assert billed == {"acme": 40, "globex": 512}


def test_the_manual_names_every_exported_function():
    exported = re.findall(r"^(wattline_\w+)\S* T", output_of("nm", "-DP", LIBRARY), re.M)
    manual = " ".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert "wattline_span_begin" in exported
    assert set(exported) - set(re.findall(r"\w+", manual)) == set()
