"""Who shared each step of vLLM's real schedulers, and with how many tokens."""

import random

import pytest
import wattline
from support.vllm_engine import needs_vllm, requests

pytestmark = needs_vllm

SCHEDULERS = {
    "in turn": {"async_scheduling": False},
    "ahead": {"async_scheduling": True},
    "pipeline": {"async_scheduling": False, "pipeline_parallel_size": 2},
    "pipeline ahead": {"async_scheduling": True, "pipeline_parallel_size": 2},
}
DRAFTS = {"method": "ngram", "num_speculative_tokens": 3, "prompt_lookup_max": 3}
SMALL_CACHE = {"num_gpu_blocks_override": 9, "max_model_len": 128}  # 8 blocks of 16 tokens.
TOKENS = ("prompt_tokens", "cached_tokens", "prefill_tokens", "output_tokens")

each_scheduler = pytest.mark.parametrize("mode", SCHEDULERS.values(), ids=SCHEDULERS)


def test_a_long_prompt_is_prefilled_in_chunks_beside_a_decode(start):
    engine = start(async_scheduling=False, max_num_batched_tokens=33, max_num_seqs=4)
    result = engine.record(
        lambda: engine.ask("short", 5, 10), engine.step, lambda: engine.ask("long", 97, 2)
    )
    # 32, 32, 32 and then 1 of the prompt, which gives the first token.
    assert requests(result, *TOKENS, "steps", "outcome") == {
        "short": (5, 0, 5, 10, 10, "completed"),
        "long": (97, 0, 97, 2, 5, "completed"),
    }
    assert requests(result)["short"]["stalled_behind"] is not None


@each_scheduler
def test_a_shared_prefix_is_cached(start, mode):
    engine = start(**mode)
    result = engine.record(
        lambda: engine.ask("first", [1] * 70),
        engine.drain,
        lambda: engine.ask("second", [1] * 40 + [2] * 10),
    )
    assert requests(result, *TOKENS) == {"first": (70, 0, 70, 4), "second": (50, 32, 18, 4)}


def test_an_external_caches_tokens_are_cached(start):
    from vllm.config import KVTransferConfig

    connector = KVTransferConfig(
        kv_connector="ExternalCache",
        kv_role="kv_both",
        kv_connector_module_path="support.vllm_fakes",
    )
    engine = start(kv_transfer_config=connector)
    result = engine.record(lambda: engine.ask("a", 100))
    assert requests(result, *TOKENS) == {"a": (100, 48, 52, 4)}


def test_work_that_a_preemption_lost_is_redone(start):
    engine = start(async_scheduling=False, enable_prefix_caching=False, **SMALL_CACHE)
    result = engine.record(lambda: engine.ask("stays", 60, 20), lambda: engine.ask("goes", 60, 20))
    # Both fill their four blocks, and the fifth token of each has no room.
    assert requests(result, "preemptions", "prefill_tokens", "output_tokens") == {
        "stays": (0, 60, 20),
        "goes": (1, 60 + 65, 20),
    }
    goes = requests(result)["goes"]
    assert goes["redone_tokens"] in (64, 65)  # The newest token had been sampled, not computed.
    assert goes["in_preemption_ns"] > 0


@pytest.mark.parametrize("is_ahead", [False, True])
def test_drafts_are_counted_with_how_many_were_accepted(start, is_ahead):
    name = f"drafts {is_ahead}"
    engine = start(async_scheduling=is_ahead, speculative_config=DRAFTS, served_model_name=name)
    # One token from the prefill, and then 0, 1, 3 and 3 drafts with one more each.
    result = engine.record(lambda: engine.ask("a", 20, 12))
    wasted_steps = len(engine.model.batches) - 5
    assert wasted_steps == is_ahead
    assert requests(result, "output_tokens", "rejected_tokens") == {"a": (12, 5)}
    assert result["bill"][0]["rejected_tokens"] == 5 + 4 * wasted_steps
    ours = wattline.serving.Engine(name, dimensions={"replica": 0}).speculation()
    assert dict(ours.verify_steps) == {(3, 0): 1 + wasted_steps, (3, 1): 1, (3, 3): 2}


def test_a_stop_token_cuts_a_steps_output(start):
    engine = start(async_scheduling=False, speculative_config=DRAFTS)
    # The steps give t100, t101, t102 t103, and t104 to t107.
    result = engine.record(lambda: engine.ask("a", 20, 50, sampling={"stop_token_ids": [105]}))
    assert requests(result, "output_tokens", "outcome") == {"a": (6, "completed")}


