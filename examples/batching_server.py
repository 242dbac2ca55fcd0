"""A small continuous-batching server for a transformers model, with wattline's instruments.

    wattline run -- python examples/batching_server.py [MODEL]

It prints its address. POST {"id", "tenant", "prompt", "max_tokens"} there as JSON.
batching_load.py runs it under a load, and ends in a bill.
"""

import json
import queue
import signal
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import torch
import wattline.serving
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

MODEL = sys.argv[1] if len(sys.argv) > 1 else "distilbert/distilgpt2"
MOST_REQUESTS = 8  # In a step.
MOST_TOKENS = 256  # In a step. A longer prompt takes several.

device = "cuda" if torch.cuda.is_available() else "cpu"
tokenizer = AutoTokenizer.from_pretrained(MODEL)
model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).to(device)
engine = wattline.serving.Engine(MODEL)


@dataclass(eq=False)
class Job:
    request: wattline.serving.Request
    tokens: list[int]  # The prompt, and then the output.
    prompt_size: int
    max_tokens: int
    slot: int = -1
    computed: int = 0  # So many of its tokens are in the cache.
    done: threading.Event = field(default_factory=threading.Event)

    def is_finished(self) -> bool:
        output = self.tokens[self.prompt_size :]
        return len(output) == self.max_tokens or output[-1:] == [tokenizer.eos_token_id]


class PackedModel:
    """Puts all requests' tokens in one row, with no padding. A mask keeps each to its own."""

    def __init__(self) -> None:
        self.cache = DynamicCache()
        self.slots = self.positions = torch.empty(0, dtype=torch.long, device=device)

    @torch.inference_mode()
    def next_tokens(self, batch: dict[Job, int]) -> list[int]:
        """Computes so many more tokens of each job, and gives the likeliest to follow them."""
        new = [
            (job.tokens[position], job.slot, position)
            for job, count in batch.items()
            for position in range(job.computed, job.computed + count)
        ]
        tokens, slots, positions = torch.tensor(new, device=device).T
        self.slots = torch.cat([self.slots, slots])
        self.positions = torch.cat([self.positions, positions])
        sees = (slots[:, None] == self.slots) & (positions[:, None] >= self.positions)
        logits = model(
            input_ids=tokens[None],
            position_ids=positions[None],
            attention_mask=torch.where(sees, 0.0, -torch.inf)[None, None],
            cache=self.cache,
            logits_to_keep=torch.tensor(list(batch.values()), device=device).cumsum(0) - 1,
        ).logits
        return logits[0].argmax(-1).tolist()

    def forget(self, job: Job) -> None:
        kept = self.slots != job.slot
        self.slots, self.positions = self.slots[kept], self.positions[kept]
        for layer in self.cache.layers:
            layer.keys, layer.values = layer.keys[:, :, kept], layer.values[:, :, kept]


def schedule(running: list[Job]) -> dict[Job, int]:
    """Each job that decodes gets a token, and prompts share the rest in order of arrival."""
    batch, room = {}, MOST_TOKENS
    for job in sorted(running, key=lambda job: job.computed < job.prompt_size):
        if count := min(room, len(job.tokens) - job.computed):
            batch[job] = count
            room -= count
    return batch


def serve(waiting: queue.Queue[Job]) -> None:
    packed, free_slots = PackedModel(), list(range(MOST_REQUESTS))
    running: list[Job] = []
    while True:
        while free_slots and not (running and waiting.empty()):
            running.append(waiting.get())
            running[-1].slot = free_slots.pop()
        with engine.phase("schedule"):
            batch = schedule(running)

        with engine.step() as step:
            for (job, count), token in zip(batch.items(), packed.next_tokens(batch), strict=True):
                if job.computed < job.prompt_size:
                    step.prefill(job.request, count)
                job.computed += count
                if job.computed == len(job.tokens):
                    job.tokens.append(token)
                    step.decode(job.request)

        for job in filter(Job.is_finished, batch):
            job.request.finish()
            job.done.set()
            running.remove(job)
            free_slots.append(job.slot)
            packed.forget(job)
        engine.tick()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        try:
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            name, tenant, most = str(asked["id"]), str(asked["tenant"]), int(asked["max_tokens"])
            prompt = tokenizer.encode(str(asked["prompt"]))
        except (KeyError, OverflowError, TypeError, ValueError):
            return self.send_error(400, "Send JSON with id, tenant, prompt and max_tokens")
        if not 0 < len(prompt) < len(prompt) + most <= model.config.max_position_embeddings:
            return self.send_error(400, "The prompt and the output must fit the model's context")

        request = engine.request(name, len(prompt), tenant=tenant)
        job = Job(request, list(prompt), len(prompt), most)
        waiting.put(job)
        job.done.wait()
        energy = request.energy()  # None without a meter. `wait=` would wait for its readings.
        answer = {
            "text": tokenizer.decode(job.tokens[len(prompt) :]),
            "prompt_tokens": len(prompt),
            "output_tokens": len(job.tokens) - len(prompt),
            "joules": energy and energy.joules,
            "joules_are_estimated": energy and energy.is_estimate,
        }
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_request(self, *_: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


waiting: queue.Queue[Job] = queue.Queue()
server = Server(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
print(f"http://127.0.0.1:{server.server_port}", flush=True)
serve(waiting)
