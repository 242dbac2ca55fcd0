"""Lanes, against the fake driver. Its events' clock counts only the time of their stream's work."""

import pytest
from support.python import run_python
from support.wattline import by_name, fake_cuda, losses, record, report, script

ENGINE = """
import ctypes, os, threading, wattline, wattline.serving
engine = wattline.serving.Engine("m")

def seen(name="decode"):
    times = engine.lane_times(name)
    return times.count, times.sum, wattline.losses()["untimed_lanes"]
"""
CUDA = """
from support.cuda import *
use_device()
stream = new_stream()

def work(stream=stream, name="decode", nanoseconds=1000):
    with engine.lane(name, stream and stream.value):
        launch("kernel", nanoseconds, stream=stream)

def elsewhere(action):
    results = []
    thread = threading.Thread(target=lambda: results.append(action()))
    thread.start()
    thread.join()
    return results[0]

def begin_capture(stream):
    driver.cuStreamBeginCapture_v2(stream, 0)

def end_capture(stream):
    assert driver.cuStreamEndCapture(stream, byref(c_void_p())) == 0
    assert driver.fake_driver_events_captured() == 0
"""
MEASURING = "wattline.set_level('kernel')\n"


@pytest.fixture(autouse=True)
def driver_on_path(monkeypatch, isolated):
    for name, value in fake_cuda("cupti13").items():
        monkeypatch.setenv(name, value)


def check(source):
    run_python(source, ENGINE + CUDA + MEASURING)


def lane_counts(result):
    rows = [row for row in result["metrics"] if row["name"] == "serving_lane_time"]
    return {row["dimensions"]["lane"]: row["count"] for row in rows}


def test_lanes_get_their_streams_time_from_a_few_events():
    check("""
        for _ in range(100):
            with engine.lane("step", stream.value):
                work(name="prefill", nanoseconds=3_000)
                work()
            work(None, "admit", 500)
        assert seen("step") == (100, 400_000, 0) and seen("prefill") == (100, 300_000, 0)
        assert seen() == (100, 100_000, 0) and seen("admit") == (100, 50_000, 0)
        assert driver.fake_driver_events_made() <= 6
    """)


def test_below_level_kernel_no_event_is_made():
    check("""
        wattline.set_level("basic")
        work()
        assert seen() == (0, 0, 0) and driver.fake_driver_events_made() == 0
    """)


def test_lanes_neither_load_nor_start_cuda():
    source = """
        def use():
            with engine.lane("decode"):
                return seen()[2]
        assert use() == 1 and "libcuda" not in open("/proc/self/maps").read()
        from support.cuda import *
        assert use() == 2 and driver.cuDeviceGetCount(byref(ctypes.c_int())) == 3
        driver.cuInit(0)
        flags, is_active = ctypes.c_uint(), ctypes.c_int()
        assert use() == 3
        driver.cuDevicePrimaryCtxGetState(0, byref(flags), byref(is_active))
        assert not is_active
        use_device()
        assert use() == 3 and seen()[0] == 1
    """
    run_python(source, ENGINE + MEASURING)


def test_a_stream_that_hangs_blocks_nothing_and_exhausts_only_the_pool():
    check("""
        driver.fake_driver_stall(stream, True)
        work()
        other = new_stream()
        for _ in range(2000):
            work(other, "other")
        assert seen() == (0, 0, 0) and seen("other")[0] == 2000
        for _ in range(1029):
            work()
        assert seen() == (0, 0, 6) and driver.fake_driver_events_made() == 2048
        driver.fake_driver_stall(stream, False)
        work()
        assert seen() == (1025, 1_025_000, 6)
    """)


def test_the_fake_ruins_a_capture_as_the_driver_does():
    check("""
        event = c_void_p()
        driver.cuEventCreate(byref(event), 0)
        for harm in (lambda: elsewhere(lambda: driver.cuEventQuery(event)),
                     lambda: driver.cuEventRecord(event, None)):
            begin_capture(stream)
            assert harm() in (900, 906)
            assert driver.cuStreamEndCapture(stream, byref(c_void_p())) == 901
    """)