def test_a_step_that_was_scheduled_before_a_stop_is_thrown_away(start):
    engine = start(async_scheduling=True)
    result = engine.record(lambda: engine.ask("a", 20, 50, sampling={"stop_token_ids": [102]}))
    assert len(engine.model.batches) == 4
    [bill] = result["bill"]
    assert (bill["output_tokens"], bill["rejected_tokens"], bill["completed"]) == (3, 1, 1)


def test_a_request_that_is_aborted_during_a_step_is_charged_for_it(start):
    engine = start(async_scheduling=False)

    def abort_during_next_step():
        engine.model.during_step = lambda: engine.front.abort_request(["a"])

    result = engine.record(
        lambda: engine.ask("a", 20, 50), lambda: engine.step(3), abort_during_next_step
    )
    [bill] = result["bill"]
    assert (bill["output_tokens"], bill["rejected_tokens"], bill["cancelled"]) == (3, 1, 1)


def test_a_pooling_request_has_no_output(start):
    from vllm import PoolingParams

    engine = start(runner="pooling", convert="embed", max_num_batched_tokens=32, max_num_seqs=4)
    params = PoolingParams(task="embed", extra_kwargs={"tenant": "acme"})
    result = engine.record(lambda: engine.ask("a", 70, params=params))
    assert requests(result, *TOKENS, "ttft_ns", "outcome") == {
        "a": (70, 0, 70, 0, None, "completed")
    }
    assert [row["dimensions"] for row in result["bill"]] == [{"tenant": "acme"}]


def test_the_schedulers_state_and_its_cache_are_told(start):
    engine = start(
        async_scheduling=False,
        served_model_name="state",
        max_num_seqs=2,
        max_num_batched_tokens=40,
        **SMALL_CACHE,
    )
    ours = wattline.serving.Engine("state", dimensions={"replica": 0})
    with wattline.Recorder("run.pftrace", level="basic"):
        engine.ask("decodes", [1] * 20, 9)
        engine.step()
        engine.ask("prefills", [1] * 80)
        engine.ask("waits", 10)
        engine.step()
        now = ours.metrics()
        engine.drain()
        end = ours.metrics()
    assert (now.pending, now.active, now.prefilling, now.ticks, now.steps) == (1, 1, 1, 2, 2)
    # Two blocks hold 21 tokens, and three more the 39 that follow the one that is shared.
    assert (now.kv_blocks_free, now.kv_blocks_total) == (3, 8)
    assert (now.prefix_hits, now.prefix_misses, now.prefix_hit_tokens) == (1, 1, 16)
    assert (end.pending, end.active, end.prefilling, end.kv_blocks_free) == (0, 0, 0, 8)
    # The last turn only tells the workers what has finished, and is no step.
    assert end.steps == len(engine.model.batches) == end.ticks - 1
    assert ours.phase_times("schedule").count == ours.phase_times("update").count == end.ticks


@each_scheduler
@pytest.mark.parametrize("drafts", [None, DRAFTS], ids=["plain", "drafts"])
def test_a_crowd_is_billed_what_the_model_computed_and_the_clients_got(start, mode, drafts):
    engine = start(
        speculative_config=drafts, max_num_batched_tokens=48, max_num_seqs=8, **SMALL_CACHE, **mode
    )
    dice, sources = random.Random(5), {}

    def crowd():
        for number in range(60):
            id = f"r{number}"
            prompt = [dice.randrange(3)] * dice.randrange(1, 40) + [9] * dice.randrange(20)
            stops = {"stop_token_ids": [100 + dice.randrange(60)]}
            engine.ask(id, prompt, dice.randrange(1, 50), sampling=stops)
            sources[id] = engine.scheduler.requests[engine.inner_ids[id]]
            engine.step(dice.randrange(12))
            if number % 7 == 6:
                engine.front.abort_request([f"r{number - dice.randrange(4)}"])
            if number % 20 == 19:
                engine.scheduler.reset_prefix_cache(reset_running_requests=True)

    result = engine.record(crowd)
    assert sum(each.num_preemptions for each in sources.values()) > 10
    done = {id: each for id, each in engine.answers.items() if each.finished}
    assert 45 < len(done) < 60
    rows = requests(result, "prompt_tokens", "cached_tokens", "output_tokens", "preemptions")
    assert {id: rows[id] for id in done} == {
        id: (
            len(each.prompt_token_ids),
            each.num_cached_tokens,
            len(each.outputs[0].token_ids),
            # One that ends with an output that was under way has lost nothing by its preemption.
            engine.model.admissions[engine.inner_ids[id]] - 1,
        )
        for id, each in done.items()
    }
    [bill] = result["bill"]
    assert (bill["completed"], bill["cancelled"]) == (len(done), 60 - len(done))
    assert bill["prefill_tokens"] == engine.model.prefilled.total()
    assert bill["output_tokens"] == sum(each.num_output_tokens for each in sources.values())
