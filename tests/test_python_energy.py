"""Energy windows from Python, on the fake drivers."""

import sys

import pytest
from support import nvml
from support.devices import output_of, run, with_gpus
from support.sysfs import Sysfs, without_privilege
from support.wattline import ROOT, by_name, losses, report

TWO_GPUS = nvml.gpu(0), nvml.gpu(1)
FOUR_GPUS = (*TWO_GPUS, nvml.gpu(2), nvml.gpu(3, instances=[nvml.instance()]))


@pytest.fixture
def tree(monkeypatch):
    tree = Sysfs()
    monkeypatch.setenv("WATTLINE_SYSFS_ROOT", str(tree.root))
    return tree


def test_windows_nest_and_overlap_and_each_edge_is_read_afresh(tree):
    tree.zone("intel-rapl:0", "package-0", 1_000_000)
    tree.zone("intel-rapl:0:0", "core", 1_000_000)
    tree.zone("intel-rapl:1", "psys", 1_000_000)
    source = """
        monitor = wattline.EnergyMonitor()
        def use(first, second, cpu):
            nvml.change(0, energy=5_000_000 + first * 1000)
            nvml.change(1, energy=5_000_000 + second * 1000)
            sysfs.Sysfs().zone("intel-rapl:0", "package-0", (1 + cpu) * 10**6)

        start = time.monotonic_ns()
        monitor.begin_window("first")
        use(10, 20, 5)
        monitor.begin_window("second")
        with monitor.window("inner") as inner:
            time.sleep(RESOLVED)
            use(110, 220, 12)
        results = [inner.result, monitor.end_window("first")]
        use(111, 222, 15)
        other = threading.Thread(target=lambda: results.append(monitor.end_window("second")))
        other.start(), other.join()

        joules = [[device.energy_j for device in it.devices] for it in results]
        same(joules, [[100, 200, 7], [110, 220, 12], [101, 202, 10]])
        first = results[1]
        same((first.name, first.gpu_energy_j, first.cpu_energy_j), ("first", 330, 12))
        same(first.energy_j, 342)
        assert RESOLVED * 1e9 <= first.duration_ns <= time.monotonic_ns() - start
        assert not (first.is_partial or first.is_estimate or first.shorter_than_meter)
        same(first.notes, ())
        same(
            [(it.id, it.kind, it.method, it.update_period_ns) for it in first.devices[1:]],
            [(nvml.uuid(1), "gpu", "counter", 10**8), ("intel-rapl:0", "cpu", "counter", 10**6)],
        )
    """
    run(source, with_gpus(*TWO_GPUS))


def test_a_window_shorter_than_the_meter_is_a_marked_estimate_and_not_zero():
    source = """
        monitor = wattline.EnergyMonitor()
        result = until(lambda: (it := measure(monitor)).duration_ns < 10**8 and it)
        (gpu,) = result.devices
        same((gpu.method, gpu.shorter_than_meter, gpu.update_period_ns), ("estimated", True, 10**8))
        assert result.shorter_than_meter and result.is_estimate
        same(watts(result), 250)
    """
    run(source, with_gpus(nvml.gpu(0, meter=nvml.Meter(idle_watts=250))))


def test_a_counter_that_wraps_or_resets_inside_a_window_is_followed(tree):
    tree.zone("intel-rapl:0", "package-0", 90_000_000, range_uj=100_000_000)
    source = """
        with wattline.EnergyMonitor().window("long") as window:
            # 40 J a step, on a counter that wraps at 100 J. The GPU's is reset.
            for cpu, gpu in [(30, 5_100_000), (70, 3_000), (10, 4_000), (50, 9_000)]:
                nvml.change(energy=gpu)
                answers = fake_nvml().fake_nvml_answers()
                zone = sysfs.Sysfs().zone("intel-rapl:0", "package-0", cpu * 10**6, 10**8)
                wait_for_poll(zone / "energy_uj")
                until(lambda: fake_nvml().fake_nvml_answers() > answers + 10)  # A whole poll.
        same([it.energy_j for it in window.result.devices], [109, 160])
    """
    run(source, with_gpus(nvml.gpu(0)))


