"""Turns the calls of one vLLM scheduler into an engine's requests and steps.

vLLM schedules ahead of the model, so a step is recorded only when its output is in. What the
scheduler decided meanwhile waits with the step, and so reaches the engine in the model's order.
"""

import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import wattline
from wattline import _vllm_names
from wattline.serving import Engine, Request
from wattline.vllm import Unsupported

MOST_STEPS_UNDER_WAY = 256


@dataclass
class _Step:
    batch: Any  # vLLM's SchedulerOutput.
    start_ns: int
    requests: list[Request] = field(default_factory=list)  # In the batch's order,
    prefill: list[int] = field(default_factory=list)  # as this is.
    found_before: list[tuple[Request, int]] = field(default_factory=list)
    preempted_after: list[tuple[str, Request]] = field(default_factory=list)
    end_ns: int = 0
    sampled: dict[str, int] = field(default_factory=dict)
    verified: dict[str, int] = field(default_factory=dict)


def watch_for(scheduler: Any) -> "Watch | None":
    """None if another process records these requests."""
    from vllm.platforms import current_platform

    config = scheduler.vllm_config
    parallel = config.parallel_config
    if config.model_config.is_diffusion:
        raise Unsupported("the plugin does not know diffusion models")
    if _vllm_names.is_a_copy(parallel):
        return None
    engine = Engine(
        config.model_config.served_model_name,
        dimensions={"replica": parallel.data_parallel_index},
        devices=_vllm_names.gpus_of(parallel) if current_platform.is_cuda() else None,
    )
    return Watch(engine, is_pipelined=parallel.pipeline_parallel_size > 1)


