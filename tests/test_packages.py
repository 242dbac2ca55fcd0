"""The wheel and the sdist in dist/, and an install from a git URL.

WATTLINE_TEST_PYTHON names the Python whose wheel is tested, if that is not python3.
"""

import os
import re
import signal
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from support.install import RANK, VERSION, attempt, call, check_cmake_consumer, spans_under_run
from support.otlp import Receiver, make_certificate
from support.terminal import terminal
from support.wattline import COMMAND, ROOT

pytestmark = pytest.mark.packages

PYTHON = os.environ.get("WATTLINE_TEST_PYTHON", "python3")
SDIST = ROOT / f"dist/wattline-{VERSION}.tar.gz"
SPANS = """
import wattline
for _ in range(3):
    with wattline.span("turn"):
        pass
"""


@pytest.fixture(scope="module")
def wheel():
    tag = call(PYTHON, "-c", "import sys; print('cp3%d' % sys.version_info.minor)")
    [path] = ROOT.glob(f"dist/wattline-{VERSION}-{tag}-*.whl")
    return path


def new_venv(tmp_path_factory, *install):
    venv = tmp_path_factory.mktemp("install") / "a venv"
    call(PYTHON, "-m", "venv", venv)
    call(venv / "bin/python", "-m", "pip", "install", *install, cwd=venv)
    return venv


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory, wheel):
    return new_venv(tmp_path_factory, "--no-index", wheel)


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    """The repository holds what the sdist does, so one build shows that both are enough."""
    repository = tmp_path_factory.mktemp("repository")
    call("tar", "xf", SDIST, "--strip-components=1", "--exclude=PKG-INFO", cwd=repository)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add all"]):
        call(*git, *arguments)
    return new_venv(tmp_path_factory, f"git+{repository.as_uri()}")


@pytest.fixture(params=["from_wheel", "from_git"])
def venv(request):
    return request.getfixturevalue(request.param)


def ask(venv, expression):
    return call(venv / "bin/python", "-c", f"import wattline; print({expression})")


def test_the_package_and_the_command_are_of_one_version(venv):
    assert Path(ask(venv, "wattline.__file__")).is_relative_to(venv)
    assert ask(venv, "wattline.__version__") == VERSION
    assert call(venv / "bin/wattline", "--version").split()[-1] == VERSION


def test_vllm_finds_the_plugin(venv):
    found = "__import__('importlib.metadata').metadata.entry_points(group='vllm.general_plugins')"
    assert ask(venv, f"[each.load().__module__ for each in {found}]") == "['wattline.vllm']"


def test_the_launcher_of_transformers_brings_its_sitecustomize(venv):
    python, source = venv / "bin/python", "import sitecustomize; print(sitecustomize.__file__)"
    found = call(python, "-m", "wattline.transformers", python, "-c", source)
    assert Path(found).is_relative_to(ask(venv, "wattline.get_prefix()"))


def test_run_records_a_program_that_imports_wattline(venv):
    assert spans_under_run(venv / "bin/wattline", venv / "bin/python", "-c", SPANS) == {"turn": 3}


def test_run_hooks_a_python_outside_its_environment(venv):
    assert spans_under_run(venv / "bin/wattline", *RANK) == {"DataLoader.__next__": 1}


def test_another_copy_of_the_command_records_it_too(from_wheel):
    assert spans_under_run(COMMAND, from_wheel / "bin/python", "-c", SPANS) == {"turn": 3}


def test_a_recorder_writes_what_read_reads(venv):
    program = f"""
import wattline
with wattline.Recorder("own.pftrace"):
    exec({SPANS!r})
print([(row["name"], row["count"]) for row in wattline.read("own.pftrace").spans])
"""
    assert call(venv / "bin/python", "-c", program, env={"PATH": ""}) == "[('turn', 3)]"


@pytest.mark.parametrize("language", ["c", "cxx"])
def test_a_cmake_project_builds_against_the_wheel(from_wheel, language):
    assert Path(ask(from_wheel, "wattline.get_include()"), "wattline/wattline.h").exists()
    check_cmake_consumer(language, Path(ask(from_wheel, "wattline.get_prefix()")))


@pytest.mark.parametrize("start", ["", "trap '' PIPE INT XFSZ; "])
def test_the_command_on_path_passes_on_what_the_native_one_does(from_wheel, start):
    def inherited(command):
        # Python would coerce this locale, and ignore SIGPIPE and SIGXFSZ.
        shell = ["sh", "-c", start + 'exec "$@"', "sh", command, "run", "-o", "run.pftrace", "--"]
        env = {"LC_ALL": "", "LC_CTYPE": "", "LANG": "C"}
        variables = re.sub(r"(?m)^WATTLINE_SESSION=.*", "", call(*shell, "env", env=env))
        return variables, call(*shell, "grep", "^Sig[BI]", "/proc/self/status", env=env)

    native = Path(ask(from_wheel, "wattline.get_prefix()"), "bin/wattline")
    assert inherited(from_wheel / "bin/wattline") == inherited(native)


