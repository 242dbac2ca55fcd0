"""A made-up model for the real vLLM. All above its executor is vLLM's own."""

import itertools
from collections import Counter
from concurrent.futures import Future
from dataclasses import dataclass, field

import torch
from vllm.distributed.kv_transfer.kv_connector.v1 import base
from vllm.v1 import kv_cache_interface
from vllm.v1.core.single_type_kv_cache_manager import FullAttentionManager
from vllm.v1.executor.abstract import Executor
from vllm.v1.outputs import DraftTokenIds, ModelRunnerOutput

FIRST_WORD = 100  # Every answer is t100 t101 t102 and so on.
ACCEPTED = (0, 1, 3, 3)  # Of a request's drafts, in turn.
STORED = 48  # The tokens of each prompt that the external cache has.


@dataclass
class Sequence:
    known: int  # Tokens that it was given, before which there is nothing to sample.
    prompt: int
    made: int
    accepts: object = field(default_factory=lambda: itertools.cycle(ACCEPTED))


class MadeUpModel(Executor):
    supports_pp = True

    def _init_executor(self):
        self.sequences = {}
        self.prefilled = Counter()  # Tokens, by vLLM's id.
        self.admissions = Counter()
        self.batches = []
        self.outputs = []
        self.drafted = []
        self.during_step = lambda: None

    @classmethod
    def supports_async_scheduling(cls):
        return True

    def check_health(self):
        pass

    def collective_rpc(self, method, timeout=None, args=(), kwargs=None, non_block=False):
        answers = {
            "get_supported_tasks": lambda: ("embed",) if self._pools() else ("generate",),
            "get_kv_cache_layer_configs": lambda: {"layer": self._layer()},
            "get_kv_cache_spec": lambda: {"layer": self._layer()},
            "get_supported_kv_cache_layouts": lambda: ["LBHNC"],
            "determine_available_memory": lambda: 1 << 26,
        }
        return [answers.get(method, lambda: None)() for _ in range(self.parallel_config.world_size)]

    def compile_or_warm_up_model(self):
        return []

    def execute_model(self, batch, non_block=False):
        output = self._run(batch)
        self.during_step()
        if self._pools() or not output.req_ids:
            return self._answer(output, non_block)
        self.outputs.append(output)
        return self._answer(None, non_block)

    def sample_tokens(self, grammar_output, non_block=False):
        return self._answer(self.outputs.pop(0), non_block)

    def take_draft_token_ids(self):
        width = self.vllm_config.num_speculative_tokens
        return DraftTokenIds(self.drafted, [[1] * width for _ in self.drafted])

    def _run(self, batch):
        running = batch.scheduled_cached_reqs
        computed = dict(zip(running.req_ids, running.num_computed_tokens, strict=True))
        for name in batch.finished_req_ids:
            self.sequences.pop(name, None)
        for new in batch.scheduled_new_reqs:
            known, prompt = len(new.prefill_token_ids), len(new.prompt_token_ids)
            self.sequences[new.req_id] = Sequence(known, prompt, made=known - prompt)
            self.admissions[new.req_id] += 1
            computed[new.req_id] = new.num_computed_tokens
        names = list(reversed(batch.num_scheduled_tokens))  # A worker has its own order.
        sampled = []
        for name in names:
            sequence, tokens = self.sequences[name], batch.num_scheduled_tokens[name]
            drafts = len(batch.scheduled_spec_decode_tokens.get(name, ()))
            # After a preemption, a pass over the newest token alone is a decode like any other.
            if computed[name] < max(sequence.known - 1, sequence.prompt):
                self.prefilled[name] += min(tokens, sequence.known - computed[name])
            count = int(computed[name] + tokens >= sequence.known)
            count += min(drafts, next(sequence.accepts)) if drafts else 0
            sampled.append([FIRST_WORD + (sequence.made + at) % 800 for at in range(count)])
            sequence.made += count
        if names:
            self.batches.append(names)
        self.drafted = [name for name, tokens in zip(names, sampled, strict=True) if tokens]
        if self._pools():
            pooled = [torch.ones(4) if tokens else None for tokens in sampled]
            return ModelRunnerOutput(req_ids=names, pooler_output=pooled)
        return ModelRunnerOutput(req_ids=names, sampled_token_ids=sampled)

    def _pools(self):
        return self.model_config.runner_type == "pooling"

    def _layer(self):
        shape = {"block_size": 16, "num_kv_heads": 1, "head_size": 8, "dtype": torch.float32}
        if hasattr(FullAttentionManager, "layer_config"):
            return FullAttentionManager.layer_config(kv_cache_interface.AttentionSpec(**shape))
        return kv_cache_interface.FullAttentionSpec(**shape)

    @staticmethod
    def _answer(output, non_block):
        future = Future()
        future.set_result(output)
        return future if non_block else output


class ExternalCache(base.KVConnectorBase_V1):
    def get_num_new_matched_tokens(self, request, num_computed_tokens):
        return max(STORED - num_computed_tokens, 0), False

    def build_connector_meta(self, scheduler_output):
        return base.KVConnectorMetadata()

    def _nothing(self, *arguments, **options):
        pass

    start_load_kv = wait_for_layer_load = save_kv_layer = wait_for_save = _nothing
    update_state_after_alloc = _nothing
