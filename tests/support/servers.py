"""Runs a server for as long as a block lasts."""

import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def running(command, ready, env=None):
    """Gives the text that first matches `ready` in its output, which goes to the file "log"."""
    with open("log", "w") as log:
        server = subprocess.Popen(
            command, env=os.environ | (env or {}), stdout=log, stderr=log, start_new_session=True
        )
    try:
        while not (found := re.search(ready, Path("log").read_text())):
            assert server.poll() is None, Path("log").read_text()
            time.sleep(0.2)
        yield found[0]
        server.terminate()
        server.wait(300)
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGKILL)
            server.wait()
