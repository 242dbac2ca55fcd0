"""What reaches a recording of a server's requests, whatever becomes of its processes."""

import signal

from support.hosts import PREAMBLE, alone, either, hosts, under_run
from support.wattline import losses, record, report, script

SERVER = """
import wattline.serving
engine = wattline.serving.Engine("llama")

def serve(tenant, count):
    # Each has 10 tokens of prompt and 2 of output.
    requests = [engine.request(f"{tenant}-{each}", 10, tenant=tenant) for each in range(count)]
    with engine.step() as step:
        step.batch(requests, prefill=10, decode=1)
    with engine.step() as step:
        step.batch(requests, decode=1)
    for request in requests:
        request.finish()
"""


def bill(path="run.pftrace", by="tenant"):
    keys = ("completed", "unfinished", "prompt_tokens", "output_tokens")
    rows = report(path, "--by", by)["bill"]
    return {row["dimensions"][by]: tuple(row[key] for key in keys) for row in rows}


def served(count):
    return count, 0, 10 * count, 2 * count


def test_a_run_has_every_request_and_step():
    result = under_run('serve("a", 3); serve("b", 200)', preamble=SERVER).report
    assert bill() == {"a": served(3), "b": served(200)}
    assert len(result["requests"]) == 203
    [engine] = result["serving"]["engines"]
    assert (engine["model"], engine["steps"], engine["missing_steps"]) == ("llama", 4, 0)
    assert losses(result) == {}


@hosts
def test_each_recorder_has_only_what_happened_while_it_ran(host):
    source = """
        w.set_level("basic")
        arrival = w.now()
        serve("before", 5)
        carried = engine.request("carried", 10, tenant="carried")
        with w.Recorder("first.pftrace"):
            serve("a", 2)
            carried.finish()
            engine.request("backdated", tenant="backdated", arrival_ns=arrival).finish()
        serve("between", 7)
        with w.Recorder("second.pftrace"):
            serve("a", 3)
    """
    either(source, host, preamble=SERVER)
    first = report("first.pftrace")
    prompts = {request["id"]: request["prompt_tokens"] for request in first["requests"]}
    assert prompts == {"a-0": 10, "a-1": 10, "carried": 10, "backdated": 0}
    completed = {tenant: row[0] for tenant, row in bill("first.pftrace").items()}
    assert completed == {"a": 2, "carried": 1, "backdated": 1}
    assert bill("second.pftrace") == {"a": served(3)}
    for result in (first, report("second.pftrace")):
        assert [engine["missing_steps"] for engine in result["serving"]["engines"]] == [0]
        assert losses(result) == {}
    if host == "under run":
        assert bill()["a"] == served(5)


@hosts
def test_a_fork_starts_from_zero_and_leaves_its_parents_requests_alone(host):
    source = """
        with w.Recorder("own.pftrace"):
            serve("a", 2)
            parents = engine.request("open", 10, tenant="parent")
            if os.fork() == 0:
                serve("a", 3)
                os._exit(0)
            os.wait()
            parents.finish()
    """
    either(source, host, preamble=SERVER)
    assert bill("own.pftrace") == {"a": served(5), "parent": (1, 0, 10, 0)}
    assert sorted(bill("own.pftrace", "process").values()) == [(3, 0, 30, 4), served(3)]


def test_processes_add_up_and_a_runs_own_model_is_no_conflict():
    source = """
        import subprocess
        if len(sys.argv) == 1:
            workers = [subprocess.Popen([sys.executable, "script.py", each]) for each in "123"]
            sys.exit(sum(worker.wait() for worker in workers))
        serve("shared", int(sys.argv[1]))
    """
    run = under_run(source, preamble=SERVER, options=["--dimension", "model=fleet"])
    assert bill() == {"shared": served(6)}
    assert bill(by="model") == {"fleet": served(6)}
    [sizes] = [row for row in run.report["metrics"] if row["name"] == "serving_batch_size"]
    assert sizes["count"] == 6
    assert losses(run.report) == {}


def test_a_killed_server_leaves_its_totals_and_its_open_requests():
    source = """
        serve("a", 4)
        request = engine.request("open", 10, tenant="a")
        with engine.step() as step:
            step.batch([request], prefill=10, decode=1)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    result = under_run(source, preamble=SERVER, status=128 + signal.SIGKILL).report
    assert bill() == {"a": (4, 1, 50, 9)}
    assert {each["id"]: each["outcome"] for each in result["requests"]}["open"] == "unfinished"


def test_totals_stay_exact_while_the_collector_is_stopped_and_a_small_ring_overflows():
    source = """
        os.kill(os.getppid(), signal.SIGSTOP)
        try:
            for _ in range(100):
                serve("a", 30)
                serve("b", 20)
        finally:
            os.kill(os.getppid(), signal.SIGCONT)
    """
    run = record("prlimit", "--fsize=4000000", *script(source, PREAMBLE + SERVER))
    assert bill() == {"a": served(3_000), "b": served(2_000)}
    assert losses(run.report)["dropped_records"] > 0
    assert run.report["bill"][0]["gpu_is_lower_bound"]


def test_with_little_shared_memory_totals_are_exact_or_the_loss_is_counted():
    bills = []
    for size in range(120_000, 220_000, 20_000):
        run = record("prlimit", f"--fsize={size}", *script('serve("a", 3)', PREAMBLE + SERVER))
        bills.append(bill())
        assert len(run.report["requests"]) == 3 or losses(run.report)["dropped_records"] > 0
    assert all(each in ({}, {"a": served(3)}) for each in bills)
    assert bills[-1]


def test_a_tenants_bytes_need_not_be_text():
    source = r"""
        with w.Recorder("run.pftrace"):
            serve(os.fsdecode(b"caf\xe9"), 1)
            serve("café", 2)
    """
    alone(source, preamble=SERVER)
    rows = bill()
    assert rows.pop("café") == served(2)
    assert list(rows.values()) == [served(1)]
