import asyncio
import dataclasses
import pickle
import threading

import pytest
import wattline
from support.python import record_python, run_python
from support.wattline import losses
from wattline.serving import Engine

MS = 1_000_000


@pytest.fixture
def engine(request):
    wattline.set_level("basic")
    yield Engine(request.node.name)
    wattline.set_level("off")


def outcomes(engine):
    metrics = engine.metrics()
    names = ("completed", "cancelled", "failed", "unfinished")
    return {name: count for name in names if (count := getattr(metrics, name))}


def test_a_request_reaches_the_report():
    recording = record_python("""
        engine = wattline.serving.Engine("my-model")
        request = engine.request("id-1", prompt_tokens=512, tenant="acme")
        with engine.step() as step:
            step.prefill(request, 512)
        with engine.step() as step:
            step.decode(request, 1)
        request.finish()
        engine.request(2, tenant="zenith").cancel()
        print(request.energy(wait=1e6), engine.energy())
    """)
    assert (recording.stdout, losses(recording.report)) == ("None None\n", {})
    report = wattline.read(recording.path, by="tenant", spread_idle=True)
    assert {row.tenant: row.output_tokens for row in report.bill} == {"acme": 1, "zenith": 0}
    (row,) = wattline.read(recording.path, request="id-1").requests
    assert (row.prompt_tokens, row.outcome, row.energy_j) == (512, "completed", None)
    assert wattline.read(recording.path, request=2).requests[0].outcome == "cancelled"
    with pytest.raises(ValueError, match="-absent"):
        wattline.read(recording.path, request="-absent")


def test_times_follow_from_the_steps(engine):
    start = wattline.now() - 100 * MS
    request = engine.request("a", 10, cached_tokens=4, arrival_ns=start)
    assert dataclasses.astuple(request.metrics())[-4:] == (None,) * 4
    engine.record_step([request], 6, 1, start_ns=start + 2 * MS, end_ns=start + 5 * MS)
    engine.record_step([request], decode=2, start_ns=start + 5 * MS, end_ns=start + 9 * MS)
    request.finish()
    metrics = request.metrics()
    assert (metrics.queue_ns, metrics.ttft_ns, metrics.tpot_ns) == (2 * MS, 5 * MS, 2 * MS)
    assert (metrics.prompt_tokens, metrics.cached_tokens, metrics.output_tokens) == (10, 4, 3)
    assert engine.metrics().ttft_ns.max == 5 * MS


@pytest.mark.parametrize("end", ["finish", "cancel", "fail"])
def test_a_preemption_and_an_end_can_be_told_afterwards(end):
    with wattline.Recorder("run.pftrace"):
        engine, start = Engine(end), wattline.now() - 100 * MS
        request = engine.request("a", 10, arrival_ns=start)
        engine.record_step([request], 10, 1, start_ns=start, end_ns=start + 2 * MS)
        request.preempt(time_ns=start + 2 * MS)
        getattr(request, end)(time_ns=start + 9 * MS)
    (row,) = wattline.read("run.pftrace").requests
    assert (row.e2e_ns, row.in_preemption_ns) == (9 * MS, 7 * MS)


class Array:
    """Like numpy's, it is no number even with one item."""

    def __init__(self, *items):
        self.items = list(items)

    def tolist(self):
        return self.items


class Two:
    def __index__(self):
        return 2


def test_a_batch_takes_one_count_or_one_for_each(engine):
    requests = {at: engine.request(at, 5) for at in range(3)}
    with engine.step() as step:
        step.batch(requests.values(), prefill=5, decode=Array(1, 0, 1))
    with engine.step() as step:
        step.batch(iter(requests.values()), decode=[1, Two(), 3], drafts=Two(), accepted=range(3))
        step.verify(requests[0], 4, 1)
    found = [each.metrics() for each in requests.values()]
    assert [each.output_tokens for each in found] == [4, 2, 4]
    assert [each.rejected_tokens for each in found] == [5, 1, 0]


def test_work_after_a_preemption_is_redone_unless_it_was_swapped(engine):
    lost, swapped = engine.request("lost", 8), engine.request("swapped", 8)
    lost.cached(3)
    with engine.step() as step:
        step.batch([lost, swapped], prefill=[5, 8])
    lost.preempt()
    swapped.preempt(swapped=True)
    assert (engine.metrics().pending, engine.metrics().swapped) == (1, 1)
    with engine.step() as step:
        step.prefill(lost, 8)
    assert (lost.metrics().cached_tokens, lost.metrics().preemptions) == (3, 1)
    assert (lost.metrics().redone_tokens > 0, swapped.metrics().redone_tokens) == (True, 0)


def test_a_finish_inside_a_step_has_the_parts_before_it(engine):
    request = engine.request("a")
    with engine.step() as step:
        step.decode(request)
        request.finish()
    assert (request.metrics().outcome, request.metrics().output_tokens) == ("completed", 1)


