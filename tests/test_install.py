"""`cmake --install`, and other projects' builds against what it leaves."""

import re
import shlex
import shutil

import pytest
from support.install import (
    RANK,
    VERSION,
    attempt,
    call,
    check_cmake_consumer,
    configure_consumer,
    spans_under_run,
)
from support.wattline import BUILD, ROOT


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Staged for one place, as a distribution does, and then moved to another."""
    folder = tmp_path_factory.mktemp("install")
    call("cmake", "--install", BUILD, "--prefix", "/opt/w", env={"DESTDIR": str(folder)})
    return (folder / "opt/w").rename(folder / "moved here")


@pytest.mark.parametrize("language", ["c", "cxx"])
def test_a_cmake_project_builds_against_it(prefix, language):
    check_cmake_consumer(language, prefix)


def test_find_package_takes_an_older_version_and_refuses_a_newer(prefix):
    assert configure_consumer("c", prefix, "0.0.1").returncode == 0
    assert f"version: {VERSION}" in configure_consumer("c", prefix, "99").stderr


def test_a_program_builds_by_pkg_config(prefix):
    folder = next(prefix.rglob("pkgconfig"))
    env = {"PKG_CONFIG_PATH": str(folder)}
    assert call("pkg-config", "--modversion", "wattline", env=env) == VERSION
    flags = shlex.split(call("pkg-config", "--cflags", "--libs", "wattline", env=env))
    call("cc", ROOT / "tests/consumers/c/main.c", *flags, f"-Wl,-rpath,{folder.parent}")
    assert spans_under_run(prefix / "bin/wattline", "./a.out") == {"turn": 3}


def test_its_command_hooks_a_python_that_has_no_wattline(prefix):
    assert spans_under_run(prefix / "bin/wattline", *RANK) == {"DataLoader.__next__": 1}


def test_nothing_installed_names_the_checkout_or_the_prefix(prefix):
    for path in filter(lambda path: path.is_file(), prefix.rglob("*")):
        assert not path.is_symlink()
        assert bytes(ROOT / "build") not in path.read_bytes(), path
        assert b"/opt/w" not in path.read_bytes(), path


def test_a_command_without_its_library_says_so(prefix):
    command = shutil.copy(prefix / "bin/wattline", "alone")
    done = attempt(f"./{command}", "run", "--", "true")
    assert re.search(r"cannot read \S+/libwattline.so", done.stderr)


def test_a_build_names_the_packages_that_it_lacks():
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("fmt", "simdjson")]
    done = attempt("cmake", "-GNinja", "-S", ROOT, "-B", "bare", *hidden)
    assert done.returncode != 0
    assert "apt-get install libfmt-dev libsimdjson-dev\n" in done.stderr