def test_the_command_on_path_exits_as_its_program_did(from_wheel):
    Path("link").symlink_to(from_wheel / "bin/wattline")  # As pipx makes.
    assert attempt("./link", "run", "--", "sh", "-c", "exit 7").returncode == 7
    assert attempt("./link", "run", "--", "sh", "-c", "kill $$").returncode == 128 + signal.SIGTERM


def test_the_command_finds_a_package_outside_a_venv_or_says_that_it_cannot(from_wheel, wheel):
    call(from_wheel / "bin/python", "-m", "pip", "install", "--no-index", "--target=here", wheel)
    assert VERSION in call("here/bin/wattline", "--version")
    Path("here/wattline").rename("gone")
    done = attempt("here/bin/wattline", "--version")
    assert done.returncode == 1
    assert "cannot find the Python package" in done.stderr


def test_the_wheel_needs_no_package_and_no_more_than_glibc_2_35(wheel):
    verdict = " ".join(call(sys.executable, "-m", "auditwheel", "show", wheel).split())
    assert int(re.search(r'consistent with .*? "manylinux_2_(\d+)_', verdict)[1]) <= 35
    assert "manylinux_2_" in wheel.name
    metadata = zipfile.Path(wheel, f"wattline-{VERSION}.dist-info/METADATA").read_text()
    required = re.findall(r"^Requires-Dist: (.*)", metadata, re.M)
    conditions = [line.partition("; ")[2] for line in required]
    assert conditions == ['extra == "parquet"', 'extra == "dask"']


def test_the_wheel_holds_one_library_and_looks_for_none_outside_itself(wheel):
    zipfile.ZipFile(wheel).extractall()
    files = [path for path in Path().rglob("*") if path.is_file()]
    binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    assert [str(path) for path in binaries if "libwattline" in path.name] == [
        "wattline/lib/libwattline.so"
    ]
    paths = re.findall(r"R(?:UN)?PATH +(\S+)", call("objdump", "-p", *binaries))
    assert {folder.split("/")[0] for folder in ":".join(paths).split(":")} == {"$ORIGIN"}
    assert {"py.typed", "_native.pyi", "wattline.pc", "NOTICE"} <= {path.name for path in files}
    for name, words in [("nanobind", "Wenzel Jakob"), ("nvidia-nvml", "U.S. Government End Users")]:
        assert words in Path(f"wattline/share/doc/wattline/licenses/{name}.txt").read_text()


def test_each_library_in_the_wheel_has_its_notice(wheel):
    holders = {"simdjson": "simdjson", "cpp-httplib": "Hirose", "ssl": "OpenSSL"}
    holders |= {"brotli": "Brotli", "ncurses": "Dickey"}
    for name, words in holders.items():
        notice = zipfile.Path(wheel, f"wattline/share/doc/wattline/licenses/lib{name}-dev.txt")
        assert words in notice.read_text(encoding="utf-8")
    starts = tuple(f"lib{name}" for name in [*holders, "crypto", "tinfo"])
    libraries = [path.name for path in zipfile.Path(wheel, "wattline.libs/").iterdir()]
    assert len(libraries) >= len(starts)
    assert [name for name in libraries if not name.startswith(starts)] == []


def test_the_command_in_the_wheel_sends_over_tls(from_wheel):
    certificate = make_certificate("server")
    with Receiver(certificate=certificate) as receiver:
        env = receiver.env | {"SSL_CERT_FILE": str(certificate)}
        spans_under_run(
            from_wheel / "bin/wattline", from_wheel / "bin/python", "-c", SPANS, env=env
        )
    assert receiver.last("wattline.span.duration").count == 3


def test_the_command_in_the_wheel_draws_in_a_terminal(from_wheel):
    with terminal(f"'{from_wheel}/bin/wattline' top") as screen:
        screen.wait_for("No job is being recorded", "^q quit")


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is no git checkout")
def test_the_sdist_holds_the_repository_and_nothing_that_was_built():
    listing = ["git", "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard"]
    with tarfile.open(SDIST) as archive:
        held = {name.split("/", 1)[1] for name in archive.getnames()}
    assert held == {*call(*listing).splitlines(), "PKG-INFO"}


def test_pip_builds_with_the_versions_that_make_does():
    pins = "".join((ROOT / f"requirements/{n}.txt").read_text() for n in ("nanobind", "nvidia"))
    pinned = re.compile(r"[\w-]+==[\d.]+")
    assert set(pinned.findall((ROOT / "pyproject.toml").read_text())) == set(pinned.findall(pins))