@pytest.mark.parametrize(
    ("error", "outcome"),
    [(KeyError, "failed"), (KeyboardInterrupt, "cancelled"), (GeneratorExit, "cancelled")],
)
def test_an_exception_ends_the_step_and_the_request(engine, error, outcome):
    def serve():
        with engine.request("a") as request, engine.step() as step:
            step.decode(request)
            raise error

    with pytest.raises(error):
        serve()
    assert (outcomes(engine), engine.metrics().output_tokens) == ({outcome: 1}, 1)


def test_only_a_second_call_of_finish_is_counted_as_one(engine):
    before = wattline.losses()
    with engine.request("a") as request, engine.step() as step:
        step.end()
        request.fail()
    assert wattline.losses() == before
    request.finish()
    assert wattline.losses()["requests_finished_twice"] == before["requests_finished_twice"] + 1
    assert outcomes(engine) == {"failed": 1}


def test_what_is_dropped_ends(engine):
    engine.step().decode(engine.request("a"))
    assert (outcomes(engine), engine.metrics().steps) == ({"unfinished": 1}, 1)


def test_a_cancelled_task_cancels_its_request(engine):
    async def serve(has_begun):
        with engine.request("a"), engine.phase("wait"):
            has_begun.set()
            await asyncio.Event().wait()

    async def main():
        has_begun = asyncio.Event()
        task = asyncio.create_task(serve(has_begun))
        await has_begun.wait()
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())
    assert (outcomes(engine), engine.phase_times("wait").count) == ({"cancelled": 1}, 1)


def test_threads_share_an_engine(engine):
    def serve():
        for at in range(200):
            with engine.request(at) as request, engine.step() as step:
                step.decode(request, 3)

    threads = [threading.Thread(target=serve) for _ in range(4)]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert (outcomes(engine), engine.metrics().output_tokens) == ({"completed": 800}, 2400)


def test_a_forked_child_leaves_its_parents_requests_alone():
    recording = record_python(
        """
        engine = wattline.serving.Engine("m")
        dropped = engine.request("dropped")
        with engine.request("parent") as request, engine.step() as step:
            child = os.fork()
            step.decode(request)
            del dropped
        if child == 0:
            engine.request("child").finish()
            print(request.metrics(), engine.metrics().completed, flush=True)
            os._exit(0)
        os.waitpid(child, 0)
    """,
        "import warnings; warnings.simplefilter('ignore')\n",
    )
    rows = sorted((row["id"], row["output_tokens"]) for row in recording.report["requests"])
    assert rows == [("child", 0), ("dropped", 0), ("parent", 1)]
    assert recording.stdout == "None 1\n"
    assert "invalid_calls" not in losses(recording.report)


def test_clients_text_never_raises():
    recording = record_python(r"""
        engine = wattline.serving.Engine("m")
        for text in ("a\0b", "\ud800", "", "é" * 1000, 2**70):
            engine.request(text, tenant=text, dimensions={"plan": (text, "\udfff")}).finish()
    """)
    expected = {"a\\x00b", "\\ud800", "", "é" * 128, str(2**70)}
    report = wattline.read(recording.path, by="tenant")
    assert {row.id for row in report.requests} == {row.tenant for row in report.bill} == expected
    assert len(wattline.read(recording.path, request="a\0b").requests) == 1


def requests_by(recording, name):
    return {
        tuple(row.dimensions.get(each) for each in ("model", name)): row.requests
        for row in wattline.read(recording.path, by=["model", name]).bill
    }


def test_a_flood_of_sets_gives_up_the_dimensions_with_the_most_values():
    recording = record_python("""
        for model in "abc":
            engine = wattline.serving.Engine(model)
            for at in range(6000):
                # The last tenant comes when the engine has no room for whole sets.
                tenant = at % 5 if at < 5000 else 5
                others = {"app": at // 5 % 900, "user": at % 997, "zone": at % 2}
                engine.request(at, 1, tenant=f"t{tenant}", dimensions=others).finish()
        wattline.serving.Engine("d").request("x", tenant="t0", dimensions={"user": "u"}).finish()
    """)
    expected = {(model, f"t{tenant}"): 1000 for model in "abc" for tenant in range(6)}
    assert requests_by(recording, "tenant") == expected | {("d", "t0"): 1}
    by_user = requests_by(recording, "user")
    assert by_user["d", "u"] == 1
    assert by_user["a", "(other)"] == 6000 - 1920  # Half of the process's 3,839 accounts.
    joined = sum(by_user[model, "(other)"] for model in "abc")
    assert losses(recording.report) == {"series_over_limit": joined}


