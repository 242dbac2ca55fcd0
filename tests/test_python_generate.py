"""What `generate` is counted as, on real models."""

import threading
from pathlib import Path

import pytest
import wattline
from support.generate import (
    PROMPTS,
    field,
    load,
    subject_of,
    tiny_model,
    torch,
    transformers,
    up_to,
)
from support.perfetto_proto import inflated


@pytest.fixture
def gpt2(request):
    yield from subject_of(request, *load())


@pytest.fixture
def t5(request):
    yield from subject_of(request, *load("google-t5/t5-small"))


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("has_mask", [True, False])
def test_prompts_are_as_long_as_the_tokenizer_says(gpt2, side, has_mask):
    inputs = gpt2.encode(side=side)
    if not has_mask:
        del inputs["attention_mask"]
    _, metrics = gpt2.generate(**inputs, max_new_tokens=1)
    assert field(metrics, "prompt_tokens") == gpt2.lengths()
    assert gpt2.engine.metrics().prefill_tokens == sum(gpt2.lengths())


@pytest.mark.parametrize("count", [1, 2])
def test_a_start_token_that_also_pads_is_part_of_the_prompt(gpt2, count):
    prompts = [gpt2.tokenizer.bos_token + each for each in PROMPTS[:count]]
    _, metrics = gpt2.generate(gpt2.encode(prompts).input_ids, max_new_tokens=1)
    assert field(metrics, "prompt_tokens") == gpt2.lengths(prompts)


def test_each_row_ends_at_its_own_end_token(gpt2):
    inputs = gpt2.encode()
    width = inputs.input_ids.shape[1]
    end = gpt2.model.generate(**inputs, max_new_tokens=2)[1, -1].item()
    before = gpt2.engine.metrics()
    output, metrics = gpt2.generate(**inputs, max_new_tokens=5, eos_token_id=end)
    lengths = up_to(end, output[:, width:])
    assert len(set(lengths)) > 1
    assert field(metrics, "output_tokens") == lengths
    assert field(metrics, "outcome") == ["completed"] * 3
    assert metrics[lengths.index(min(lengths))].e2e_ns < metrics[lengths.index(5)].e2e_ns
    after = gpt2.engine.metrics()
    assert after.steps - before.steps == 5
    assert after.batch_size.sum - before.batch_size.sum == sum(lengths)


def test_each_row_ends_at_its_own_stopping_criterion(gpt2):
    inputs = gpt2.encode()
    ends = inputs.input_ids.shape[1] + torch.tensor([3, 1, 2])
    criteria = [lambda ids, scores: ends == ids.shape[1]]
    _, metrics = gpt2.generate(**inputs, max_new_tokens=9, stopping_criteria=criteria)
    assert field(metrics, "output_tokens") == [3, 1, 2]


@pytest.mark.parametrize("kind", ["alone", "padded", "lookup", "assistant"])
def test_the_first_token_comes_between_its_logits_and_the_streamers_clock(gpt2, kind):
    prompts = PROMPTS if kind == "padded" else PROMPTS[:1]
    options = {
        "lookup": {"prompt_lookup_num_tokens": 2},
        "assistant": {"assistant_model": tiny_model()},
    }.get(kind, {})
    scored, streamed = [], []

    def note_time(ids, scores):
        scored.append(wattline.now())
        return scores

    class Streamer:
        def put(self, tokens):
            streamed.append(wattline.now())

        def end(self):
            streamed.append(wattline.now())

    inputs = gpt2.encode(prompts)
    called = wattline.now()
    _, rows = gpt2.generate(**inputs, logits_processor=[note_time], streamer=Streamer(), **options)
    prompt, first_token, *_, ended = streamed
    last_logits = max(each for each in scored if each < first_token)
    assert field(rows, "prompt_tokens") == gpt2.lengths(prompts)
    for metrics in rows:
        assert last_logits - prompt <= metrics.ttft_ns <= first_token - called
        assert scored[-1] - prompt <= metrics.e2e_ns <= ended - called
        assert metrics.output_tokens == 3


@pytest.mark.parametrize(
    "options", [{}, {"do_sample": True}, {"num_beams": 2}, {"prompt_lookup_num_tokens": 2}], ids=str
)
def test_outputs_are_unchanged(gpt2, options):
    def generate():
        torch.manual_seed(1)
        return gpt2.model.generate(**gpt2.encode(PROMPTS[2:]), max_new_tokens=4, **options).tolist()

    recorded = generate()
    wattline.transformers.uninstrument(gpt2.model)
    assert generate() == recorded
    assert gpt2.engine.metrics().output_tokens == 4


