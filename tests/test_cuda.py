"""The CUDA path, against the fake driver and CUPTI in fake_cuda/."""

import pytest
from support.wattline import (
    BUILD,
    FAKES,
    ROOT,
    by_name,
    fake_cuda,
    losses,
    notes,
    record,
    report,
    script,
)

PREAMBLE = "import ctypes, os, time, nvtx\nfrom support.cuda import *\n"
CARD = "GPU-{0}{0}{0}{0}-{0}{0}-{0}{0}-{0}{0}-{0}{0}{0}{0}{0}{0}"


def record_cuda(source, cupti=("cupti13",), env=None, **options):
    return record(*script(source, PREAMBLE), env=fake_cuda(*cupti) | (env or {}), **options)


def executions(run):
    return by_name(run.report["kernels"], "executions")


def profiler(binding="now"):
    return f'ctypes.CDLL("{FAKES}/libprofiler_{binding}.so")'


@pytest.mark.parametrize("cupti", ["cupti12", "cupti13"])
def test_one_build_records_everything_on_both_versions(cupti):
    run = record_cuda(
        """
        use_device()
        first, second = allocate(1000), allocate(3000)
        driver.cuMemFree_v2(first)
        allocate(500)
        driver.cuMemcpyHtoD_v2(second, None, 16_000)
        driver.cuMemsetD32_v2(second, 0, 400)
        stream = new_stream()
        graph = capture(stream, "node_a", "node_b")
        with nvtx.annotate("step"):
            with nvtx.annotate("forward"):
                launch("_Z4gemmIfEvPT_", 2500, times=3)
            for _ in range(4):
                driver.cuGraphLaunch(graph, stream)
        launch("outside", stream=stream)
        driver.cuStreamQuery(stream)
        synchronize(stream)
        """,
        [cupti],
        {"FAKE_DRIVER_IS_12": "1"} if cupti == "cupti12" else {},
    )
    gemm = "void gemm<float>(float*)"
    assert executions(run) == {gemm: 3, "node_a": 4, "node_b": 4, "outside": 1}
    row = by_name(run.report["kernels"])[gemm]
    assert (row["total_ns"], row["p50_ns"], row["successful"], row["failed"]) == (7500, 2500, 3, 0)
    assert row["slowest_shape"] == {
        "grid": [250, 2, 1],
        "block": [128, 1, 1],
        "work_items": None,
        "registers": 32,
        "shared_bytes": 4096,
    }
    assert by_name(run.report["spans"], "kernel_ns") == {"step": 7500 + 8000, "forward": 7500}
    copy = by_name(run.report["copies"])["Memcpy HtoD (Pageable -> Device)"]
    assert (copy["kind"], copy["bytes"], copy["bytes_per_second"]) == ("host_to_device", 16e3, 16e9)
    assert by_name(run.report["copies"], "bytes")["Memset (Device)"] == 1600
    [device] = run.report["devices"]
    assert (device["peak_memory_bytes"], device["allocations"], device["frees"]) == (4000, 3, 1)
    calls = by_name(run.report["calls"], "count")
    assert (calls["cudaLaunchKernel"], calls["cuGraphLaunch"], calls["cuMemAlloc"]) == (3, 4, 3)
    assert "cuStreamQuery" not in calls
    assert (losses(run.report), notes(run.report), run.report["failures"]) == ({}, [], [])


def test_the_cupti_that_the_program_holds_is_used():
    run = record_cuda(f"""
        ctypes.CDLL("{FAKES}/cupti12/libcupti.so.12")
        use_device()
        launch("gemm")
        print("libcupti.so.13" in open("/proc/self/maps").read())
    """)
    assert (run.stdout, executions(run)) == ("False\n", {"gemm": 1})