def test_each_device_gives_a_counter_an_integral_or_a_cause(tree):
    (tree.zone("intel-rapl:0", "package-0", 1) / "energy_uj").chmod(0)
    tree.chip("amdgpu", "0000:03:00.0", power1_average=35_000_000)
    tree.chip("nouveau", "0000:04:00.0", temp1_input=40_000)
    tree.chip("power_meter", power1_average=900_000_000)
    gpus = (
        nvml.gpu(0, energy=None),
        nvml.gpu(1, energy=None, power=None, average_power=None),
        nvml.gpu(2),
        nvml.gpu(3, handle=nvml.LOST),
    )
    source = """
        with wattline.EnergyMonitor().window("block") as window:
            time.sleep(RESOLVED)
            nvml.change(2, all=nvml.LOST)
        result = window.result
        same(
            {it.id: it.method or it.reason for it in result.devices},
            {
                nvml.uuid(0): "integrated",
                nvml.uuid(1): "unsupported",
                nvml.uuid(2): "device lost",
                "nvml:3": "device lost",
                "amdgpu@0000:03:00.0": "integrated",
                "nouveau@0000:04:00.0": "unsupported",
                "intel-rapl:0": "no permission",
            },
        )
        assert all((it.energy_j is None) == bool(it.reason) for it in result.devices)
        same(result.energy_j, (60 + 35) * result.duration_ns / 1e9)
        same((result.cpu_energy_j, result.is_partial, result.is_estimate), (None, True, True))
        assert "sudo chmod" in " ".join(result.notes)
        assert "sudo chmod" not in " ".join(measure(wattline.EnergyMonitor("gpu")).notes)
    """
    run(source, with_gpus(*gpus), without_privilege())


def test_a_machine_without_meters_gives_time_and_no_joules():
    source = """
        result = measure(wattline.EnergyMonitor())
        same((result.devices, result.energy_j, result.gpu_energy_j), ((), None, None))
        assert result.duration_ns > 0 and "No meter" in result.notes[0]
    """
    run(source, with_gpus())


def test_memory_is_metered_when_it_is_asked_for(tree):
    tree.zone("intel-rapl:0", "package-0", 0)
    tree.zone("intel-rapl:0:1", "dram", 0)
    source = """
        with wattline.EnergyMonitor(["cpu", "dram"]).window("block") as window:
            time.sleep(0.004)
            sysfs.Sysfs().zone("intel-rapl:0", "package-0", 8_000_000)
            sysfs.Sysfs().zone("intel-rapl:0:1", "dram", 2_000_000)
        same((window.result.cpu_energy_j, window.result.energy_j), (8, 10))
        same([it.name for it in measure(wattline.EnergyMonitor()).devices], ["package-0"])
    """
    run(source, with_gpus())


def test_only_the_gpus_that_the_process_can_see_are_metered():
    source = """
        def ids(*names):
            return [it.id for it in measure(wattline.EnergyMonitor(*names)).devices]

        same(ids(), [nvml.uuid(3), nvml.uuid(2)])
        same(ids(["cuda:1", nvml.uuid(0)]), [nvml.uuid(2), nvml.uuid(0)])
        assert "cuda:0 to cuda:1" in refusal(ValueError, ids, ["cuda:2"])
        os.environ["CUDA_VISIBLE_DEVICES"] = nvml.instance()["uuid"]
        same(ids(), [nvml.uuid(3)])
        assert "whole card" in measure(wattline.EnergyMonitor()).notes[0]
        assert "libcuda" not in open("/proc/self/maps").read()

        os.environ["CUDA_VISIBLE_DEVICES"] = "13"  # The fake driver takes that for two cards.
        ctypes.CDLL("libcuda.so.1").cuInit(0)
        same(ids(), [nvml.uuid(1), nvml.uuid(3)])
    """
    run(source, with_gpus(*FOUR_GPUS, cuda=True) | {"CUDA_VISIBLE_DEVICES": "3,2"})


def test_a_gpu_that_was_not_chosen_is_left_alone():
    source = """
        monitor = wattline.EnergyMonitor("cuda:1")
        nvml.change(0, energy=nvml.HANG)  # A call would now keep the process from exiting.
        same(watts(measure(monitor)), 60)
        until(lambda: thread_count() == 3)  # This one, the GPU's, and the one that watches it.
    """
    run(source, with_gpus(*TWO_GPUS))


CUDA = """
        monitor = wattline.EnergyMonitor()
        from support import cuda
        cuda.driver.fake_driver_waited_for.restype = ctypes.c_char_p
        def waited_for(monitor, has_failed=False, **options):
            before = cuda.driver.fake_driver_waited_for()
            same(measure(monitor, **options).synchronization_failed, has_failed)
            return cuda.driver.fake_driver_waited_for()[len(before):].decode()
"""


def test_an_edge_waits_for_the_contexts_that_exist_and_changes_none():
    source = """
        def holders(device):
            count, is_active = ctypes.c_uint(), ctypes.c_int()
            cuda.driver.cuDevicePrimaryCtxGetState(device, *map(ctypes.byref, (count, is_active)))
            return count.value

        same(waited_for(monitor), "")
        same(cuda.driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())), 3)  # Not started.
        cuda.use_device(2), cuda.use_device(0)
        same(waited_for(monitor), "0202")
        same(waited_for(monitor, synchronize=False), "")
        same(waited_for(monitor, synchronize=lambda: None), "")
        same(waited_for(wattline.EnergyMonitor(["cuda:1", "cuda:2"])), "22")
        same(waited_for(wattline.EnergyMonitor("cpu")), "")

        own, current = ctypes.c_void_p(), ctypes.c_void_p()
        cuda.driver.cuCtxCreate_v4(ctypes.byref(own), None, 0, 1)
        same(waited_for(monitor), "02b02b")
        cuda.driver.cuCtxGetCurrent(ctypes.byref(current))
        same(current.value, own.value)
        same([holders(device) for device in range(4)], [1, 0, 1, 0])

        with monitor.window("kernel") as window:
            cuda.launch("long", 20_000_000)
        assert window.result.duration_ns > 19_000_000
    """
    run(CUDA + source, with_gpus(*FOUR_GPUS, cuda=True))