def test_work_for_a_request_that_began_at_level_off_is_not_billed_to_others():
    recording = record_python("""
        engine = wattline.serving.Engine("m")
        wattline.set_level("off")
        old = [engine.request(id, 4000, tenant="old") for id in "abc"]
        wattline.set_level("basic")
        with engine.request("new", 4000, tenant="new") as new:
            start_ns = wattline.now() - 10**9
            for at, prefill in enumerate((4000, 0)):
                times = {"start_ns": start_ns + at * 4000, "end_ns": start_ns + (at + 1) * 4000}
                engine.record_step([*old, new], prefill, 1, **times)
    """)
    report = wattline.read(recording.path, by="tenant")
    rows = {it.tenant: (it.requests, it.prompt_tokens, it.output_tokens) for it in report.bill}
    assert rows == {"new": (1, 4000, 2), "(other)": (0, 12000, 6)}
    times = {it.tenant: it.gpu_ns for it in report.bill}
    assert times == pytest.approx({"new": 2000, "(other)": 6000}, abs=6)
    assert ([row.id for row in report.requests], losses(recording.report)) == (["new"], {})


def test_a_requests_time_at_level_off_has_no_known_cause():
    recording = record_python("""
        engine = wattline.serving.Engine("m")
        start_ns = wattline.now() - 10**9
        requests = [engine.request(id, 1, arrival_ns=start_ns) for id in ("on", "off", "back")]
        engine.record_step(requests, 1, 1, start_ns=start_ns, end_ns=start_ns + 1000)
        for request, level in zip(requests, ("basic", "off", "basic")):
            wattline.set_level(level)
            request.finish()
    """)
    causes = {row["id"]: row["cause"] for row in recording.report["requests"]}
    assert causes == {"on": "host_gap", "off": "unknown", "back": "unknown"}


def test_nothing_is_measured_at_level_off(engine):
    wattline.set_level("off")
    with engine.request("a", 5) as request, engine.step() as step, engine.lane("decode"):
        step.decode(request)
    assert (request.metrics(), request.energy(), engine.energy()) == (None, None, None)
    assert (outcomes(engine), engine.metrics().steps) == ({}, 0)


def test_the_scheduler_and_the_caches(engine):
    assert (engine.metrics().kv_blocks_free, engine.metrics().state_slots_total) == (None, None)
    engine.tick(pending=1, active=2, prefilling=3, swapped=4)
    engine.tick()
    for times, event in enumerate(
        ("stream_sync", "blocking_copy", "graph_capture", "graph_replay")
    ):
        engine.count(event, 5 + times)
    engine.kv_blocks(9, 10)
    engine.state_slots(11, 12)
    for hit_tokens in (0, 6, 7):
        engine.prefix_lookup(hit_tokens)
    expected = {
        "pending": 1,
        "active": 2,
        "prefilling": 3,
        "swapped": 4,
        "ticks": 2,
        "stream_syncs": 5,
        "blocking_copies": 6,
        "graph_captures": 7,
        "graph_replays": 8,
        "kv_blocks_free": 9,
        "kv_blocks_total": 10,
        "state_slots_used": 11,
        "state_slots_total": 12,
        "prefix_hits": 2,
        "prefix_misses": 1,
        "prefix_hit_tokens": 13,
    }
    assert {name: getattr(engine.metrics(), name) for name in expected} == expected


def test_a_phase_is_a_block_a_decorator_or_a_duration(engine):
    assert engine.phase_times("schedule").max is None
    engine.phase("schedule")(lambda: None)()
    with pickle.loads(pickle.dumps(engine.phase("schedule"))):
        engine.record_phase("schedule", 10**12)
    assert (engine.phase_times("schedule").count, engine.phase_times("schedule").max) == (3, 10**12)


def test_acceptance_by_depth_and_by_confidence(engine):
    for accepted in (0, 1, 3, 3):
        engine.verify(3, accepted)
    for accepted in (True, False):
        engine.draft(0.95, accepted)
    found = engine.speculation()
    assert found.acceptance_by_depth == (0.75, 0.5, 0.5)
    assert found.verify_steps == {(3, 0): 1, (3, 1): 1, (3, 3): 2}
    assert found.drafts_by_confidence == (0,) * 9 + (2,)
    assert found.acceptance_by_confidence == (None,) * 9 + (0.5,)


def test_engines_and_snapshots_are_values(engine):
    request = engine.request("a")
    engine.verify(1, 1)
    for read in (lambda: Engine(engine.model), engine.metrics, engine.speculation, request.metrics):
        assert len({read(), read(), pickle.loads(pickle.dumps(read()))}) == 1
    other = Engine(engine.model, dimensions={"replica": 1}, devices="GPU-1")
    assert pickle.loads(pickle.dumps(other)) == other != engine
    with pytest.raises(dataclasses.FrozenInstanceError):
        engine.metrics().steps = 1


def test_exit_is_silent_with_requests_and_steps_open():
    run_python("""
        wattline.Recorder("run.pftrace").start()
        engine = wattline.serving.Engine("m")
        request, step, lane = engine.request("a"), engine.step(), engine.lane("l").__enter__()
        step.decode(request)
    """)
