"""Runs a script that uses a Recorder, on its own or under `wattline run`."""

import os
import subprocess

import pytest

from support.wattline import by_name, record, report, script

PREAMBLE = "import ctypes, os, signal, sys, threading, time\nimport wattline as w\n"
hosts = pytest.mark.parametrize("host", ["alone", "under run"])


def alone(source, env=None, status=0, preamble=""):
    """Returns what it printed. The library prints nothing."""
    done = subprocess.run(
        script(source, PREAMBLE + preamble),
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (status, "")
    return done.stdout


def under_run(source, preamble="", **options):
    return record(*script(source, PREAMBLE + preamble), **options)


def either(source, host, **options):
    return alone(source, **options) if host == "alone" else under_run(source, **options).stdout


def counts(path):
    return by_name(report(path)["spans"], "count")
