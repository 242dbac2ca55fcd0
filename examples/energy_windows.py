"""Prints each device's health, and the joules of an epoch and of the steps in it."""

import time

import wattline


def train_step() -> None:
    time.sleep(0.12)  # Stands for the program's work.


def show(window: wattline.WindowEnergy) -> None:
    print(f"{window.name}: {window.duration_ns / 1e9:.2f} s")
    for device in window.devices:
        if device.energy_j is None:
            print(f"  {device.name}: {device.reason}")
        else:
            print(f"  {device.name}: {device.energy_j:.1f} J ({device.method})")


for snapshot in wattline.read_devices():
    print(f"{snapshot.name} is {snapshot.health.status}", *snapshot.health.reasons)
    if temperature := snapshot.reading(wattline.SensorType.TEMPERATURE):
        print(f"  {temperature}")

with wattline.EnergyMonitor() as monitor:
    monitor.begin_window("epoch")
    for _ in range(3):
        with monitor.window("step") as step:
            train_step()
    epoch = monitor.end_window("epoch")

show(step.result)
show(epoch)
print(*epoch.notes, sep="\n")