class Watch:
    """It keeps no reference to the scheduler, and none to a request that has ended."""

    def __init__(self, engine: Engine, is_pipelined: bool) -> None:
        self._engine = engine
        self._is_pipelined = is_pipelined
        self._open: dict[str, Request] = {}
        self._under_way: deque[_Step] = deque(maxlen=MOST_STEPS_UNDER_WAY)
        self._phase_start_ns = 0
        self._last_end_ns = 0

    def forget(self) -> None:
        """The open requests are left unfinished."""
        self._open.clear()
        self._under_way.clear()
        self._phase_start_ns = 0

    def state(self, scheduler: Any) -> None:
        pool = scheduler.kv_cache_manager.block_pool
        total = pool.num_gpu_blocks - 1  # One stands for no block.
        if total > 0:
            self._engine.kv_blocks(min(pool.get_num_free_blocks(), total), total)

    def added(self, scheduler: Any, request: Any) -> None:
        # Otherwise it is more input for a request that streams.
        if scheduler.requests.get(request.request_id) is request:
            self._begin(request)

    def scheduling(self, scheduler: Any) -> None:
        self._phase_start_ns = wattline.now()

    def scheduled(self, scheduler: Any, batch: Any) -> None:
        step = _Step(batch, self._end_phase("schedule"))
        for name in batch.preempted_req_ids or ():
            self._preempt(name)
        self._admit(scheduler, step)

        sources, drafts = scheduler.requests, batch.scheduled_spec_decode_tokens
        for name, tokens in batch.num_scheduled_tokens.items():
            source = sources[name]
            end = source.num_computed_tokens  # It has this step's already.
            if name in drafts:
                tokens -= len(drafts[name])
                end -= len(drafts[name])
            is_prefill = tokens > 1 or end <= source.num_prompt_tokens or source.is_prefill_chunk
            step.prefill.append(tokens if is_prefill else 0)
            step.requests.append(self._open.get(name) or self._join(source, end - tokens))
        if step.requests:
            self._under_way.append(step)

        running, waiting = scheduler.get_request_counts()
        prefilling = min(len(step.prefill) - step.prefill.count(0), running)
        self._engine.tick(
            pending=waiting, active=running - prefilling, prefilling=prefilling, swapped=0
        )
        self.state(scheduler)

    def updating(self, scheduler: Any, batch: Any, output: Any) -> None:
        end_ns = wattline.now()
        if step := self._step_of(batch):
            step.end_ns = end_ns
            # The scheduler is about to cut these lists at a stop.
            lengths = map(len, output.sampled_token_ids or ())
            step.sampled = dict(zip(output.req_ids, lengths, strict=False))
            if verified := getattr(output, "num_verified_tokens_per_req", None):
                step.verified = dict(zip(output.req_ids, verified, strict=False))
        self._phase_start_ns = wattline.now()

    def updated(self, scheduler: Any, batch: Any, replies: Any) -> None:
        self._end_phase("update")
        sent = [each for reply in replies.values() for each in reply.outputs]
        step = self._step_of(batch)
        if step and step.end_ns:
            self._record(step, {each.request_id: len(each.new_token_ids) for each in sent})
            # Outputs come in order, so any step before it will never have one.
            while self._under_way.popleft() is not step:
                pass
        for each in sent:
            if each.finish_reason is not None:
                self._finish(each.request_id, each.finish_reason)
        for name, request in step.preempted_after if step else ():
            if self._open.get(name) is request:
                request.preempt()
        self.state(scheduler)

    def aborted(self, scheduler: Any, sources: Any, are_all: bool) -> None:
        for source in sources:
            # The front end finds stop strings, and then aborts just as for a client that has gone.
            can_stop = source.num_output_tokens and getattr(source.sampling_params, "stop", None)
            reason = source.get_finished_reason()
            is_stop = can_stop and not are_all and reason.name == "ABORT"
            self._finish(source.request_id, None if is_stop else reason)
        self.state(scheduler)

    def _begin(self, source: Any) -> None:
        # vLLM's clock is the wall's, which steps, and a program may pass in any time at all.
        waited_s = time.time() - source.arrival_time
        waited_ns = int(waited_s * 1e9) if 0 < waited_s < 86_400 else 0
        id, shares_id = _vllm_names.id_of(source)
        self._open[source.request_id] = self._engine.request(
            id,
            source.num_prompt_tokens,
            shares_id=shares_id,
            dimensions=_vllm_names.dimensions_of(source),
            arrival_ns=wattline.now() - waited_ns,
        )

    def _join(self, source: Any, computed: int) -> Request:
        """What is left of a request under way. Left out, its energy would go to the others."""
        id, shares_id = _vllm_names.id_of(source)
        request = self._open[source.request_id] = self._engine.request(
            id,
            max(source.num_prompt_tokens - computed, 0),
            shares_id=shares_id,
            dimensions=_vllm_names.dimensions_of(source) | {"partial": "yes"},
        )
        return request

    def _admit(self, scheduler: Any, step: _Step) -> None:
        for new in step.batch.scheduled_new_reqs:
            source = scheduler.requests[new.req_id]
            if new.req_id not in self._open:
                if source.num_preemptions or source.resumable:
                    continue
                self._begin(source)
            if new.num_computed_tokens:
                step.found_before.append((self._open[new.req_id], new.num_computed_tokens))
            has_looked = scheduler.kv_cache_manager.prefix_cache_lookup_enabled(source)
            if has_looked or scheduler.connector is not None:
                self._engine.prefix_lookup(new.num_computed_tokens)

    def _preempt(self, name: str) -> None:
        request = self._open.get(name)
        if request is None:
            return
        for step in reversed(self._under_way):
            if name in step.batch.num_scheduled_tokens:
                step.preempted_after.append((name, request))
                return
        request.preempt()

    def _record(self, step: _Step, sent: dict[str, int]) -> None:
        for request, tokens in step.found_before:
            request.cached(tokens)
        names, proposed = step.batch.num_scheduled_tokens, step.batch.scheduled_spec_decode_tokens
        # The engine counts what a request got after its end as thrown away.
        output = [
            sent.get(name) or (0 if name in self._open else step.sampled.get(name, 0))
            for name in names
        ]
        drafts, accepted = [0] * len(output), [0] * len(output)
        for at, name in enumerate(names if proposed else ()):
            if name in proposed and step.sampled.get(name):
                drafts[at] = step.verified.get(name, len(proposed[name]))
                accepted[at] = min(step.sampled[name] - 1, output[at], drafts[at])
        # Without a pipeline, a step that was scheduled ahead waits for the one before it.
        start_ns = step.start_ns if self._is_pipelined else max(step.start_ns, self._last_end_ns)
        self._last_end_ns = step.end_ns
        self._engine.record_step(
            step.requests,
            step.prefill,
            output,
            drafts,
            accepted,
            start_ns=start_ns,
            end_ns=step.end_ns,
        )

    def _finish(self, name: str, reason: Any) -> None:
        if request := self._open.pop(name, None):
            if reason is not None and reason.name == "ABORT":
                request.cancel()
            elif reason is not None and reason.name == "ERROR":
                request.fail()
            else:
                request.finish()

    def _step_of(self, batch: Any) -> _Step | None:
        return next((step for step in self._under_way if step.batch is batch), None)

    def _end_phase(self, name: str) -> int:
        now_ns = wattline.now()
        if self._phase_start_ns:  # Measuring may have begun within it.
            self._engine.record_phase(name, now_ns - self._phase_start_ns)
        return now_ns
