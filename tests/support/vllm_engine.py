"""vLLM's engine in the test's own process, with the plugin found as an installed one is."""

import os
import sys
from importlib.util import find_spec

import pytest

from support import vllm_install
from support.wattline import losses, report

needs_vllm = pytest.mark.skipif(not find_spec("vllm"), reason="`make test-vllm` runs these")


class Engine:
    def __init__(self, model, **options):
        from vllm import EngineArgs, LLMEngine

        from support.vllm_fakes import MadeUpModel

        options = {"served_model_name": "made-up", "enforce_eager": True} | options
        arguments = EngineArgs(str(model), distributed_executor_backend=MadeUpModel, **options)
        self.front = LLMEngine.from_engine_args(arguments)
        self.scheduler = self.front.engine_core.engine_core.scheduler
        self.model = self.front.engine_core.engine_core.model_executor
        self.answers = {}  # What the client was last told, by its id.
        self.inner_ids = {}
        self._prompts = 0

    def ask(self, id, prompt, tokens=4, *, tenant=None, sampling=None, **options):
        """A prompt that is a number has so many tokens, and shares no prefix."""
        from vllm import SamplingParams

        if isinstance(prompt, int):
            self._prompts += 1
            prompt = [self._prompts] * prompt
        extras = None if tenant is None else {"tenant": tenant}
        params = options.pop("params", None) or SamplingParams(
            max_tokens=tokens, extra_args=extras, **(sampling or {})
        )
        prompt = {"prompt_token_ids": prompt} if isinstance(prompt, list) else prompt
        self.inner_ids[id] = self.front.add_request(id, prompt, params, **options)

    def step(self, times=1):
        for _ in range(times):
            self.answers |= {each.request_id: each for each in self.front.step()}

    def drain(self):
        core = self.front.engine_core.engine_core
        while self.scheduler.has_requests() or core.batch_queue:
            self.step()

    def record(self, *actions, **counted):
        """The report of those, and of all that is then left to do."""
        import wattline

        with wattline.Recorder("run.pftrace", level="basic"):
            for action in actions:
                action()
            self.drain()
        result = report("run.pftrace", "--by", "tenant")
        assert losses(result) == counted
        return result


def requests(result, *keys):
    """By id. With no keys, whole rows."""
    rows = {row["id"]: row for row in result["requests"]}
    assert len(rows) == len(result["requests"])
    return {id: tuple(row[key] for key in keys) if keys else row for id, row in rows.items()}


@pytest.fixture(scope="session")
def vllm_folder(tmp_path_factory):
    """A model's folder, and the variables of a vLLM that has the plugin."""
    folder = tmp_path_factory.mktemp("vllm")
    return vllm_install.write_model(folder / "model"), vllm_install.install(folder)


@pytest.fixture
def start(vllm_folder, monkeypatch, caplog):
    """Builds engines. Unless a test clears the log, the plugin must have said nothing."""
    model, env = vllm_folder
    for name, value in (env | {"VLLM_ENABLE_V1_MULTIPROCESSING": "0"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(sys, "path", [env["PYTHONPATH"].split(os.pathsep)[0], *sys.path])
    yield lambda **options: Engine(model, **options)
    assert [each.message for each in caplog.get_records("call") if each.name == "wattline"] == []