@pytest.mark.parametrize("drafter", ["lookup", "itself", "stranger"])
def test_assisted_decoding_counts_drafts_and_what_was_accepted(gpt2, drafter):
    inputs = gpt2.encode(["a b c a b c a b c a"])
    width = inputs.input_ids.shape[1]
    assistant = {"lookup": None, "itself": gpt2.model, "stranger": tiny_model()}[drafter]
    options = {"assistant_model": assistant} if assistant else {"prompt_lookup_num_tokens": 3}
    passes, put = [], []

    def note_pass(model, arguments, keywords):
        # A drafter asks for the logits of one position, and a verification for drafts + 1.
        passes.append(keywords["logits_to_keep"] - 1)

    class Streamer:
        def put(self, tokens):
            put.append((passes[-1] if passes else None, tokens.numel() - 1))

        def end(self):
            pass

    with gpt2.model.register_forward_pre_hook(note_pass, with_kwargs=True):
        output, (metrics,) = gpt2.generate(
            **inputs, max_new_tokens=6, streamer=Streamer(), **options
        )
    steps = put[1:]
    drafted = [each for each in steps if each[0]]
    assert drafted
    assert gpt2.engine.speculation().verify_steps == {each: drafted.count(each) for each in drafted}
    assert (metrics.prompt_tokens, metrics.output_tokens) == (width, output.shape[1] - width)
    assert metrics.rejected_tokens == sum(drafts - accepted for drafts, accepted in steps)
    assert (gpt2.engine.metrics().steps, gpt2.engine.metrics().completed) == (len(steps), 1)

    _, (unstreamed,) = gpt2.generate(**inputs, max_new_tokens=6, **options)
    assert (unstreamed.output_tokens, unstreamed.rejected_tokens) == (6, metrics.rejected_tokens)


def test_the_drafters_time_is_inside_the_steps(gpt2):
    assistant, times = tiny_model(), []
    drafter = wattline.transformers.instrument(assistant, name="drafter")
    assistant.register_forward_pre_hook(lambda *_: times.append(-wattline.now()))
    assistant.register_forward_hook(lambda *_: times.append(wattline.now()))
    with (
        gpt2.model.register_forward_pre_hook(lambda *_: times.append(-wattline.now())),
        gpt2.model.register_forward_hook(lambda *_: times.append(wattline.now())),
    ):
        gpt2.generate(**gpt2.encode(PROMPTS[:1]), assistant_model=assistant)
    wattline.transformers.uninstrument(assistant)
    assert gpt2.engine.metrics().step_ns.sum >= sum(times)
    assert (drafter.metrics().steps, drafter.metrics().completed) == (0, 0)


@pytest.mark.parametrize("kind", ["DynamicCache", "StaticCache"])
def test_what_a_given_cache_holds_is_cached(gpt2, kind):
    inputs = gpt2.encode(PROMPTS[1:])
    options = {"max_cache_len": 16} if kind == "StaticCache" else {}
    cache = getattr(transformers, kind)(config=gpt2.model.config, **options)
    start = {name: tensor[:, :-2] for name, tensor in inputs.items()}
    gpt2.model.generate(**start, cache=cache, max_new_tokens=1)
    before = gpt2.engine.metrics().prefill_tokens
    _, metrics = gpt2.generate(**inputs, cache=cache)
    assert field(metrics, "prompt_tokens") == gpt2.lengths(PROMPTS[1:])
    assert field(metrics, "cached_tokens") == [each - 2 for each in gpt2.lengths(PROMPTS[1:])]
    assert gpt2.engine.metrics().prefill_tokens - before == 4


def test_each_returned_sequence_is_a_request(gpt2):
    reused = wattline.losses().get("reused_request_ids")
    with wattline.transformers.Requests(["a", "b"]) as requests:
        gpt2.model.generate(
            **gpt2.encode(PROMPTS[:2]), max_new_tokens=1, do_sample=True, num_return_sequences=2
        )
    short, long = gpt2.lengths(PROMPTS[:2])
    found = [(each.id, each.metrics().prompt_tokens) for each in requests]
    assert found == [("a", short), ("a", short), ("b", long), ("b", long)]
    assert wattline.losses().get("reused_request_ids") == reused


def test_embeddings_count_by_their_mask(gpt2):
    inputs = gpt2.encode()
    embeddings = gpt2.model.get_input_embeddings()(inputs.input_ids)
    _, metrics = gpt2.generate(inputs_embeds=embeddings, attention_mask=inputs.attention_mask)
    assert field(metrics, "prompt_tokens") == gpt2.lengths()
    assert field(metrics, "output_tokens") == [3] * 3


def test_no_prompt_is_the_start_token(gpt2):
    _, (metrics,) = gpt2.generate()
    assert (metrics.prompt_tokens, metrics.output_tokens) == (1, 3)


