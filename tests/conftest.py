import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support.hosts", "support.jobs", "support.wattline")

from support.wattline import PACKAGES, ROOT  # noqa: E402

sys.path.insert(0, str(PACKAGES))
os.environ["PATH"] = f"{ROOT}/.cache/prometheus/usr/bin:{os.environ['PATH']}"
pytest_plugins = ["support.vllm_engine"]

# However slow the machine, no test is sampled unless it asks to be.
os.environ["WATTLINE_TRACE_FIRST"] = "3600"
KEPT = ("WATTLINE_TEST_DATA", "WATTLINE_TRACE_FIRST")


@pytest.fixture(scope="session")
def no_sensors(tmp_path_factory):
    """Stands for /sys, and for the folder of NVML: the loader gives up at an empty library."""
    folder = tmp_path_factory.mktemp("no-sensors")
    (folder / "libnvidia-ml.so.1").touch()
    return folder


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch, no_sensors):
    """Each test has its own folder and channels, none of this machine's meters, and no launcher's
    or tool's variables."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        is_ours = name.startswith("WATTLINE_") and name not in KEPT
        if is_ours or name.startswith(("OTEL_", "RANK", "SLURM_", "OMPI_", "PMI", "TORCHELASTIC_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("WATTLINE_DIR", str(tmp_path / "channels"))
    monkeypatch.setenv("WATTLINE_SYSFS_ROOT", str(no_sensors))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(no_sensors), prepend=":")
    monkeypatch.setenv("PYTHONPATH", str(PACKAGES), prepend=":")


@pytest.fixture
def test_data():
    folder = os.environ.get("WATTLINE_TEST_DATA")
    if not folder:
        pytest.skip("WATTLINE_TEST_DATA is not set")
    return ROOT / folder


@pytest.fixture
def perfetto_sql(test_data):
    """Imports a trace with Perfetto's own trace processor, which must find no error in it."""

    def query(trace, *statements):
        errors = "select name, value from stats where severity != 'info' and value > 0"
        # Optimising the processor would take four times as long as a test's queries do.
        tool = ["node", "--no-wasm-tier-up", "--no-wasm-dynamic-tiering"]
        tool += [test_data / "tools/trace_query.mjs", "--json"]
        tool += ["--dist", ROOT / ".cache/perfetto", Path(trace), errors, *statements]
        printed = subprocess.run(tool, stdout=subprocess.PIPE, text=True, check=True).stdout
        found_errors, *results = map(json.loads, printed.splitlines())
        assert found_errors == []
        return [[tuple(row.values()) for row in rows] for rows in results]

    return query


@pytest.fixture
def time_out():
    """A function inside which a signal arrives, whose handler raises TimeoutError."""

    def handler(number, frame):
        raise TimeoutError

    before = signal.signal(signal.SIGALRM, handler)
    yield lambda *_: signal.raise_signal(signal.SIGALRM)
    signal.signal(signal.SIGALRM, before)


@pytest.fixture
def timer(request):
    import wattline  # Only now is it on the path.

    wattline.set_level("basic")
    yield wattline.timer(request.node.name)
    wattline.set_level("off")
