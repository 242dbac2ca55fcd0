"""A server for gpu_serving.py: serving_workload.py mix|prefill|decode

The tenant "prefill" sends prompts, and "decode" only generates, from cached prompts. A step of the
mix runs a pass for one of them or for each, of the same shape as alone, so its true joules are
known. One pass for both would share its reads of the weights, and truly cost less.

The model has 1.1 billion parameters, or is tiny where there is no GPU. Prints the tokens computed.
"""

import json
import random
import sys
import time

import torch
import wattline.serving
from torch import nn
from torch.nn import functional

ON_GPU = torch.cuda.is_available()
LAYERS, WIDTH, HEADS, WORDS = (20, 2048, 16, 32_000) if ON_GPU else (2, 32, 2, 100)
PROMPT, BATCH, CONTEXT, OUTPUT = (2048, 64, 512, 32) if ON_GPU else (32, 4, 16, 4)
SECONDS = 10 if ON_GPU else 1
REST_SECONDS = 4 if ON_GPU else 1  # Longer than the time for which a GPU draws more after work.


class Layer:
    def __init__(self) -> None:
        self.attend_in = nn.Linear(WIDTH, 3 * WIDTH)
        self.attend_out = nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )
        self.keys, self.values = torch.randn(2, BATCH, HEADS, CONTEXT, WIDTH // HEADS)

    def __call__(self, hidden: torch.Tensor, position: int | None) -> torch.Tensor:
        """Decodes at that position of the cache, or prefills."""
        mixed = self.attend_in(functional.layer_norm(hidden, [WIDTH]))
        queries, keys, values = mixed.unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        if position is not None:
            self.keys[:, :, position], self.values[:, :, position] = keys[:, :, 0], values[:, :, 0]
            keys, values = self.keys[:, :, : position + 1], self.values[:, :, : position + 1]
        attended = functional.scaled_dot_product_attention(
            queries, keys, values, is_causal=position is None
        )
        hidden = hidden + self.attend_out(attended.transpose(1, 2).flatten(2))
        return hidden + self.feed(functional.layer_norm(hidden, [WIDTH]))


class Model:
    def __init__(self) -> None:
        self.words = nn.Embedding(WORDS, WIDTH)
        self.layers = [Layer() for _ in range(LAYERS)]

    def next_tokens(self, position: int | None) -> list[int]:
        hidden = self.words(torch.randint(WORDS, (1, PROMPT) if position is None else (BATCH, 1)))
        for layer in self.layers:
            hidden = layer(hidden, position)
        return list((hidden[:, -1] @ self.words.weight.T).argmax(-1).tolist())


class Server:
    def __init__(self, model: Model) -> None:
        self.model = model
        devices = [f"GPU-{torch.cuda.get_device_properties(0).uuid}"] if ON_GPU else None
        self.engine = wattline.serving.Engine("random", devices=devices)
        self.decoding: list[wattline.serving.Request] = []
        self.computed = {"prefill": 0, "decode": 0}

    def step(self, tenants: str) -> None:
        with self.engine.step() as step:
            if "prefill" in tenants:
                self.prefill(step)
            if "decode" in tenants:
                self.decode(step)

    def prefill(self, step: wattline.serving.Step) -> None:
        request = self.engine.request("prompt", PROMPT, tenant="prefill")
        self.model.next_tokens(None)
        step.batch([request], prefill=PROMPT, decode=1)
        request.finish()
        self.computed["prefill"] += PROMPT

    def decode(self, step: wattline.serving.Step) -> None:
        cached, done = CONTEXT - OUTPUT, self.computed["decode"] // BATCH % OUTPUT
        if done == 0:
            self.decoding = [
                self.engine.request(str(at), cached, cached_tokens=cached, tenant="decode")
                for at in range(BATCH)
            ]
        self.computed["decode"] += len(self.model.next_tokens(cached + done))
        step.batch(self.decoding, decode=1)
        if done == OUTPUT - 1:
            for request in self.decoding:
                request.finish()


def main(mode: str) -> None:
    torch.set_grad_enabled(False)
    if ON_GPU:
        torch.set_default_device("cuda")
        torch.set_default_dtype(torch.bfloat16)
    server = Server(Model())
    for position in None, *range(CONTEXT - OUTPUT, CONTEXT):
        server.model.next_tokens(position)
    time.sleep(REST_SECONDS)

    kinds = ["prefill", "decode", "prefill and decode"] if mode == "mix" else [mode]
    dice = random.Random(1)
    end = time.monotonic() + SECONDS * len(kinds)
    while time.monotonic() < end:
        weights = [dice.random() ** 4 for _ in kinds]
        for tenants in dice.choices(kinds, weights, k=dice.randint(10, 100)):
            server.step(tenants)
    time.sleep(REST_SECONDS)
    print(json.dumps({tenant: count for tenant, count in server.computed.items() if count}))


if __name__ == "__main__":
    main(sys.argv[1])
