"""Drives the fake libnvidia-ml, from a test or from the program that it records.

    env = nvml.install(nvml.gpu(0, meter=nvml.Meter(idle_watts=60, lag_ms=30)))

A recorded program, with that environment and tests/ on its path, can then call `nvml.draw(300)`
and `nvml.change(clock_reasons=nvml.THERMAL)`. tests/fake_nvml/nvml.cpp has the keys.
"""

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

from support.wattline import BUILD, PACKAGES, ROOT

HANG = "hang"
NO_PERMISSION, NO_DRIVER, LOST, MISMATCH, UNKNOWN = (f"error {n}" for n in (4, 9, 15, 18, 999))
IDLE, POWER_CAP, SLOWDOWN, THERMAL, HARDWARE_THERMAL, BRAKE = 0x1, 0x4, 0x8, 0x20, 0x40, 0x80
MIB = 1 << 20


@dataclass
class Meter:
    """Makes a GPU's energy and power follow `draw`."""

    idle_watts: float = 60
    lag_ms: float = 0
    period_ms: float = 100


def uuid(card, prefix="GPU", byte=None):
    """That of the fake CUDA driver's card."""
    pair = f"{byte or 0x11 * (card + 1):02x}"
    return "-".join([prefix, pair * 4, pair * 2, pair * 2, pair * 2, pair * 6])


def gpu(card=0, **changes):
    """An idle, healthy GPU, in NVML's units. None makes a call unsupported."""
    return {
        "uuid": uuid(card),
        "name": f"Fake GPU {card}",
        "energy": 5_000_000,
        "power": 60_000,
        "average_power": 61_000,
        "power_limit": 700_000,
        "power_limit_range": (200_000, 700_000),
        "utilization": (0, 0),
        "clock": 1980,
        "max_clock": 1980,
        "memory_clock": 2600,
        "max_memory_clock": 2600,
        "clock_reasons": IDLE,
        "temperature": 40,
        "max_temperature": 87,
        "slowdown_temperature": 89,
        "shutdown_temperature": 95,
        "memory_temperature": 45,
        "max_memory_temperature": 95,
        "thermal_margin": 47,
        "fan": 30,
        "memory": (81_920 * MIB, 512 * MIB, 1024 * MIB, 80_384 * MIB),  # With reserved, used, free.
        "pcie_generation": 5,
        "max_pcie_generation": 5,
        "pcie_width": 16,
        "max_pcie_width": 16,
        "pcie_tx": 300,
        "pcie_rx": 400,
        "pcie_replays": 0,
        "ecc_corrected": 0,
        "ecc_uncorrected": 0,
        "remapped_rows": (0, 0, 0, 0),  # Corrected, uncorrected, pending, failed.
        "recovery_action": 0,
        "xids": (),
        "processes": (),  # Each one's id, then its bytes.
    } | changes


def instance(byte=0xEE, **changes):
    """For a GPU's `instances`. The default UUID is that of the fake CUDA driver's instance."""
    return {
        "uuid": uuid(0, "MIG", byte),
        "name": "Fake GPU MIG 1g.10gb",
        "memory": (10_240 * MIB, 0, 16 * MIB, 10_224 * MIB),
        "processes": (),
    } | changes


def install(*gpus, library="current", env=None, **driver):
    """Writes a scenario into the current folder. Returns `env` with what finds it and the fake."""
    folder = Path("nvml").resolve()
    folder.mkdir(exist_ok=True)
    keys = {"init": "ok"} | driver
    for index, values in enumerate(gpus):
        keys |= _keys_of(folder, str(index), values)
    _write(folder, keys)
    env = dict(env or {})
    paths = [str(BUILD / "tests/fake_nvml" / library), env.get("LD_LIBRARY_PATH")]
    return env | {
        "LD_LIBRARY_PATH": ":".join(filter(None, paths)),
        "FAKE_NVML_SCENARIO": str(folder / "scenario"),
        "PYTHONPATH": f"{ROOT / 'tests'}:{PACKAGES}",
    }


def change(index=0, **changes):
    """Changes what a GPU answers from now on. An index of "0/1" is a MIG instance's."""
    folder = _folder()
    keys = json.loads((folder / "scenario.json").read_text())
    _write(folder, keys | _keys_of(folder, str(index), changes))


def draw(watts, index=0, at_ns=None):
    """From now on, or from that time on the monotonic clock, a GPU with a Meter draws this."""
    with open(_folder() / f"power-{index}", "a") as file:
        file.write(f"{at_ns or time.monotonic_ns()} {watts}\n")


def _folder():
    return Path(os.environ.get("FAKE_NVML_SCENARIO", "nvml/scenario")).resolve().parent


def _keys_of(folder, device, values):
    values, keys = dict(values), {}
    if meter := values.get("meter"):
        path = folder / f"power-{device}"
        path.write_text(f"{time.monotonic_ns() - 10**10} {meter.idle_watts}\n")
        values["meter"] = (int(meter.period_ms * 1e6), int(meter.lag_ms * 1e6), str(path))
        values |= {
            key: "meter"
            for key in ("energy", "power", "average_power")
            if isinstance(values.get(key), int)
        }
    for number, part in enumerate(values.pop("instances", ())):
        values["mig"] = 1
        keys |= _keys_of(folder, f"{device}/{number}", part)
    return keys | {f"{device}.{key}": value for key, value in values.items()}


def _write(folder, keys):
    def spelled(value):
        is_list = isinstance(value, list | tuple)
        return (" ".join(map(str, value)) or "none") if is_list else value

    (folder / "scenario.json").write_text(json.dumps(keys))
    lines = [f"{key} {spelled(value)}\n" for key, value in keys.items() if value is not None]
    (folder / "next").write_text("".join(lines), errors="surrogateescape")
    (folder / "next").replace(folder / "scenario")