def test_kernels_that_overlap_on_one_stream_keep_their_durations(perfetto_sql):
    run = record_cuda("""
        use_device()
        launch("first", 200_000_000)
        launch("overlapping", 300_000_000)
        synchronize()
    """)
    # The starts move apart when NTP slews CUPTI's clock against the run's.
    assert run.report["devices"][0]["busy_ns"] == pytest.approx(400_000_000, rel=1e-3)
    slices, arrows = perfetto_sql(
        run.path,
        "select name, dur from slice where category = 'kernel' order by ts",
        "select count(*) from flow",
    )
    assert slices == [("first", 200_000_000), ("overlapping", 300_000_000)]
    assert arrows == [(2,)]


def test_a_burst_larger_than_the_ring_is_kept_whole():
    run = record_cuda("""
        use_device()
        stream = new_stream()
        graph = capture(stream, *["node"] * 1000)
        for _ in range(300):
            driver.cuGraphLaunch(graph, stream)
            synchronize(stream)
    """)
    assert (executions(run), losses(run.report)) == ({"node": 300_000}, {})


def test_devices_are_matched_by_uuid_and_ranks_come_from_the_launcher():
    run = record_cuda("""
        import subprocess, sys
        if len(sys.argv) == 1:
            for rank, visible in enumerate(["2", "1,2", "3"]):
                env = {"RANK": str(rank), "CUDA_VISIBLE_DEVICES": visible, "SLURM_JOB_ID": "77"}
                subprocess.run([sys.executable, __file__, "worker"], env=os.environ | env)
        else:
            use_device(1 if os.environ["RANK"] == "1" else 0)
            launch("gemm", times=1 + int(os.environ["RANK"]))
    """)
    shared, instance = CARD.format("33"), CARD.format("ee").replace("GPU", "MIG")
    devices = {each["uuid"]: (each["name"], each["busy_ns"]) for each in run.report["devices"]}
    assert devices == {shared: ("Fake GPU 2", 3000), instance: ("Fake GPU 3", 3000)}
    rows = report(run.path, "--by", "job,rank,gpu")["kernels"]
    assert {tuple(row["dimensions"].values()): row["executions"] for row in rows} == {
        (77, 0, shared): 1,
        (77, 1, shared): 2,
        (77, 2, instance): 3,
    }


@pytest.mark.parametrize(("overlap", "peak"), [(True, 3000), (False, 2000)])
def test_memory_that_is_never_freed_is_held_while_its_process_lives(overlap, peak):
    run = record_cuda(f"""
        import subprocess, sys, time
        if len(sys.argv) == 1:
            first = subprocess.Popen([sys.executable, __file__, "1000"], stdin=-1, stdout=-1)
            first.stdout.readline()
            if not {overlap}:
                first.communicate()
            subprocess.run([sys.executable, __file__, "2000"], input=b"")
            time.sleep(0.5)
            if {overlap}:
                first.communicate()
        else:
            use_device()
            allocate(int(sys.argv[1]))
            print("ready", flush=True)
            sys.stdin.read()
    """)
    assert [device["peak_memory_bytes"] for device in run.report["devices"]] == [peak]


def test_the_backward_pass_belongs_to_the_range_that_waits_for_it():
    run = record_cuda("""
        import threading

        def work(name):
            ctypes.CDLL(None).prctl(15, name.encode())  # PR_SET_NAME
            launch(name)
            launched.wait()
            time.sleep(600)

        launched = threading.Barrier(3)
        use_device()
        launch("forward")
        with nvtx.annotate("backward"):
            for name in ("pt_autograd_0", "loader"):
                threading.Thread(target=work, args=[name]).start()
            launched.wait()
        # A thread's name is read when its records arrive, and Python's own exit would end it first.
        ctypes.CDLL(None).exit(0)
    """)
    owners = {row["name"]: list(by_name(row["spans"])) for row in run.report["kernels"]}
    assert owners == {"forward": [], "pt_autograd_0": ["backward"], "loader": []}


def test_zero_reversed_and_missing_times_are_losses():
    run = record_cuda("""
        use_device()
        for name in ("good", "untimed", "reversed", "endless"):
            launch(name)
    """)
    assert (executions(run), losses(run.report)) == ({"good": 1}, {"invalid_timestamps": 3})


