"""Runs scripts that use monitors, each in a process that finds the fake drivers."""

import os
import subprocess

from support import nvml
from support.wattline import PACKAGES, fake_cuda, script

PREAMBLE = """
import ctypes, os, sys, threading, time
import wattline
from support import nvml, sysfs
from support.monitors import *
"""


def with_gpus(*gpus, cuda=False, **options):
    env = nvml.install(*gpus, env=fake_cuda() if cuda else {}, **options)
    return env | {"PYTHONPATH": f"{env['PYTHONPATH']}:{PACKAGES}"}


def output_of(*command, env):
    """It must succeed, and say nothing on stderr."""
    clean = {key: value for key, value in os.environ.items() if not key.startswith("CUDA_")}
    done = subprocess.run(command, capture_output=True, text=True, env=clean | env, timeout=120)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout


def run(source, env, prefix=()):
    return output_of(*prefix, *script(source, PREAMBLE), env=env)
