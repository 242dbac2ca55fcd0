import pytest
from pyarrow.parquet import read_table
from support.wattline import BUILD, by_name, losses, notes, record, report, script
from wattline import parquet

PREAMBLE = """
import os
import numpy, nvtx, pyopencl as cl

def set_up(properties=0):
    global context, queue, data, twice
    context = cl.Context(cl.get_platforms()[0].get_devices())
    queue = cl.CommandQueue(context, properties=properties)
    data = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4096)
    source = "kernel void twice(global float* x) { x[get_global_id(0)] *= 2; }"
    twice = cl.Program(context, source).build().twice

def launch(times=1, **options):
    return [twice(queue, (1024,), (64,), data, **options) for _ in range(times)][-1]
"""


def record_opencl(source, **options):
    return record(*script(source, PREAMBLE), **options)


def executions(run):
    return by_name(run.report["kernels"], "executions")


def test_clpeak_runs_unchanged_with_its_exact_count(perfetto_sql):
    run = record("clpeak", "--kernel-latency")
    assert "Kernel launch latency" in run.stdout
    [kernel] = run.report["kernels"]
    assert (kernel["executions"], kernel["successful"], kernel["failed"]) == (20_002, 20_002, 0)
    assert losses(run.report) == {}
    totals, arrows = perfetto_sql(
        run.path,
        "select count(*), sum(dur), min(dur), max(dur) from slice where category = 'kernel'",
        """select count(*) from flow join slice a on a.id = slice_out join slice b
           on b.id = slice_in where a.category = 'launch' and b.category = 'kernel'""",
    )
    assert totals == [(20_002, kernel["total_ns"], kernel["min_ns"], kernel["max_ns"])]
    assert arrows == [(20_002,)]


def test_kernels_copies_memory_and_ranges_of_a_pyopencl_script():
    run = record_opencl("""
        set_up()
        spare = cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 20)
        spare.release()
        spare = cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 19)
        values = numpy.ones(1024, numpy.float32)
        cl.enqueue_fill_buffer(queue, spare, numpy.float32(0), 0, 2048)
        cl.enqueue_copy(queue, data, values)
        with nvtx.annotate("outer"):
            launch(3)
            with nvtx.annotate("inner"):
                launch(5)
        launch(2)
        cl.enqueue_copy(queue, values, data)
        print(values[0])
    """)
    assert run.stdout == "1024.0\n"
    [kernel] = run.report["kernels"]
    assert (kernel["name"], kernel["executions"]) == ("twice", 10)
    assert kernel["slowest_shape"]["grid"] == [16, 1, 1]
    assert kernel["slowest_shape"]["block"] == [64, 1, 1]
    assert by_name(kernel["spans"], "executions") == {"outer": 3, "inner": 5}
    assert by_name(run.report["spans"], "kernel_executions") == {"outer": 8, "inner": 5}
    expected_bytes = {"Memset": 2048, "Memcpy HtoD": 4096, "Memcpy DtoH": 4096}
    assert by_name(run.report["copies"], "bytes") == expected_bytes
    [device] = run.report["devices"]
    assert (device["peak_memory_bytes"], device["allocations"]) == (4096 + (1 << 20), 3)
    assert losses(run.report) == {}


def test_durations_are_the_drivers_own():
    run = record_opencl("""
        set_up(cl.command_queue_properties.PROFILING_ENABLE)
        events = [launch() for _ in range(50)]
        queue.finish()
        print(sum(event.profile.end - event.profile.start for event in events))
    """)
    assert by_name(run.report["kernels"], "total_ns") == {"twice": int(run.stdout)}
    [device], [source] = run.report["devices"], run.report["sources"]
    assert source["start_ns"] < device["first_work_ns"] < device["last_work_ns"] < source["end_ns"]


def test_a_program_that_never_asked_for_profiling_does_not_see_it():
    run = record_opencl("""
        set_up()
        event = launch()
        event.wait()
        print(queue.properties, list(queue.get_info(cl.command_queue_info.PROPERTIES_ARRAY))[:2])
        try:
            event.profile.start
        except cl.Error as error:
            print(error.code)
    """)
    assert run.stdout in ("0 []\n-7\n", "0 [4243, 0]\n-7\n")
    assert executions(run) == {"twice": 1}


def test_a_refused_launch_is_a_failed_execution():
    run = record_opencl("""
        set_up()
        launch(2)
        try:
            twice(queue, (1024,), (1000,), data)
        except cl.Error:
            queue.finish()
    """)
    [kernel] = run.report["kernels"]
    assert (kernel["executions"], kernel["successful"], kernel["failed"]) == (3, 2, 1)
    assert kernel["min_ns"] > 0
    assert by_name(run.report["failures"], "error") == {"twice": "CL_INVALID_WORK_GROUP_SIZE (-54)"}
    parquet.export(run.path, "out")
    rows = read_table("out/records/kernels", partitioning=None).to_pylist()
    [failed] = [row for row in rows if row["duration_ns"] is None]
    assert (len(rows), failed["error"]) == (3, "CL_INVALID_WORK_GROUP_SIZE (-54)")