def test_no_event_enters_a_capture():
    check("""
        begin_capture(stream)
        work()
        with engine.lane("legacy", 0):
            pass
        end_capture(stream)
        for begun_on in stream.value, 0:
            with engine.lane("decode", begun_on):
                begin_capture(stream)
            end_capture(stream)
        assert seen() == (0, 0, 4)
    """)


def test_lanes_and_reads_beside_a_capture_leave_it_whole():
    check("""
        captured = new_stream()
        def use():
            use_device()
            work(), work()
            found = seen()
            mode = ctypes.c_int(0)
            driver.cuThreadExchangeStreamCaptureMode(byref(mode))
            return *found, mode.value
        begin_capture(captured)
        assert use() == (2, 2000, 0, 0) and elsewhere(use) == (4, 4000, 0, 0)
        end_capture(captured)
    """)


def test_a_thread_without_a_context_reads_lanes_and_gets_none():
    check("""
        work()
        context, holders = c_void_p(), ctypes.c_uint()
        found, _ = elsewhere(lambda: (seen(), driver.cuCtxGetCurrent(byref(context))))
        assert found == (1, 1000, 0)
        driver.cuDevicePrimaryCtxGetState(0, byref(holders), byref(ctypes.c_int()))
        assert (context.value, holders.value) == (None, 1)
    """)


def test_a_lane_that_ends_on_another_stream_is_untimed():
    check("""
        with engine.lane("decode", 0):
            use_device(1)
        per_thread = engine.lane("decode", 2).__enter__()
        elsewhere(lambda: (use_device(1), per_thread.__exit__(None, None, None)))
        assert seen() == (0, 0, 2)
    """)


def test_the_events_of_a_destroyed_context_are_left_alone():
    check("""
        work()
        driver.cuDevicePrimaryCtxReset_v2(0)
        assert seen()[0] == 0
        use_device()
        work()
        assert seen()[0] == 1
        for _ in range(100):
            context = c_void_p()
            driver.cuCtxCreate_v4(byref(context), None, 0, 0)
            work()
            driver.cuCtxDestroy_v2(context)
        assert seen() == (1, 1000, 1 + 100 - 64)
    """)


def test_lanes_that_never_end_make_room_for_others():
    check("""
        left_open = [engine.lane("leak", stream.value).__enter__() for _ in range(1500)]
        work()
        assert seen() == (1, 1000, 1501 - 256)
    """)


@pytest.mark.parametrize(
    "fault", ["launch('crashing')", "os.putenv('FAKE_DRIVER_HAS_NO_EVENTS', '1')"]
)
def test_a_drivers_errors_are_counted(fault):
    check(f"{fault}\nwork(), work()\nassert seen() == (0, 0, 2)")


def test_a_fork_touches_none_of_its_parents_events():
    check("""
        work()
        with engine.lane("decode", stream.value):
            child = os.fork()
        if child == 0:
            work()
            assert seen() == (0, 0, 1)
            sys.exit()
        assert os.waitpid(child, 0)[1] == 0 and seen() == (2, 1000, 0)
    """)


def test_the_last_lanes_reach_a_run_and_its_trace_has_none_of_their_calls():
    source = """
        work(), work(name="prefill")
        hung = new_stream()
        driver.fake_driver_stall(hung, True)
        work(hung, "prefill"), work()
    """
    result = record(*script(source, ENGINE + CUDA)).report
    assert lane_counts(result) == {"decode": 2, "prefill": 1}
    assert losses(result) == {"untimed_lanes": 1}
    assert list(by_name(result["calls"])) == ["cuLaunchKernel"]


def test_a_recorder_gets_the_lanes_of_another_thread():
    source = """
        recorder = wattline.Recorder("run.pftrace", level="kernel")
        recorder.__enter__()
        work(), work()
        elsewhere(lambda: recorder.__exit__(None, None, None))
    """
    run_python(source, ENGINE + CUDA)
    assert lane_counts(report("run.pftrace")) == {"decode": 2}
