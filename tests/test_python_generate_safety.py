"""An instrumented model serves as before, whatever its callers or wattline do."""

import copy
import gc
import inspect
import pickle
import threading
import weakref
from concurrent.futures import CancelledError

import pytest
import wattline
from support.generate import field, subject_of, tiny_model, torch, transformers
from support.python import run_python
from wattline.transformers import Requests, instrument, uninstrument

IDS = torch.tensor([[1, 2, 3], [4, 5, 6]])


@pytest.fixture
def tiny(request):
    model = tiny_model(vocabulary=32)
    model.generation_config.suppress_tokens = [model.config.eos_token_id]
    yield from subject_of(request, model, None)


def ours(caplog):
    return [each.getMessage() for each in caplog.records if each.name == "wattline"]


def test_instrumenting_twice_counts_once_and_undoing_restores_transformers():
    def methods():
        return [dict(vars(each)) for each in transformers.GenerationMixin.__mro__]

    before, model = methods(), tiny_model(vocabulary=32)
    signature = inspect.signature(model.generate)
    wattline.set_level("basic")
    engine = instrument(model, name="twice")
    assert instrument(model) == engine
    assert inspect.signature(model.generate) == signature
    model.generate(IDS, max_new_tokens=1)
    uninstrument(model)
    uninstrument(model)
    model.generate(IDS, max_new_tokens=1)
    wattline.set_level("off")
    assert engine.metrics().completed == 2
    assert methods() == before


def test_nothing_is_measured_at_level_off(tiny):
    wattline.set_level("off")
    assert tiny.generate(IDS)[1] == []
    wattline.set_level("basic")
    assert tiny.engine.metrics().steps == 0


def test_copies_and_saved_models_hold_nothing_of_ours(tiny):
    expected, _ = tiny.generate(IDS)
    tiny.model.save_pretrained("saved")
    pickled = pickle.dumps(tiny.model)
    assert b"wattline" not in pickled
    saved = transformers.AutoModelForCausalLM.from_pretrained("saved")
    for each in (copy.deepcopy(tiny.model), pickle.loads(pickled), saved):
        assert each.generate(IDS, max_new_tokens=3).equal(expected)
    assert tiny.engine.metrics().completed == 2


def test_a_model_and_its_drafter_are_freed_without_the_cycle_collector(tiny):
    model, assistant = tiny_model(1, 32), tiny_model(2, 32)
    instrument(model, name="freed")
    references = [weakref.ref(model), weakref.ref(assistant)]
    model.generate(IDS[:1], max_new_tokens=2)  # First calls import, which leaves cycles of frames.
    model.generate(IDS[:1], max_new_tokens=2, assistant_model=assistant)
    gc.collect()
    gc.disable()
    try:
        model.generate(IDS[:1], max_new_tokens=2, assistant_model=assistant)
        del model, assistant
        assert [each() for each in references] == [None, None]
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("error", "outcome"),
    [(KeyError, "failed"), (KeyboardInterrupt, "cancelled"), (CancelledError, "cancelled")],
)
@pytest.mark.parametrize("tokens", [0, 2])
def test_an_exception_ends_the_requests_and_reaches_the_caller(tiny, error, outcome, tokens):
    def interrupt(ids, scores):
        if ids.shape[1] == 3 + tokens:
            raise error
        return scores

    with Requests() as requests, pytest.raises(error):
        tiny.model.generate(IDS, max_new_tokens=5, logits_processor=[interrupt])
    metrics = [each.metrics() for each in requests]
    assert field(metrics, "outcome") == [outcome] * 2
    assert field(metrics, "output_tokens") == [tokens] * 2
    assert (tiny.engine.metrics().steps, tiny.engine.metrics().active) == (tokens + 1, 0)


@pytest.mark.parametrize(
    ("inputs", "options", "failed"), [(IDS, {"spam": 1}, 2), ("text", {}, 1), (IDS[0], {}, 1)]
)
def test_a_call_that_is_refused_fails_and_recording_goes_on(tiny, caplog, inputs, options, failed):
    with pytest.raises((ValueError, AttributeError, IndexError, RuntimeError)):
        tiny.model.generate(inputs, max_new_tokens=1, **options)
    tiny.generate(IDS)
    assert (tiny.engine.metrics().failed, tiny.engine.metrics().completed) == (failed, 2)
    assert ours(caplog) == []


@pytest.mark.parametrize("method", ["__init__", "begin_loop", "sampled", "turn", "end"])
def test_an_error_of_ours_switches_off_with_one_message(tiny, caplog, monkeypatch, method):
    expected, _ = tiny.generate(IDS)
    monkeypatch.setattr(f"wattline._generate_call.Call.{method}", lambda *_: {}["secret"])
    for _ in range(2):
        assert tiny.model.generate(IDS, max_new_tokens=3).equal(expected)
    (message,) = ours(caplog)
    assert "KeyError" in message
    assert "secret" not in message
    after = tiny.engine.metrics()
    assert (after.completed, after.pending + after.active + after.prefilling) == (2, 0)


