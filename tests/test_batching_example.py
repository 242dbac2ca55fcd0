"""The example of a continuous-batching server, on a real model."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

from support.generate import PROMPTS, load
from support.wattline import COMMAND, ROOT, losses, report

EXAMPLES = ROOT / "examples"


def test_the_load_ends_in_a_bill_of_what_the_clients_got_and_an_explained_request(monkeypatch):
    monkeypatch.setenv("PATH", str(COMMAND.parent), prepend=os.pathsep)
    command = [sys.executable, EXAMPLES / "batching_load.py"]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    got = [int(each.replace(",", "")) for each in re.findall(r"\d[\d,]*", printed.split("\n")[0])]
    result = report("serving.pftrace")
    [bill] = result["bill"]
    assert [bill["completed"], bill["prompt_tokens"], bill["output_tokens"]] == got
    assert losses(result) == {}
    assert "tenant=summaries" in printed
    assert "The largest part of its" in printed


def test_requests_that_share_steps_get_the_text_that_each_would_alone():
    model, tokenizer = load()
    prompts = [*PROMPTS, "the river runs past an old mill " * 60]

    def alone(prompt):
        inputs = tokenizer(prompt, return_tensors="pt")
        output = model.generate(**inputs, max_new_tokens=6, do_sample=False)
        return tokenizer.decode(output[0, inputs.input_ids.shape[1] :])

    def ask(prompt):
        request = {"id": 1, "tenant": "a", "prompt": prompt, "max_tokens": 6}
        with urlopen(address, json.dumps(request).encode()) as answer:
            return json.load(answer)["text"]

    command = [sys.executable, EXAMPLES / "batching_server.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            with ThreadPoolExecutor(len(prompts)) as clients:
                answers = list(clients.map(ask, prompts))
        finally:
            server.terminate()
    assert answers == list(map(alone, prompts))
