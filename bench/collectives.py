"""What a collective takes in a recording. Run alone, it is the program that reports them."""

import ctypes
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import Build, Command, show

COUNT = 20_000


def report_collectives(library_path: str) -> None:
    library = ctypes.CDLL(library_path)
    library.wattline_collective_enter.restype = ctypes.c_uint64
    group = ctypes.c_uint32()
    library.wattline_group_declare(b"0", 8, ctypes.c_int64(0), None, ctypes.byref(group))
    names = [library.wattline_name_of(it) for it in (b"all_gather", b"reduce_scatter")]
    dice = random.Random(1)
    for sequence in range(1, COUNT + 1):
        entered = library.wattline_collective_enter(group, names[sequence % 2], sequence)
        time.sleep(dice.uniform(0, 1e-4))
        library.wattline_collective_end(ctypes.c_uint64(entered), 1)


def on_disk(build: Build) -> None:
    print("Collectives in a recording")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "run.pftrace"
        run: Command = [build.wattline, "run", "--level", "basic", "-o", path, "--"]
        run += [sys.executable, __file__, build.folder / "lib/libwattline.so"]
        subprocess.run(run, check=True, capture_output=True)
        show("bytes for one, with its slice", f"{path.stat().st_size / COUNT:.0f}")


if __name__ == "__main__":
    report_collectives(sys.argv[1])
