"""Runs the built command as a user would."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("WATTLINE_BUILD", "build")
COMMAND = BUILD / "bin/wattline"
PACKAGES = BUILD / "python"  # Holds the Python package.
SCENARIOS = BUILD / "tests/nvtx_scenarios"
FAKES = BUILD / "tests/fake_cuda"
SMALL_TRACE = ROOT / "tests/recordings/small-trace.json"


def wattline(*arguments, env=None, prefix=(), **options):
    return subprocess.run(
        [*prefix, COMMAND, *arguments],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | (env or {}),
        timeout=120,
        **options,
    )


def report(*arguments):
    done = wattline("report", "--format", "json", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def by_name(rows, key=None):
    return {row["name"]: row[key] if key else row for row in rows}


def losses(result):
    return {kind: count for kind, count in result["losses"].items() if count}


def notes(result):
    return [note["code"] for source in result["sources"] for note in source["notes"]]


@dataclass
class Recording:
    path: Path
    stdout: str
    summary: str  # With its lines joined, since it wraps.
    report: dict


def record(*command, options=(), env=None, status=0):
    path = Path("run.pftrace").resolve()
    done = wattline("run", "-o", path, *options, "--", *command, env=env)
    assert done.returncode == status, done.stdout + done.stderr
    return Recording(path, done.stdout, " ".join(done.stderr.split()), report(path))


def script(source, preamble=""):
    """The command that runs some Python."""
    Path("script.py").write_text(preamble + textwrap.dedent(source))
    return sys.executable, "script.py"


def library_path(*folders):
    """These folders, and then only the one that hides a real NVML."""
    return ":".join([*map(str, folders), os.environ["LD_LIBRARY_PATH"].split(":")[0]])


def fake_cuda(*folders):
    return {
        "LD_LIBRARY_PATH": library_path(*(FAKES / each for each in ("driver", *folders))),
        "PYTHONPATH": f"{ROOT / 'tests'}:{PACKAGES}",
    }