TASKS = ["translate English to German: Yes.", "translate English to German: The house is old."]


@pytest.mark.parametrize(
    "options", [{}, {"num_beams": 3}, {"num_beams": 3, "num_return_sequences": 2}], ids=str
)
def test_an_encoder_and_a_decoder_with_and_without_beams(t5, options):
    output, metrics = t5.generate(**t5.encode(TASKS, "right"), max_new_tokens=12, **options)
    copies = options.get("num_return_sequences", 1)
    lengths = up_to(t5.tokenizer.eos_token_id, output[:, 1:])
    assert len(set(lengths)) > 1
    assert field(metrics, "output_tokens") == lengths
    assert field(metrics, "prompt_tokens") == [n for n in t5.lengths(TASKS) for _ in range(copies)]


def test_the_encoders_time_is_in_the_first_step(t5):
    times = []
    with (
        t5.model.encoder.register_forward_pre_hook(lambda *_: times.append(wattline.now())),
        t5.model.decoder.register_forward_hook(lambda *_: times.append(wattline.now())),
    ):
        _, metrics = t5.generate(t5.encode(TASKS, "right").input_ids, max_new_tokens=1)
    assert t5.engine.metrics().step_ns.sum >= times[1] - times[0]
    assert field(metrics, "prompt_tokens") == t5.lengths(TASKS)


def test_what_was_encoded_before_is_cached(t5):
    inputs = t5.encode(TASKS, "right")
    encoded = t5.model.encoder(**inputs)
    _, metrics = t5.generate(encoder_outputs=encoded, attention_mask=inputs.attention_mask)
    assert field(metrics, "prompt_tokens") == field(metrics, "cached_tokens") == t5.lengths(TASKS)


def test_a_recording_holds_neither_the_prompt_nor_the_output(gpt2):
    inputs = gpt2.encode(["Zanzibar marmalade is one of the"])
    with wattline.Recorder("run.pftrace"), wattline.transformers.Requests(tenant="acme"):
        output = gpt2.model.generate(**inputs, max_new_tokens=8)
    recorded = inflated(Path("run.pftrace").read_bytes())
    answer = gpt2.tokenizer.decode(output[0, inputs.input_ids.shape[1] :]).strip()
    assert b"acme" in recorded
    assert len(answer) > 8
    assert [each for each in ("Zanzibar", "marmalade", answer) if each.encode() in recorded] == []


def test_a_text_streamer_in_another_thread_gets_what_is_counted(gpt2):
    streamer = transformers.TextIteratorStreamer(gpt2.tokenizer, skip_prompt=True, timeout=120)
    options = {**gpt2.encode(PROMPTS[2:]), "max_new_tokens": 6, "streamer": streamer}
    called = wattline.now()
    with wattline.transformers.Requests() as requests:
        thread = threading.Thread(target=gpt2.model.generate, kwargs=options)
    thread.start()
    pieces, times = zip(*((each, wattline.now()) for each in streamer), strict=True)
    thread.join()
    (metrics,) = [each.metrics() for each in requests]
    assert [metrics.output_tokens] == gpt2.lengths(["".join(pieces)]) == [6]
    assert 0 < metrics.ttft_ns <= times[0] - called


def test_a_prefill_in_chunks_is_one_step(gpt2):
    _, (metrics,) = gpt2.generate(**gpt2.encode(PROMPTS[1:2]), prefill_chunk_size=3)
    assert [metrics.prompt_tokens] == gpt2.lengths(PROMPTS[1:2])
    assert gpt2.engine.metrics().steps == metrics.output_tokens == 3


def test_beams_that_end_early_count_as_long_as_they_are_returned(gpt2):
    inputs = gpt2.encode()
    width, end = inputs.input_ids.shape[1], gpt2.tokenizer(",").input_ids[0]
    options = {"num_beams": 3, "num_return_sequences": 2, "eos_token_id": end}
    output, metrics = gpt2.generate(**inputs, max_new_tokens=5, **options)
    lengths = up_to(end, output[:, width:])
    assert len(set(lengths)) > 1
    assert field(metrics, "output_tokens") == lengths


def test_a_pipeline_takes_the_ids_in_turn(gpt2):
    pipeline = transformers.pipeline("text-generation", gpt2.model, tokenizer=gpt2.tokenizer)
    assert wattline.transformers.instrument(pipeline) == gpt2.engine
    with wattline.transformers.Requests(["a", "b", "c"]) as requests:
        pipeline(PROMPTS, max_new_tokens=2, do_sample=False, batch_size=2)
    assert [each.id for each in requests] == ["a", "b", "c"]
    assert [each.metrics().prompt_tokens for each in requests] == gpt2.lengths()
