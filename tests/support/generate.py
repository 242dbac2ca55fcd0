"""Real models for the tests of `generate`. Importing this skips a file where there is no torch."""

import functools

import pytest
import wattline

torch = pytest.importorskip("torch", reason="`make test-frameworks` runs these")
transformers = pytest.importorskip("transformers")
torch.set_num_threads(1)

PROMPTS = ["Hello", "The capital of France is the city of", "One, two, three,"]


@functools.cache
def load(name="distilbert/distilgpt2"):
    kind = "AutoModelForSeq2SeqLM" if "t5" in name else "AutoModelForCausalLM"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return getattr(transformers, kind).from_pretrained(name), tokenizer


def tiny_model(seed=0, vocabulary=50257):
    torch.manual_seed(seed)
    config = transformers.GPT2Config(
        vocab_size=vocabulary,
        n_positions=64,
        n_embd=8,
        n_layer=1,
        n_head=1,
        bos_token_id=vocabulary - 1,
        eos_token_id=vocabulary - 1,
    )
    return transformers.GPT2LMHeadModel(config).eval()


class Subject:
    """An instrumented model with an engine of its own."""

    def __init__(self, model, tokenizer, name):
        self.model, self.tokenizer = model, tokenizer
        self.engine = wattline.transformers.instrument(model, name=name)

    def encode(self, prompts=PROMPTS, side="left"):
        return self.tokenizer(prompts, return_tensors="pt", padding=True, padding_side=side)

    def lengths(self, prompts=PROMPTS):
        return [len(self.tokenizer(each).input_ids) for each in prompts]

    def generate(self, *arguments, max_new_tokens=3, **keywords):
        """Gives the output, and the metrics of its requests."""
        with wattline.transformers.Requests() as requests:
            output = self.model.generate(*arguments, max_new_tokens=max_new_tokens, **keywords)
        return output, [each.metrics() for each in requests]


def subject_of(request, model, tokenizer):
    wattline.set_level("basic")
    yield Subject(model, tokenizer, request.node.name)
    wattline.transformers.uninstrument(model)
    wattline.set_level("off")


def field(metrics, name):
    return [getattr(each, name) for each in metrics]


def up_to(token, rows):
    """The length of each row, up to and with its first `token`."""
    return [row.index(token) + 1 if token in row else len(row) for row in rows.tolist()]
