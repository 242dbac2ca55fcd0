import pytest
import wattline
from wattline.serving import Engine

CALLS = [
    (TypeError, "model", "Engine(3)"),
    (ValueError, "model", "Engine('')"),
    (ValueError, "dimensions", "Engine('m', dimensions={'gpu': 1})"),
    (TypeError, "devices", "Engine('m', devices=[0])"),
    (ValueError, "devices", "Engine('m', devices=[''])"),
    (TypeError, "id", "engine.request(None)"),
    (TypeError, "id", "engine.request(True)"),
    (ValueError, "prompt_tokens", "engine.request('a', -1)"),
    (ValueError, "prompt_tokens", "engine.request('a', 2**32)"),
    (TypeError, "prompt_tokens", "engine.request('a', 1.0)"),
    (ValueError, "cached_tokens", "engine.request('a', 1, cached_tokens=2)"),
    (TypeError, "tenant", "engine.request('a', tenant=1.5)"),
    (ValueError, "dimensions", "engine.request('a', dimensions={'thread': 1})"),
    (ValueError, "arrival_ns", "engine.request('a', arrival_ns=-1)"),
    (TypeError, "shares_id", "engine.request('a', shares_id=1)"),
    (ValueError, "tokens", "request.cached(-1)"),
    (TypeError, "swapped", "request.preempt(1)"),
    (ValueError, "outcome", "request.finish('done')"),
    (ValueError, "wait", "request.energy(float('nan'))"),
    (TypeError, "request", "step.decode('a')"),
    (TypeError, "request", "step.decode(type(request).__new__(type(request)))"),
    (ValueError, "request", "step.decode(Engine('other').request('a'))"),
    (TypeError, "tokens", "step.decode(request, True)"),
    (ValueError, "tokens", "step.prefill(request, -1)"),
    (ValueError, "accepted", "step.verify(request, 1, 2)"),
    (ValueError, "accepted", "step.verify(request, 2, 2, tokens=1)"),
    (TypeError, "requests", "step.batch(request)"),
    (TypeError, "requests", "step.batch([request, None])"),
    (ValueError, "decode", "step.batch([request], decode=[1, 1])"),
    (TypeError, "decode", "step.batch([request], decode={1})"),
    (TypeError, "prefill", "step.batch([request], prefill=[None])"),
    (ValueError, "accepted", "step.batch([request], drafts=1, accepted=1)"),
    (ValueError, "start_ns", "engine.record_step([], start_ns=2, end_ns=1)"),
    (ValueError, "pending", "engine.tick(pending=-1)"),
    (TypeError, "name", "engine.phase(None)"),
    (ValueError, "name", "engine.lane('')"),
    (TypeError, "stream", "engine.lane('a', 'default')"),
    (ValueError, "event", "engine.count('sync')"),
    (ValueError, "free", "engine.kv_blocks(2, 1)"),
    (ValueError, "used", "engine.state_slots(2, 1)"),
    (ValueError, "accepted", "engine.verify(1, 2)"),
    (ValueError, "confidence", "engine.draft(1.5, True)"),
    (ValueError, "price_per_kwh", "engine.energy(-1)"),
    (TypeError, "request", "wattline.read('.', request=1.5)"),
    (TypeError, "spread_idle", "wattline.read('.', spread_idle='yes')"),
]


def test_another_engines_request_is_named():
    engine = Engine("bad arguments")
    batch = [engine.request("own"), Engine("other").request("stray")]
    with pytest.raises(ValueError, match="must belong to this engine, but 'stray' is another's"):
        engine.step().batch(batch)


@pytest.mark.parametrize("level", ["off", "basic"])
def test_a_bad_argument_is_named_and_adds_nothing(level):
    wattline.set_level(level)
    try:
        engine = Engine("bad arguments")
        with engine.request("a") as request, engine.step() as step:
            names = {"engine": engine, "request": request, "step": step}
            for error, argument, call in CALLS:
                with pytest.raises(error, match=rf"^(each of )?{argument}\b"):
                    eval(call, globals(), names)
        assert engine.metrics().output_tokens == 0
    finally:
        wattline.set_level("off")