def test_records_that_cupti_drops_are_counted():
    run = record_cuda('use_device(); launch("gemm", times=100)', env={"FAKE_CUPTI_FAULT": "drop"})
    assert (executions(run), losses(run.report)) == ({"gemm": 90}, {"dropped_records": 10})


def test_failures_and_which_kernels_a_crash_puts_in_doubt():
    run = record_cuda("""
        use_device()
        launch("too_wide", block=2048)
        allocate(1 << 40)
        launch("earlier")
        synchronize()
        launch("crashing")
        synchronize()
    """)
    assert by_name(run.report["failures"], "error") == {
        "cudaLaunchKernel": "invalid argument (CUDA error 1)",
        "cuMemAlloc": "out of memory (CUDA error 2)",
        "cuStreamSynchronize": "illegal memory access (CUDA error 700)",
    }
    assert by_name(run.report["kernels"], "successful") == {"earlier": 1, "crashing": None}
    assert notes(run.report) == ["cuda_launch_failed"]


@pytest.mark.parametrize("binding", ["lazy", "now"])
@pytest.mark.parametrize("loaded", ["before", "after"])
def test_a_profiler_that_takes_over_gets_its_whole_trace(binding, loaded):
    run = record_cuda(f"""
        if "{loaded}" == "after":
            use_device()
        profiler = {profiler(binding)}
        use_device()
        time.sleep(0.5 if "{loaded}" == "after" else 0)
        launch("ours", times=5)
        profiler.profiler_start()
        allocate(100)
        launch("theirs", times=7)
        print(profiler.profiler_stop(), profiler.profiler_surprises())
    """)
    assert run.stdout == "7 0\n"
    assert (executions(run), notes(run.report)) == ({"ours": 5}, ["cupti_yielded"])
    assert "took over CUPTI" in run.summary


def test_a_takeover_that_cannot_be_watched_is_still_reported():
    run = record_cuda(f"""
        profiler = {profiler()}
        use_device()
        launch("gemm")
        profiler.profiler_start_unseen()
        launch("gemm")
    """)
    assert "cupti_yielded" in notes(run.report)


def test_a_profiler_that_started_before_cuda_keeps_its_trace():
    run = record_cuda(f"""
        profiler = {profiler()}
        profiler.profiler_start()
        use_device()
        launch("theirs", times=7)
        print(profiler.profiler_stop(), profiler.profiler_surprises())
    """)
    assert run.stdout == "7 0\n"
    assert (executions(run), notes(run.report)) == ({}, ["cupti_yielded", "no_gpu_work"])


def test_a_profiler_that_subscribes_first_is_made_way_for():
    run = record_cuda(f"""
        profiler = {profiler()}
        use_device()
        launch("ours")
        print(profiler.profiler_subscribe())
        launch("theirs")
    """)
    assert run.stdout == "0\n"
    assert (executions(run), notes(run.report)) == ({"ours": 1}, ["cupti_yielded"])


def test_the_subscription_stays_free_for_a_tool_that_runs_beside_us():
    run = record_cuda(f"""
        use_device()
        launch("gemm")
        print(ctypes.CDLL("{FAKES}/libsubscriber.so").subscribe())
        launch("gemm")
        time.sleep(0.5)
    """)
    assert (run.stdout, executions(run), notes(run.report)) == ("0\n", {"gemm": 2}, [])


def test_a_profiler_on_another_copy_of_cupti_is_left_alone():
    run = record_cuda(
        f"""
        use_device()
        profiler = {profiler()}
        time.sleep(0.5)
        launch("gemm")
        print(profiler.profiler_subscribe())
        launch("gemm")
        """,
        env={"WATTLINE_CUPTI": f"{FAKES}/cupti12/libcupti.so.12"},
    )
    assert (run.stdout, executions(run), notes(run.report)) == ("0\n", {"gemm": 2}, [])