@pytest.mark.parametrize("method", ["__init__", "begin_loop", "sampled", "turn"])
def test_a_timeout_inside_our_code_reaches_the_caller(tiny, caplog, monkeypatch, time_out, method):
    with monkeypatch.context() as patch, pytest.raises(TimeoutError):  # noqa: PT012
        patch.setattr(f"wattline._generate_call.Call.{method}", time_out)
        tiny.model.generate(IDS, max_new_tokens=3)
    tiny.generate(IDS)
    after = tiny.engine.metrics()
    assert (after.completed, after.pending + after.active + after.prefilling) == (2, 0)
    assert ours(caplog) == []


def test_an_error_in_cleaning_up_after_ours_does_not_reach_the_caller(tiny, caplog, monkeypatch):
    expected, _ = tiny.generate(IDS)
    for method in ("sampled", "abandon"):
        monkeypatch.setattr(f"wattline._generate_call.Call.{method}", lambda *_: 1 / 0)
    assert tiny.generate(IDS)[0].equal(expected)
    assert len(ours(caplog)) == 1


def test_a_custom_loop_is_left_out_with_one_message(tiny, caplog):
    for _ in range(2):
        assert tiny.generate(IDS, custom_generate=lambda model, input_ids, **_: 7) == (7, [])
    assert len(ours(caplog)) == 1
    assert len(tiny.generate(IDS)[1]) == 2


def test_continuous_batching_is_left_out_with_one_message(tiny, caplog):
    for _ in range(2):
        assert tiny.model.init_continuous_batching().model is tiny.model
    (message,) = ours(caplog)
    assert "continuous batching" in message


def test_a_step_stays_open_until_its_tokens_have_reached_the_host(tiny, monkeypatch):
    passes, ended = [], []

    class OnePassLate(wattline._generate_prompts.HostCopy):
        def __init__(self, tensor):
            super().__init__(tensor)
            self.passes = len(passes)

        def has_arrived(self):
            return len(passes) > self.passes

    monkeypatch.setattr("wattline._generate_call.HostCopy", OnePassLate)
    tiny.model.register_forward_pre_hook(lambda *_: ended.append(tiny.engine.metrics().steps))
    tiny.model.register_forward_hook(lambda *_: passes.append(None))
    _, metrics = tiny.generate(IDS, max_new_tokens=4)
    assert ended == [0, 0, 1, 2]
    assert field(metrics, "output_tokens") == [4, 4]


def test_threads_take_the_block_that_they_were_started_in(tiny):
    together = threading.Barrier(3, timeout=120)

    def meet(ids, scores):
        together.wait()
        return scores

    blocks, threads = [], []
    for number in range(3):
        options = {"inputs": IDS[:1, number:], "max_new_tokens": 3, "logits_processor": [meet]}
        with Requests(f"thread-{number}") as requests:
            threads.append(threading.Thread(target=tiny.model.generate, kwargs=options))
        blocks.append(requests)
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    found = [
        (each.id, each.metrics().prompt_tokens, each.metrics().output_tokens) for (each,) in blocks
    ]
    assert found == [("thread-0", 3, 3), ("thread-1", 2, 3), ("thread-2", 1, 3)]


def test_a_method_that_is_kept_does_not_bill_its_first_block_for_ever(tiny):
    with Requests(tenant="first") as requests:
        generate = tiny.model.generate
        generate(IDS, max_new_tokens=1)
    generate(IDS, max_new_tokens=1)
    assert len(requests) == 2


def test_the_bill_is_by_the_tenants_of_the_rows(tiny):
    with wattline.Recorder("run.pftrace", "basic"):
        with Requests([7, "x\0"], tenant=["acme", "zenith"], dimensions={"plan": "free"}):
            tiny.model.generate(IDS, max_new_tokens=2)
        with Requests(tenant="acme", dimensions={"plan": "free"}):
            tiny.model.generate(IDS, max_new_tokens=3)
    report = wattline.read("run.pftrace", by=["tenant", "plan"])
    bill = {(row.tenant, row.plan): (row.requests, row.output_tokens) for row in report.bill}
    assert bill == {("acme", "free"): (3, 8), ("zenith", "free"): (1, 2)}
    assert {"7", "x\\x00"} < {row.id for row in report.requests}


@pytest.mark.parametrize(
    ("call", "argument"),
    [
        (lambda: instrument(torch.nn.Linear(1, 1)), "model"),
        (lambda: instrument(tiny_model(vocabulary=32), name=3), "name"),
        (lambda: Requests(1.5), "id"),
        (lambda: Requests(tenant=["a", b"b"]), "tenant"),
        (lambda: Requests(dimensions={"gpu": 1}), "dimensions"),
    ],
)
def test_a_bad_argument_is_named(call, argument):
    with pytest.raises((TypeError, ValueError), match=f"^{argument}"):
        call()


def test_naming_requests_imports_no_framework():
    run_python("""
        wattline.transformers.Requests(tenant="acme")
        assert not {"torch", "transformers"} & set(sys.modules)
    """)
