"""Devices' readings and health from Python, and what every monitor owes its process."""

import json
import pickle

import pytest
import wattline
from support import nvml
from support.devices import run, with_gpus
from support.python import INTERRUPT, run_python
from support.sensors import sensors
from support.sysfs import Sysfs


def test_read_devices_gives_what_the_command_does():
    tree = Sysfs()
    tree.zone("intel-rapl:0", "package-0", 5_000_000)
    tree.chip("coretemp", temp1_input=101_000, temp1_crit=100_000, temp1_label="Core \udcff")
    gpus = (
        nvml.gpu(0, clock_reasons=nvml.THERMAL, fan=None, pcie_tx=nvml.UNKNOWN),
        nvml.gpu(1, instances=[nvml.instance()], energy=nvml.NO_PERMISSION),
        nvml.gpu(2, handle=nvml.NO_PERMISSION),
    )
    env = with_gpus(*gpus) | {"WATTLINE_SYSFS_ROOT": str(tree.root)}
    source = """
        import dataclasses, json
        print(json.dumps([dataclasses.asdict(it) for it in wattline.read_devices()], default=str))
        assert "forbids" in wattline.DeviceMonitor().notes()[0]
    """
    ours = json.loads(run(source, env))
    theirs = sensors(env=env, expected_notes=["gpu_energy_forbidden"])
    assert [device["id"] for device in ours] == list(theirs)
    assert len(ours) == 7
    for device, expected in zip(ours, theirs.values(), strict=True):
        for key in ("name", "backend", "kind", "health"):
            assert device[key] == expected[key]
        assert device["parent_id"] == expected["parent"]
        keys = {"type": "sensor_type", "name": "name", "unit": "unit", "reason": "reason"}
        if device["id"] != "host":
            keys |= {"value": "value", "min": "min_value", "max": "max_value"}
        found = [[it[key] for key in keys.values()] for it in device["readings"]]
        assert found == [[it[key] for key in keys] for it in expected["readings"]]


def test_bounds_come_from_the_device_and_an_idle_or_capped_gpu_is_healthy():
    capped = nvml.gpu(1, clock_reasons=nvml.POWER_CAP, utilization=(100, 90), power=700_000)
    source = """
        idle, capped, host = wattline.read_devices()
        same(idle.health, wattline.Health("healthy", 1, ()))
        same(capped.health, idle.health)
        kinds = "temperature", "power_draw", "graphics_clock", "memory_clock"
        same([idle.reading(kind).max_value for kind in kinds], [95, 700, 1980, 2600])
        same(idle.reading("temperature", "memory").value, 45)
        same(idle.reading("temperature", "hotspot"), None)
    """
    run(source, with_gpus(nvml.gpu(0), capped))


def test_a_monitor_follows_faults_and_their_clearing_between_reads():
    source = """
        monitor = wattline.DeviceMonitor(interval_s=0.01)
        def becomes(status, words=""):
            health = lambda: monitor.read()[0].health
            until(lambda: (it := health()).status == status and words in " ".join(it.reasons))

        for status, words, fault in [
            ("warning", "operating limit", {"temperature": 88}),
            ("critical", "Hardware thermal", {"clock_reasons": nvml.HARDWARE_THERMAL}),
            ("critical", "ECC", {"ecc_uncorrected": 1}),
            ("warning", "remapped", {"remapped_rows": (1, 0, 1, 0)}),
            ("warning", "NVLink 1 went down", {"nvlinks": "10"}),
            ("warning", "Reads fail", {"clock": nvml.UNKNOWN}),
            ("offline", "gone", {"all": nvml.LOST}),
        ]:
            nvml.change(**fault)
            becomes(status, words)
            nvml.change(**nvml.gpu(0, nvlinks="11", all=None))
            becomes("healthy")
        nvml.change(xids=[79])
        becomes("critical", "Xid 79")
    """
    run(source, with_gpus(nvml.gpu(0, nvlinks="11")))


def test_quality_falls_with_age_and_a_read_calls_no_driver():
    source = """
        monitor = wattline.DeviceMonitor(interval_s=10)
        start, answers = time.monotonic(), fake_nvml().fake_nvml_answers()
        power = lambda: monitor.read()[0].reading("power_draw")
        first = power()
        later = until(lambda: (it := power()).quality < first.quality and it)
        if time.monotonic() - start < 2:
            assert 0.9 < later.quality < 1
            same(later.timestamp, first.timestamp)
            same(fake_nvml().fake_nvml_answers(), answers)
    """
    run(source, with_gpus(nvml.gpu(0)))


def test_nothing_is_loaded_before_a_monitor_and_nothing_is_left_after_it():
    source = """
        wattline.SensorReading.create("energy", 1), wattline.EnergyMonitor
        assert "libnvidia-ml" not in open("/proc/self/maps").read()
        same(thread_count(), 1)
        descriptors = os.listdir("/proc/self/fd")
        with wattline.DeviceMonitor():
            same(fake_nvml().fake_nvml_event_sets(), 1)
        measure(wattline.EnergyMonitor())
        until(lambda: thread_count() == 1)
        same(fake_nvml().fake_nvml_event_sets(), 0)
        same(os.listdir("/proc/self/fd"), descriptors)
    """
    run(source, with_gpus(nvml.gpu(0)))