def test_cupti_is_left_alone_when_another_tool_holds_it():
    run = record_cuda(f'{profiler()}.profiler_subscribe(); use_device(); launch("gemm")')
    assert (executions(run), notes(run.report)) == ({}, ["cupti_yielded", "no_gpu_work"])


def test_another_tools_injection_is_left_in_place():
    env = {"CUDA_INJECTION64_PATH": "/opt/nsight/tool.so"}
    run = record_cuda('print(os.environ["CUDA_INJECTION64_PATH"])', env=env)
    assert run.stdout == "/opt/nsight/tool.so\n"
    assert notes(run.report) == ["injection_yielded", "no_gpu_work"]


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"FAKE_CUPTI_FAULT": "refuse"}, "CUPTI_ERROR_NOT_INITIALIZED"),
        ({"WATTLINE_CUPTI": "/missing/libcupti.so"}, "WATTLINE_CUPTI cannot be loaded"),
        ({"WATTLINE_CUPTI": "libm.so.6"}, "lacks cuptiActivityRegisterCallbacks"),
        # NVIDIA's own library, which has every function that we need and finds no real driver.
        (
            {"WATTLINE_CUPTI": f"{ROOT}/.cache/nvidia/nvidia/cu13/lib/libcupti.so.13"},
            "CUPTI answered",
        ),
    ],
)
def test_a_cupti_that_cannot_be_used_is_explained_and_does_no_harm(env, cause):
    run = record_cuda('use_device(); print(launch("gemm"))', env=env)
    assert run.stdout == "0\n"
    assert notes(run.report) == ["cuda_unavailable", "no_gpu_work"]
    assert cause in run.summary


@pytest.mark.parametrize("level", ["off", "basic"])
def test_cupti_is_not_loaded_below_level_kernel(level):
    source = 'use_device(); launch("gemm"); print("libcupti" in open("/proc/self/maps").read())'
    assert record_cuda(source, options=["--level", level]).stdout == "False\n"


def test_a_flush_that_hangs_does_not_stop_the_exit():
    run = record_cuda('use_device(); launch("endless")', env={"FAKE_CUPTI_FAULT": "hang"})
    assert "cuda_not_flushed" in notes(run.report)


def test_a_forked_child_neither_flushes_nor_repeats_its_parents_records():
    run = record_cuda("""
        use_device()
        launch("gemm", times=3)
        if os.fork() == 0:
            nvtx.mark("child")
        else:
            os.wait()
    """)
    assert (executions(run), notes(run.report)) == ({"gemm": 3}, [])
    assert by_name(run.report["marks"], "count") == {"child": 1}


def test_forked_children_can_load_libraries_while_we_watch_the_loader():
    run = record_cuda("""
        use_device()
        until = time.monotonic() + 1
        while time.monotonic() < until:
            if os.fork() == 0:
                ctypes.CDLL("libz.so.1")
                os._exit(0)
            assert os.wait()[1] == 0
        launch("gemm")
    """)
    assert executions(run) == {"gemm": 1}


def test_work_from_an_exit_handler_that_runs_after_ours_is_flagged():
    run = record_cuda("""
        launch_at_exit()
        use_device()
        launch("gemm")
    """)
    assert (executions(run), notes(run.report)) == ({"gemm": 1}, ["cuda_after_exit"])


def test_a_killed_program_is_flagged():
    run = record_cuda('use_device(); launch("gemm"); os.kill(os.getpid(), 9)', status=137)
    assert "cuda_not_flushed" in notes(run.report)


@pytest.mark.sanitized
def test_the_demo_takes_cuda_where_there_is_a_driver():
    # The fake driver never frees what it hands out.
    env = fake_cuda("cupti13") | {"ASAN_OPTIONS": "detect_leaks=0"}
    run = record(BUILD / "examples/demo", env=env)
    assert "Running on CUDA: Fake GPU 0" in run.stdout
    assert executions(run) == {"scale_add": 80, "relax": 20}
    assert "load batch" in [gap["span"] for gap in run.report["devices"][0]["idle_gaps"]]
