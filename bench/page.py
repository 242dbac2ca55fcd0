"""The size of the HTML report of a long run."""

import re
import subprocess
import time

from common import Build, show


def measure(build: Build) -> None:
    print("The page of an hour on 8 GPUs, at 10,000 kernels of 2,000 names and 4 requests a second")
    start = time.monotonic()
    hour = [str(build.program("long_recording")), "3600"]
    with subprocess.Popen(hour, stdout=subprocess.PIPE) as recording:
        report = [str(build.wattline), "report", "--format", "html", "/dev/stdin"]
        page = subprocess.check_output(report, stdin=recording.stdout)
    if recording.returncode != 0 or b"in 36,000,000 runs" not in page:
        raise RuntimeError("the page is not of the whole hour")
    show("size", f"{len(page) / 1e6:.2f} MB", "under 5 MB", len(page) < 5e6)
    for name, body in re.findall(rb"<section id=([\w-]+)>(.*?)</section>", page, re.S):
        if len(body) > 1e5:
            rows = body.count(b"\n<tr>")
            size = f"{len(body) / 1e6:.2f} MB" + (f" in {rows:,} rows" if rows else "")
            show(f"  {name.decode()}", size)
    show("making the recording and its page", f"{time.monotonic() - start:.0f} s")
