"""Forks the ranks of a job, which report 20 collectives through the C interface and then stay.

Each argument is `RANK=CODE`: what that rank does after them. It prints the ranks' pids when all
have done that. At a line on stdin it passes that signal on to them, and ends as they did.
"""

import os
import signal
import sys
import time

from support.collectives import declare, end, enter, library


def open_range(name):
    library().wattline_span_begin(library().wattline_name_of(name.encode()))


def be_rank(rank, code, ready):
    os.environ["RANK"] = str(rank)
    world = declare("world", int(os.environ["WORLD_SIZE"]), rank)
    for sequence in range(1, 21):
        end(enter(world, "all_reduce", sequence))
    exec(code)
    os.close(ready)
    time.sleep(300)


reader, writer = os.pipe()
pids = []
for argument in sys.argv[1:]:
    rank, code = argument.split("=", 1)
    if (pid := os.fork()) == 0:
        be_rank(int(rank), code, writer)
        sys.exit()
    pids.append(pid)
os.close(writer)
os.read(reader, 1)
print(*pids, flush=True)
number = int(sys.stdin.readline() or signal.SIGKILL)
for pid in pids:
    os.kill(pid, number)
for pid in pids:
    os.waitpid(pid, 0)
sys.exit(128 + number)
