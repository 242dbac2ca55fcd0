"""For windows.py: window_workload.py costs|joules. Prints JSON. The second needs a GPU."""

import ctypes
import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import wattline


def counter_of(index: int) -> Callable[[], float]:
    """Reads that GPU's joules straight from NVML."""
    nvml = ctypes.CDLL("libnvidia-ml.so.1")
    handle, millijoules = ctypes.c_void_p(), ctypes.c_ulonglong()
    if nvml.nvmlInit_v2() or nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(handle)):
        raise RuntimeError(f"NVML does not open GPU {index}")

    def read() -> float:
        if nvml.nvmlDeviceGetTotalEnergyConsumption(handle, ctypes.byref(millijoules)):
            raise RuntimeError(f"GPU {index} has no energy counter")
        return millijoules.value / 1000

    return read


def median_us(call: Callable[[], object], seconds: float = 0.5) -> float:
    times = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        call()
        times.append(time.perf_counter() - start)
    return round(statistics.median(times) * 1e6, 1)


def zeus_window_us() -> float | None:
    try:
        from zeus.monitor.energy import ZeusMonitor
    except ImportError:
        return None
    # As ours does, it then reads the power too, for a window that is too short for the counter.
    monitor = ZeusMonitor(cpu_indices=[], approx_instant_energy=True)

    def window() -> None:
        monitor.begin_window("w", sync_execution=False)
        monitor.end_window("w", sync_execution=False)

    return median_us(window)


def costs() -> dict[str, float | None]:
    read = counter_of(0)
    found: dict[str, float | None] = {"two reads of a counter": median_us(lambda: (read(), read()))}
    with wattline.EnergyMonitor("gpu") as monitor:

        def window() -> None:
            monitor.begin_window("w")
            monitor.end_window("w")

        found["a window"] = median_us(window)
    found["a window of Zeus's"] = zeus_window_us()
    with wattline.DeviceMonitor() as devices:
        found["DeviceMonitor.read()"] = median_us(devices.read)
    found["read_devices()"] = median_us(wattline.read_devices)
    return found


def joules() -> dict[str, Any]:
    import torch

    square = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
    product = torch.empty_like(square)
    monitor = wattline.EnergyMonitor("cuda:0")
    cards = [it.id for it in wattline.read_devices() if it.backend == "nvml" and not it.parent_id]

    def measure(products: int, rest: float = 0) -> wattline.WindowEnergy:
        with monitor.window("w") as window:
            time.sleep(rest)
            for _ in range(products):
                torch.matmul(square, square, out=product)
        return window.result

    warm = measure(200)
    claims = {"an edge waits for the GPU": torch.cuda.current_stream().query()}
    claims["the GPU is PyTorch's"] = str(torch.cuda.get_device_properties(0).uuid) in (
        warm.devices[0].id
    )
    read = counter_of(cards.index(warm.devices[0].id))
    a_second = round(200e9 / measure(200).duration_ns)
    compared = {}
    for what, tolerance, count, products, rest in (
        ("5 s of work", 0.03, 1, 5 * a_second, 0),
        ("500 windows of 10 ms", 0.1, 500, a_second // 100 or 1, 0),
        ("5 s of rest", 0.03, 1, 0, 5),
    ):
        before, start = read(), time.monotonic_ns()
        results = [measure(products, rest) for _ in range(count)]
        share = sum(it.duration_ns for it in results) / (time.monotonic_ns() - start)
        theirs = (read() - before) * share  # The time between windows is in none of them.
        compared[what] = (sum(it.energy_j or 0 for it in results), theirs, tolerance)
        claims[f"counter and power agree in {what}"] = not results[0].devices[0].meters_disagree

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), monitor.window("capture", synchronize=False):
        torch.matmul(square, square, out=product)
    graph.replay()
    claims["CUDA is waited for after a capture"] = not measure(0).synchronization_failed
    return {"joules": compared, "claims": claims, "meter": str(results[0].devices[0])}


if __name__ == "__main__":
    print(json.dumps(costs() if sys.argv[1] == "costs" else joules()))