def test_the_toolkits_stub_of_nvml_prints_nothing():
    env = with_gpus(library="stub")
    assert "stub" in run("fake_nvml().nvmlInit_v2()", env)
    source = """
        with wattline.Recorder("run.pftrace"):
            until(lambda: "libnvidia-ml" in open("/proc/self/maps").read())
        same(wattline.read_devices()[0].reading("energy").reason, "no driver")
        same(measure(wattline.EnergyMonitor()).devices[0].reason, "no driver")
    """
    assert run(source, env) == ""


def test_a_fork_is_refused_its_parents_monitors_and_makes_its_own():
    source = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        energy, devices = wattline.EnergyMonitor(), wattline.DeviceMonitor(interval_s=0.01)
        energy.begin_window("whole")
        def keep_the_driver_busy():
            while True:
                measure(energy)
        threading.Thread(target=keep_the_driver_busy, daemon=True).start()
        for _ in range(5):
            time.sleep(0.003)
            if (child := os.fork()) == 0:
                assert "fork" in refusal(ValueError, energy.end_window, "whole")
                assert "fork" in refusal(ValueError, devices.read)
                energy.close(), devices.close()
                same(watts(measure(wattline.EnergyMonitor())), 60)
                os._exit(0)
            same(os.waitpid(child, 0)[1], 0)
        same(watts(energy.end_window("whole")), 60)
    """
    run(source, with_gpus(nvml.gpu(0), energy_takes_us=2000))


def test_a_fork_leaves_its_parents_window_quietly():
    source = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        with wattline.EnergyMonitor("cpu").window("whole") as window:
            child = os.fork()
        if child == 0:
            os._exit(0)
        print(os.waitpid(child, 0)[1], window.result.name)
    """
    assert run_python(source) == "0 whole\n"


def test_ctrl_c_leaves_no_monitor_or_window_behind():
    source = """
        for _ in range(65):  # One more than may exist.
            interrupt("create_energy_monitor", lambda: wattline.EnergyMonitor("cpu"))
            interrupt("create_device_monitor", wattline.DeviceMonitor)
        window = wattline.EnergyMonitor("cpu").window("again")
        interrupt("begin_window", window.__enter__)
        with window:
            pass
    """
    run_python(source, INTERRUPT)


def test_a_hung_driver_holds_up_no_other_device_thread_or_later_window():
    source = """
        energy, devices = wattline.EnergyMonitor(), wattline.DeviceMonitor(interval_s=0.1)
        energy.begin_window("whole")
        nvml.change(energy=nvml.HANG)
        try:
            results = []
            waiter = threading.Thread(target=lambda: results.append(energy.end_window("whole")))
            waiter.start()
            turns = 0
            while waiter.is_alive():
                turns += 1
                time.sleep(0.01)
            assert turns > 3, "the GIL was held"
            for result in (results[0], measure(energy)):
                same([it.reason for it in result.devices], ["no answer", None])
                same(watts(result, 1), 60)
            until(lambda: devices.read()[0].health.status == "error")
            energy.close()
        finally:
            nvml.change(energy=5_000_000)
        until(lambda: devices.read()[0].health.status == "healthy")
    """
    run(source, with_gpus(nvml.gpu(0), nvml.gpu(1)))


@pytest.mark.parametrize(
    ("kind", "monitor", "given"),
    [
        (ValueError, "DeviceMonitor", {"interval_s": 0}),
        (ValueError, "DeviceMonitor", {"interval_s": float("inf")}),
        (ValueError, "DeviceMonitor", {"interval_s": 1e300}),
        (ValueError, "DeviceMonitor", {"interval_s": 0.009}),
        (TypeError, "DeviceMonitor", {"interval_s": "1s"}),
        (ValueError, "DeviceMonitor", {"sysfs_root": "nowhere"}),
        (TypeError, "EnergyMonitor", {"sysfs_root": 1}),
        (TypeError, "EnergyMonitor", {"devices": 0}),
        (TypeError, "EnergyMonitor", {"devices": [0]}),
        (ValueError, "EnergyMonitor", {"devices": []}),
        (ValueError, "EnergyMonitor", {"devices": ["tpu"]}),
        (TypeError, "EnergyMonitor", {"synchronize": "torch"}),
        (ValueError, "EnergyMonitor", {"synchronize_timeout_s": -1}),
        (ValueError, "EnergyMonitor", {"synchronize_timeout_s": 86_401}),
    ],
)
def test_a_bad_argument_is_named(kind, monitor, given):
    with pytest.raises(kind, match=next(iter(given))):
        getattr(wattline, monitor)(**given)


def test_monitors_are_bounded_closed_for_good_and_not_copied():
    monitors = [wattline.EnergyMonitor("cpu") for _ in range(64)]
    with pytest.raises(ValueError, match="at most 64"):
        wattline.EnergyMonitor("cpu")
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(monitors[0])
    for monitor in monitors * 2:
        monitor.close()
    with pytest.raises(ValueError, match="closed"):
        monitors[0].begin_window("late")