def test_a_capture_a_hang_or_a_crash_in_cuda_only_marks_the_window():
    source = """
        cuda.use_device(0)
        stream = cuda.new_stream()
        cuda.driver.cuStreamBeginCapture_v2(stream, 0)
        same(waited_for(monitor, has_failed=True), "")
        cuda.driver.cuStreamEndCapture(stream, ctypes.byref(ctypes.c_void_p()))
        same(waited_for(monitor), "00")

        hasty = wattline.EnergyMonitor(synchronize_timeout_s=0.02)
        cuda.driver.fake_driver_hold(True)
        same(waited_for(hasty, has_failed=True), "")
        cuda.driver.fake_driver_hold(False)
        until(lambda: not measure(hasty).synchronization_failed)

        cuda.launch("crashing")
        result = measure(monitor)
        assert result.synchronization_failed
        same(watts(result), 60)
    """
    run(CUDA + source, with_gpus(*TWO_GPUS, cuda=True))


def test_a_callback_runs_before_each_reading_and_may_raise_or_call_back():
    source = """
        readings = iter([5_001_000, 5_008_000])
        monitor = wattline.EnergyMonitor(synchronize=lambda: nvml.change(energy=next(readings)))
        with monitor.window("block") as window:
            time.sleep(RESOLVED)
        same((window.result.energy_j, window.result.synchronization_failed), (7, False))

        raised = measure(monitor, synchronize=lambda: 1 / 0)
        assert raised.synchronization_failed and "ZeroDivisionError" in raised.notes[0]
        same(watts(raised), 60)

        def nested():
            monitor.begin_window("nested", synchronize=nested, restart=True)
        assert not measure(monitor, synchronize=nested).synchronization_failed
        assert monitor.end_window("nested", synchronize=False).synchronization_failed

        exits = iter([lambda: None, sys.exit])
        refusal(SystemExit, measure, monitor, synchronize=lambda: next(exits)())
        measure(monitor, synchronize=False)  # Its name is free again.
        refusal(ValueError, measure, monitor, synchronize=monitor.close)
    """
    run(source, with_gpus(nvml.gpu(0)))


def test_names_must_balance_and_an_exception_ends_its_window():
    source = """
        monitor = wattline.EnergyMonitor()
        monitor.begin_window("cell")
        assert "'cell'" in refusal(ValueError, monitor.begin_window, "cell")
        assert "'other'" in refusal(ValueError, monitor.end_window, "other")
        assert "name" in refusal(TypeError, monitor.begin_window, 3)
        restarted = time.monotonic_ns()
        monitor.begin_window("cell", restart=True)
        assert monitor.end_window("cell").duration_ns <= time.monotonic_ns() - restarted
        monitor.begin_window("cell")
        monitor.cancel_window("cell")
        refusal(ValueError, monitor.end_window, "cell")

        window = monitor.window("cell")
        def fail():
            with window:
                refusal(RuntimeError, lambda: window.result)
                raise KeyError
        refusal(KeyError, fail)
        same(watts(window.result), 60)
    """
    run(source, with_gpus(nvml.gpu(0)))


def test_a_window_is_a_span_while_the_level_is_on():
    source = """
        monitor = wattline.EnergyMonitor()
        monitor.begin_window("before")
        with wattline.Recorder("run.pftrace", level="basic"):
            for name in "first", "second", "cancelled", "abandoned":
                monitor.begin_window(name)
            monitor.begin_window("second", restart=True)
            monitor.end_window("before"), monitor.end_window("first")
            other = threading.Thread(target=monitor.end_window, args=["second"])
            other.start(), other.join()
            monitor.cancel_window("cancelled")
            monitor.close()
    """
    run(source, with_gpus(nvml.gpu(0)))
    result = report("run.pftrace")
    counts = {"first": 1, "second": 2, "cancelled": 1, "abandoned": 1}
    assert (by_name(result["spans"], "count"), losses(result)) == (counts, {})


def test_the_example_runs():
    env = with_gpus(nvml.gpu(0, meter=nvml.Meter(idle_watts=100)))
    lines = output_of(sys.executable, ROOT / "examples/energy_windows.py", env=env).splitlines()
    assert lines[0] == "Fake GPU 0 is healthy"
    assert lines[1].startswith("  Temperature: 40.00 Celsius")
    seconds, joules = float(lines[-3].split()[1]), float(lines[-2].split()[3])
    assert lines[-2].endswith(" J (counter)")
    assert joules >= 30
    assert joules > 100 * seconds - 11
