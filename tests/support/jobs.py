"""A program under `wattline run` that does what a test tells it, one piece of Python at a time."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.wattline import COMMAND, by_name, fake_cuda, report, wattline

PROGRAM = """
import json, os, sys, time, nvtx
from support.cuda import *
def spans(name, count):
    for _ in range(count):
        nvtx.push_range(name)
        nvtx.pop_range()
print(os.getpid(), flush=True)
for line in sys.stdin:
    exec(json.loads(line))
    print("done", flush=True)
"""


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0]


def counts(result):
    """Of spans and kernels together."""
    return by_name(result["spans"], "count") | by_name(result["kernels"], "executions")


def cuda():
    return fake_cuda("cupti13")


def small_disk(folder):
    """Put before a command, it gives that a file system of 1 MiB in a new folder."""
    os.mkdir(folder)
    mount = f'mount -t tmpfs -o size=1m tmpfs {folder} && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot make a mount namespace")
    return prefix


class Job:
    """It has the fake CUDA, and every kernel is traced."""

    def __init__(self, *options, path="run.pftrace", env=None, prefix=(), recorded=True):
        self.path = path
        run = [COMMAND, "run", "-o", path, "--overhead-budget", "100", *options, "--"]
        self.process = subprocess.Popen(
            [*prefix, *(run if recorded else []), sys.executable, "-c", PROGRAM],
            env=os.environ | (env or cuda()),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
        )
        self.pid = int(self.process.stdout.readline())
        self.handle = os.pidfd_open(self.pid)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            signal.pidfd_send_signal(self.handle, signal.SIGKILL)
        os.close(self.handle)
        self.process.kill()
        self.process.__exit__(None, None, None)

    def do(self, code):
        print(json.dumps(code), file=self.process.stdin, flush=True)
        assert select.select([self.process.stdout], [], [], 90)[0], f"stuck in: {code}"
        assert self.process.stdout.readline() == "done\n"

    def until_recorded(self, condition):
        def holds():
            done = wattline("report", "--format", "json", self.path)
            return done.returncode == 0 and condition(json.loads(done.stdout))

        wait_until(holds)

    def stop_collector(self):
        self.process.send_signal(signal.SIGSTOP)
        threads = os.listdir(f"/proc/{self.process.pid}/task")
        wait_until(
            lambda: all(not os.path.exists(f"/proc/{it}") or state_of(it) == "T" for it in threads)
        )

    def continue_collector(self):
        self.process.send_signal(signal.SIGCONT)

    def kill_collector(self):
        self.process.kill()
        self.process.wait()

    def kill_program(self):
        """Returns when it has let go of its channel."""
        signal.pidfd_send_signal(self.handle, signal.SIGKILL)
        self.until_ended()

    def until_ended(self):
        assert select.select([self.handle], [], [], 30)[0]

    def end(self, status=0):
        """Returns the summary, with its lines joined."""
        printed = self.process.communicate("", timeout=60)[1]
        assert self.process.returncode == status, printed
        return " ".join(printed.split())

    def finish(self, status=0):
        return self.end(status), report(self.path)
