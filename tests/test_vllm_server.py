"""`wattline run -- vllm serve`, unchanged but for the model, with clients on its socket."""

import os
import re
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

from support.servers import running
from support.vllm_engine import needs_vllm, requests
from support.wattline import COMMAND, losses, record, report, script

pytestmark = needs_vllm


@contextmanager
def serving(vllm_folder, *options, **env):
    import httpx

    model, found = vllm_folder
    command = [COMMAND, "run", "-o", "run.pftrace", "--", Path(sys.executable).with_name("vllm")]
    command += ["serve", model, "--served-model-name", "made-up", "--uds", "server.sock"]
    command += ["--distributed-executor-backend", "support.vllm_fakes.MadeUpModel", *options]
    client = httpx.Client(
        transport=httpx.HTTPTransport(uds="server.sock"), base_url="http://server", timeout=300
    )
    with running(command, "Application startup complete", found | env), client:
        yield client


def post(client, path, tenant, headers=None, **body):
    answer = client.post(path, json={"vllm_xargs": {"tenant": tenant}, **body}, headers=headers)
    assert answer.status_code == 200, answer.text
    return answer.json()


def test_a_server_is_billed_by_tenant_what_it_told_its_clients(vllm_folder):
    chat = {"messages": [{"role": "user", "content": "t1 t2 t3"}], "max_tokens": 7}
    with serving(vllm_folder, VLLM_WORKER_MULTIPROC_METHOD="fork") as client:
        answers = [
            post(client, "/v1/completions", "acme", prompt="t1 " * 40, max_tokens=5),
            post(client, "/v1/chat/completions", "acme", {"X-Request-Id": "mine-1"}, **chat),
            post(client, "/v1/completions", "bolt", prompt=["t2 t3", "t4"], n=2, max_tokens=3),
        ]
    assert "not recorded" not in Path("log").read_text()
    result = report("run.pftrace", "--by", "tenant")
    assert losses(result) == {}
    keys = ("completed", "prompt_tokens", "output_tokens")
    assert {row["dimensions"]["tenant"]: tuple(map(row.get, keys)) for row in result["bill"]} == {
        "acme": (2, 43, 12),
        "bolt": (4, 6, 12),
    }
    for answer in answers:
        rows = report("run.pftrace", "--request", answer["id"])["requests"]
        assert sum(row["output_tokens"] for row in rows) == answer["usage"]["completion_tokens"]


def test_spawned_replicas_are_told_apart(vllm_folder):
    options = ["--data-parallel-size", "2", "--api-server-count", "1"]
    with serving(vllm_folder, *options, VLLM_WORKER_MULTIPROC_METHOD="spawn") as client:
        ids = [
            post(client, "/v1/completions", "acme", {"X-data-parallel-rank": rank}, prompt="t1")[
                "id"
            ]
            for rank in "011"
        ]
    rows = requests(report("run.pftrace"))
    assert [(rows[id]["dimensions"]["replica"], rows[id]["outcome"]) for id in ids] == [
        (0, "completed"),
        (1, "completed"),
        (1, "completed"),
    ]


def test_what_an_engine_core_recorded_survives_its_killing(vllm_folder):
    with serving(vllm_folder) as client:
        id = post(client, "/v1/completions", "acme", prompt="t1 t2", max_tokens=5)["id"]
        os.kill(
            int(re.search(r"EngineCore\w* pid=(\d+)", Path("log").read_text())[1]), signal.SIGKILL
        )
    assert requests(report("run.pftrace"), "output_tokens", "outcome") == {id: (5, "completed")}


def test_a_release_that_it_does_not_know_answers_after_one_message(vllm_folder):
    model, found = vllm_folder
    source = f"""
        import vllm
        from support.vllm_engine import Engine

        vllm.__version__ = "0.99.0"
        engine = Engine({str(model)!r})
        engine.ask("a", 9, 2)
        engine.drain()
        print(engine.answers["a"].outputs[0].text)
    """
    recording = record(*script(source), env=found | {"VLLM_ENABLE_V1_MULTIPROCESSING": "0"})
    assert " t100 t101" in recording.stdout.splitlines()
    assert recording.summary.count("not recorded: this is vLLM 0.99.0") == 1
    assert recording.report["requests"] == []
