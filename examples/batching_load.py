"""Records batching_server.py under three tenants' load. It ends in a bill and a slow request.

    python examples/batching_load.py [MODEL]

It needs torch and transformers, and `wattline` on the PATH.
"""

import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import wattline

RECORDING = "serving.pftrace"
QUIET_SECONDS = 3  # Before the load, in which a meter shows the idle power.
SECONDS = 10
TEXT = "the river runs past an old mill where people once made bread for every house"
# Each tenant's requests, the words in a prompt, and the tokens that it asks for.
TENANTS = {
    "chat": (12, range(8, 40), range(16, 32)),
    "search": (20, range(16, 64), range(1, 4)),
    "summaries": (3, range(600, 900), range(4, 10)),
}


def plan(chance: random.Random) -> list[tuple[float, dict[str, Any]]]:
    """Each request, and the second at which it is sent."""
    return [
        (
            QUIET_SECONDS + chance.uniform(0, SECONDS),
            {
                "id": f"{tenant}-{number}",
                "tenant": tenant,
                "prompt": " ".join(chance.choices(TEXT.split(), k=chance.choice(words))),
                "max_tokens": chance.choice(tokens),
            },
        )
        for tenant, (count, words, tokens) in TENANTS.items()
        for number in range(1, count + 1)
    ]


def ask(address: str, delay: float, request: dict[str, Any]) -> Any:
    time.sleep(delay)
    with build_opener(ProxyHandler({})).open(address, json.dumps(request).encode()) as answer:
        return json.load(answer)


def load(address: str) -> list[Any]:
    requests = plan(random.Random(1))
    with ThreadPoolExecutor(len(requests)) as clients:
        return list(clients.map(lambda each: ask(address, *each), requests))


def report(*options: str) -> None:
    command = ["wattline", "report", RECORDING, *options]
    print("\n$", *command, flush=True)
    subprocess.run(command, check=True)


program = [sys.executable, str(Path(__file__).with_name("batching_server.py")), *sys.argv[1:]]
recorded = ["wattline", "run", "--level", "basic", "-o", RECORDING, "--", *program]
with (
    open("serving.log", "w") as log,
    subprocess.Popen(recorded, stdout=subprocess.PIPE, stderr=log, text=True) as server,
):
    try:
        address = server.stdout.readline().strip() if server.stdout else ""
        answers = load(address) if address else sys.exit("The server failed: see serving.log.")
    finally:
        server.terminate()

prompts, outputs = (
    sum(each[key] for each in answers) for key in ("prompt_tokens", "output_tokens")
)
print(f"{len(answers)} answers, with {prompts:,} prompt tokens and {outputs:,} output tokens")
report("--by", "tenant", "--price-per-kwh", "0.15")
report("--request", max(wattline.read(RECORDING).requests, key=lambda each: each.e2e_ns).id)
