"""For the scripts that devices.py runs."""

import ctypes
import math
import os
import time

RESOLVED = 0.301  # Seconds that hold three updates of a GPU's meter.


def same(found, expected):
    is_real = isinstance(found, float) and isinstance(expected, int | float)
    assert math.isclose(found, expected) if is_real else found == expected, (found, expected)


def refusal(kind, call, *arguments, **options):
    try:
        call(*arguments, **options)
    except kind as error:
        return str(error)
    raise AssertionError(f"no {kind.__name__}")


def until(holds):
    for _ in range(12_000):
        if result := holds():
            return result
        time.sleep(0.005)
    raise AssertionError("it never came to be")


def measure(monitor, **options):
    with monitor.window("measured", **options) as window:
        pass
    return window.result


def watts(result, index=0):
    return result.devices[index].energy_j / (result.duration_ns / 1e9)


def fake_nvml():
    return ctypes.CDLL("libnvidia-ml.so.1")


def thread_count():
    return len(os.listdir("/proc/self/task"))


def wait_for_poll(path):
    """Until the file, as it is now, has been opened and closed."""
    libc, closed_after_reading = ctypes.CDLL(None), 0x10
    events = libc.inotify_init()
    libc.inotify_add_watch(events, bytes(path), closed_after_reading)
    os.read(events, 4096)
    os.close(events)
