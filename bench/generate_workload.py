"""Run by python_serving.py where there is transformers: `generate` with and without `instrument`.

A real model's noise would hide the difference, so that is taken on a model of next to no size.
"""

import json
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers
import wattline.transformers

PROMPTS, PROMPT_TOKENS, OUTPUT_TOKENS = 8, 32, 32
IDS = torch.arange(PROMPTS * PROMPT_TOKENS).reshape(PROMPTS, -1) % 60


def generate_ns(model: Any, tokens: int) -> int:
    options = {"min_new_tokens": tokens, "max_new_tokens": tokens, "pad_token_id": 63}
    start_ns = time.thread_time_ns()
    model.generate(IDS, attention_mask=torch.ones_like(IDS), **options)
    return time.thread_time_ns() - start_ns


def added_ns(model: Any, tokens: int, rounds: int) -> float:
    def after(change: Callable[[Any], object]) -> int:
        change(model)
        return generate_ns(model, tokens)

    with_it, without = wattline.transformers.instrument, wattline.transformers.uninstrument
    return statistics.median(after(with_it) - after(without) for _ in range(rounds))


def main() -> None:
    torch.set_num_threads(1)
    shape = {"vocab_size": 64, "n_positions": 64, "n_embd": 8, "n_layer": 1, "n_head": 1}
    config = transformers.GPT2Config(**shape, bos_token_id=63, eos_token_id=63)
    tiny = transformers.GPT2LMHeadModel(config).eval()
    first_ns, all_ns = added_ns(tiny, 1, 301), added_ns(tiny, OUTPUT_TOKENS, 101)
    real = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    times = {
        "call_ns": first_ns,
        "step_ns": (all_ns - first_ns) / (OUTPUT_TOKENS - 1),
        "added_ns": all_ns,
        "real_ns": min(generate_ns(real, OUTPUT_TOKENS) for _ in range(2)),
        "output_tokens": PROMPTS * (301 + 101 * OUTPUT_TOKENS),
    }
    print(json.dumps(times))


if __name__ == "__main__":
    main()
