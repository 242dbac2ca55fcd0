"""What vLLM's requests are called, how they end, and that the plugin leaves the engine alone."""

import time
import weakref
from pathlib import Path

import pytest
from support.perfetto_proto import inflated
from support.vllm_engine import needs_vllm, requests
from support.wattline import report

pytestmark = needs_vllm


def test_a_request_has_its_clients_id_its_tenant_and_the_served_name(start):
    from vllm.lora.request import LoRARequest

    engine = start(enable_lora=True)
    engine.record(
        lambda: engine.ask("3_a-0123abcd", 9, tenant="acme"),
        lambda: engine.ask("tuned", 9, lora_request=LoRARequest("legal", 1, "nowhere")),
    )
    common = {"model": "made-up", "replica": 0}
    assert requests(report("run.pftrace", "--request", "3_a-0123abcd"), "dimensions") == {
        "3_a-0123abcd": (common | {"tenant": "acme"},)
    }
    assert requests(report("run.pftrace"))["tuned"]["dimensions"] == common | {"adapter": "legal"}


def test_each_of_n_answers_is_a_request_with_the_same_id(start):
    engine = start()
    result = engine.record(lambda: engine.ask("a", 9, 5, sampling={"n": 3}))
    assert [(row["id"], row["output_tokens"]) for row in result["requests"]] == [("a", 5)] * 3


def test_no_id_or_tenant_loses_a_request(start):
    engine = start()
    texts = ["a\0b", "\ud800", "é" * 5000, "", "(other)", "\n\x1b[2J"]
    tenants = [*texts, 7, True, 1.5, ["acme"], {"a": 1}]
    result = engine.record(
        lambda: [engine.ask(f"r{at}", 9, tenant=each) for at, each in enumerate(tenants)],
        lambda: [engine.ask(f"id{each}", 9, tenant="ids") for each in texts],
        names_cut=2,
    )
    counts = {row["dimensions"].get("tenant"): row["completed"] for row in result["bill"]}
    assert sum(counts.values()) == len(tenants) + len(texts)
    assert (counts["7"], counts["(invalid)"], counts[None], counts["ids"]) == (1, 4, 1, len(texts))


def test_nothing_else_of_a_request_is_recorded(start):
    from vllm import SamplingParams

    engine = start()
    params = SamplingParams(stop=["secret"], extra_args={"tenant": "acme", "key": "secret"})
    prompt = {"prompt": "t1 secret t2", "cache_salt": "secret"}
    engine.record(lambda: engine.ask("a", prompt, params=params, session_id="secret"))
    recorded = inflated(Path("run.pftrace").read_bytes())
    assert b"acme" in recorded
    assert b"secret" not in recorded
    assert b"t101" not in recorded


def test_time_before_the_scheduler_is_time_in_the_queue(start):
    engine = start()
    result = engine.record(
        lambda: engine.ask("waited", 9, arrival_time=time.time() - 1000),
        lambda: engine.ask("future", 9, arrival_time=time.time() + 1000),
        lambda: engine.ask("other clock", 9, arrival_time=12.5),
    )
    thousands = {id: round(ns / 1e12) for id, (ns,) in requests(result, "queue_ns").items()}
    assert thousands == {"waited": 1, "future": 0, "other clock": 0}


def test_outcomes_are_those_that_the_clients_saw(start):
    engine = start(max_num_seqs=3)
    result = engine.record(
        lambda: engine.ask("stop string", 9, 50, sampling={"stop": ["t106"]}),
        lambda: engine.ask("left", 9, 50),
        lambda: engine.ask("error", 9, 50),
        lambda: engine.ask("never ran", 9, sampling={"stop": ["t106"]}),
        lambda: engine.step(3),
        lambda: engine.front.abort_request(["left", "never ran"]),
        lambda: engine.scheduler.encoder_cache_mismatch_reqs.add(engine.inner_ids["error"]),
    )
    assert engine.answers["stop string"].outputs[0].finish_reason == "stop"
    assert engine.answers["error"].outputs[0].finish_reason == "error"
    assert requests(result, "outcome") == {
        "stop string": ("completed",),
        "left": ("cancelled",),
        "error": ("failed",),
        "never ran": ("cancelled",),
    }


def test_a_recording_that_begins_late_has_what_is_left_of_the_requests_under_way(start):
    engine = start(async_scheduling=False, max_num_seqs=1)
    engine.ask("running", 9, 10)
    engine.ask("waiting", 9, 10)
    engine.step(4)
    result = engine.record()
    assert requests(result, "prompt_tokens", "output_tokens", "outcome") == {
        "running": (0, 6, "completed"),
        "waiting": (9, 10, "completed"),
    }
    assert [id for id, row in requests(result).items() if "partial" in row["dimensions"]] == [
        "running"
    ]


def test_a_subclass_that_overrides_the_scheduler_is_recorded_once(start):
    from vllm.v1.core.sched.async_scheduler import AsyncScheduler

    class Mine(AsyncScheduler):
        def add_request(self, request):
            if not request.request_id.startswith("refused"):
                super().add_request(request)

        def schedule(self, *arguments):
            return super().schedule(*arguments)

    engine = start(scheduler_cls=Mine)
    result = engine.record(lambda: engine.ask("a", 9), lambda: engine.ask("refused", 9))
    assert isinstance(engine.scheduler, Mine)
    assert requests(result, "output_tokens", "steps") == {"a": (4, 4)}


def test_a_fault_of_the_plugins_switches_it_off_and_the_answers_still_come(
    start, monkeypatch, caplog
):
    engine = start()
    monkeypatch.setattr("wattline._vllm_watch.Watch._record", lambda *_: {}["secret"])
    engine.record(
        lambda: engine.ask("a", 9), engine.drain, lambda: engine.ask("b", 9), unfinished_requests=1
    )
    assert [each.outputs[0].text for each in engine.answers.values()] == [
        " t100 t101 t102 t103"
    ] * 2
    [said] = [each.message for each in caplog.records if each.name == "wattline"]
    assert "KeyError" in said
    assert "secret" not in said
    caplog.clear()


def test_vllms_own_exception_passes_unchanged_and_the_plugin_goes_on(start, monkeypatch):
    engine, error = start(), KeyError()

    def fail():
        raise error

    def fail_once():
        with monkeypatch.context() as patch:
            patch.setattr(engine.scheduler.kv_cache_manager, "new_step_starts", fail)
            with pytest.raises(KeyError) as raised:
                engine.step()
        assert raised.value is error

    result = engine.record(lambda: engine.ask("a", 9), fail_once)
    assert requests(result, "output_tokens") == {"a": (4,)}


def test_nothing_is_kept_of_requests_that_have_ended(start):
    engine, sources = start(), []

    def ask():
        for number in range(20):
            engine.ask(f"r{number}", 9, number + 1)
        sources.extend(map(weakref.ref, engine.scheduler.requests.values()))
        engine.step(5)
        engine.front.abort_request(["r10", "r11"])

    engine.record(ask)
    watch = vars(engine.scheduler._wattline_watch)
    assert (len(watch["_open"]), len(watch["_under_way"])) == (0, 0)
    assert [each() for each in sources] == [None] * 20
