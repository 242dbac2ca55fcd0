"""Runs scripts that use the Python package. A process has one recording at a time."""

import subprocess
import textwrap
from pathlib import Path

import wattline

from support.wattline import Recording, by_name, report, script

PREAMBLE = "import os, sys, time\nimport wattline\n"
# Raises where the handler of a Ctrl-C during that native function would: as it returns.
INTERRUPT = """
def interrupt(name, action):
    owner = wattline._native.RecorderOptions if name == "start" else wattline._native
    native = getattr(owner, name)
    def interrupted(*arguments):
        native(*arguments)
        raise KeyboardInterrupt
    setattr(owner, name, interrupted)
    try:
        action()
        sys.exit("not interrupted")
    except KeyboardInterrupt:
        setattr(owner, name, native)
"""


def run_python(source, preamble="", status=0):
    """The script must print nothing to stderr, unless it is to fail."""
    command = script(source, PREAMBLE + preamble)
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr if status == 0 else "") == (status, ""), done.stderr
    return done.stdout


def record_python(source, preamble=""):
    """Runs the script inside a Recorder."""
    body = textwrap.indent(textwrap.dedent(source), "    ")
    printed = run_python('with wattline.Recorder("run.pftrace"):\n' + body, preamble)
    return Recording(Path("run.pftrace").resolve(), printed, "", report("run.pftrace"))


def span_counts(result):
    return by_name(result["spans"], "count")


def pass_time():
    until = wattline.now() + 200_000
    while wattline.now() < until:
        pass