def test_more_launches_than_an_outbox_holds_and_no_wait_before_exit():
    run = record_opencl("""
        import ctypes
        set_up()
        launch().wait()
        launch(10_000)
        ctypes.CDLL(None).exit(0)  # Before Python can release the queue, which would wait.
    """)
    assert executions(run) == {"twice": 10_001}


def test_work_that_can_never_finish_is_counted_and_does_not_block_the_exit():
    run = record_opencl("""
        import ctypes
        set_up()
        launch().wait()
        launch(3, wait_for=[cl.UserEvent(context)])
        ctypes.CDLL(None).exit(0)
    """)
    assert executions(run) == {"twice": 1}
    assert losses(run.report) == {"undelivered_records": 3}


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_are_followed_and_share_one_device(method):
    run = record_opencl(f"""
        import multiprocessing

        def work(times):
            set_up()
            launch(times)
            queue.finish()

        if __name__ == "__main__":
            nvtx.mark("parent is attached")
            start = multiprocessing.get_context("{method}")
            workers = [start.Process(target=work, args=(times,)) for times in (7, 9)]
            for worker in workers:
                worker.start()
            for worker in workers:
                worker.join()
    """)
    rows = report(run.path, "--by", "process")["kernels"]
    assert sorted(row["executions"] for row in rows) == [7, 9]
    assert len(run.report["devices"]) == 1
    assert losses(run.report) == {}


def test_level_basic_leaves_opencl_alone():
    run = record_opencl("set_up(); launch(); queue.finish()", options=["--level", "basic"])
    assert (executions(run), notes(run.report)) == ({}, ["no_gpu_work"])


def test_a_program_that_submits_nothing_is_told_so():
    assert "initialised OpenCL but submitted no kernel" in record_opencl("set_up()").summary


@pytest.mark.sanitized
def test_the_demo():
    # PoCL's compiler leaks, and is not ours to check.
    env = {"CUDA_VISIBLE_DEVICES": "", "ASAN_OPTIONS": "detect_leaks=0"}
    run = record(BUILD / "examples/demo", env=env)
    assert "Running on OpenCL" in run.stdout
    assert executions(run) == {"scale_add": 80, "relax": 20}
    assert by_name(run.report["spans"], "kernel_executions")["step"] == 100


def test_an_out_of_order_queue_is_recorded_past_work_that_waits():
    run = record_opencl("""
        set_up(cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
        gate = cl.UserEvent(context)
        launch(50, wait_for=[gate])
        for _ in range(200):
            launch().wait()
        gate.set_status(cl.command_execution_status.COMPLETE)
        queue.finish()
    """)
    assert (executions(run), losses(run.report)) == ({"twice": 250}, {})


def test_a_map_is_a_call_and_no_copy():
    run = record_opencl("""
        set_up()
        array, _ = cl.enqueue_map_buffer(queue, data, cl.map_flags.READ, 0, 4, numpy.float32)
        array.base.release(queue)
        queue.finish()
    """)
    calls = by_name(run.report["calls"], "count")
    assert (calls["clEnqueueMapBuffer"], calls["clEnqueueUnmapMemObject"]) == (1, 1)
    assert run.report["copies"] == []


def test_extension_functions_that_bypass_layers_are_flagged():
    run = record_opencl("""
        import ctypes
        loader, platform = ctypes.CDLL("libOpenCL.so.1"), ctypes.c_void_p()
        loader.clGetPlatformIDs(1, ctypes.byref(platform), None)
        name = b"clEnqueueCommandBufferKHR"
        assert loader.clGetExtensionFunctionAddressForPlatform(platform, name)
    """)
    assert "opencl_partial" in notes(run.report)


def test_work_that_was_lost_is_not_said_to_be_absent():
    run = record_opencl("""
        set_up()
        launch(wait_for=[cl.UserEvent(context)])
        os._exit(0)
    """)
    assert "ended before it had handed over" in " ".join(run.summary.split())


def test_every_event_that_it_held_is_freed():
    run = record_opencl("""
        import time
        set_up()
        deadline = time.monotonic() + 30
        for count in (1500, 2):
            events = [launch() for _ in range(count)]
            queue.finish()
            # The driver keeps the last one with the buffer.
            while any(event.reference_count > 1 for event in events[:-1]):
                assert time.monotonic() < deadline
                time.sleep(0.01)
    """)
    assert executions(run) == {"twice": 1502}
