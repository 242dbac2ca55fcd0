"""One call of `generate`, as requests and steps.

What a step gave each sequence follows its tokens to the host. So the requests begin, with the time
of the call as their arrival, only when the first step's tokens are there.
"""

from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import torch

import wattline
from wattline._generate_labels import Requests
from wattline._generate_prompts import HostCopy, Prompts
from wattline.serving import Engine, Request, Step


class _Given(NamedTuple):
    """What a step gave, by sequence."""

    tokens: list[int]
    is_done: list[bool]
    drafts: int = 0


class _Launched(NamedTuple):
    step: Step
    copy: HostCopy | None
    read: Callable[[Any], _Given]


class Call:
    def __init__(
        self, engine: Engine, block: Requests | None, model: Any, given: Mapping[str, Any]
    ) -> None:
        self._arrival_ns = wattline.now()
        self._engine = engine
        self._block = Requests() if block is None else block
        self._prompts = Prompts(model, given)
        self._sizes_without_prompt = [(0, 0)]
        self._sequences_each = 1
        self._uses_cache = True
        self._has_loop = False
        self._is_last_step = False

        self._running: Step | None = None
        # More than one where transformers launches a pass before it reads the one before.
        self._launched: deque[_Launched] = deque()
        self._open: dict[int, Request] | None = None  # By sequence.
        self._prefill: list[int] = []
        self._output: list[int] = []
        self._length = 0
        self._drafts = 0

    def begin_step(self) -> None:
        if self._running is None:
            self._running = self._engine.step()

    def begin_loop(self, model: Any, input_ids: Any, config: Any, is_assisted: bool) -> None:
        self._has_loop = True
        self._sequences_each = config.num_return_sequences or 1
        prompts = input_ids.shape[0] // max(config.num_beams or 1, self._sequences_each)
        self._length = input_ids.shape[1]
        tokens = 0 if model.config.is_encoder_decoder else self._length
        self._sizes_without_prompt = [(tokens, 0)] * prompts
        # Assisted decoding computes the whole prompt, whatever the cache holds.
        self._uses_cache = not is_assisted
        self.begin_step()

    def sampled(self, is_done: Any) -> None:
        self._launch(HostCopy(is_done), lambda flags: _Given([1] * len(flags), flags))

    def drafted(self, drafts: int) -> None:
        self._drafts = drafts

    def verified(self, tokens: int) -> None:
        self._length += tokens
        given = _Given([tokens], [False], self._drafts)
        self._launch(None, lambda _: given)

    def verified_up_to(self, length: int) -> None:
        if length > self._length:
            self.verified(length - self._length)

    def searched(self, beam_indices: Any, is_finished: Any) -> None:
        """Both are of each prompt's best finished beams, best first."""
        lengths = (beam_indices >= 0).sum(-1)
        self._launch(HostCopy(torch.stack([lengths, lengths * is_finished])), self._read_beams)

    def turn(self, goes_on: bool) -> None:
        if goes_on:
            self.collect()
            self.begin_step()
        else:
            self._is_last_step = True
            self.end("completed")

    def collect(self) -> None:
        """Ends the steps whose tokens are on the host."""
        while self._launched and not (
            (copy := self._launched[0].copy) is not None and not copy.has_arrived()
        ):
            self._end_oldest()

    def end(self, outcome: Literal["completed", "cancelled", "failed"]) -> None:
        while self._launched:
            self._end_oldest()
        step, self._running = self._running, None
        has_requests = self._has_loop or outcome != "completed"
        requests = self._open_requests() if has_requests else {}
        if step is not None:
            step.batch(requests.values())
            step.end()
        for sequence in list(requests):
            requests.pop(sequence).finish(outcome)

    def abandon(self) -> None:
        """Dropping them ends the steps, and leaves the requests unfinished."""
        self._running = None
        self._launched.clear()
        while self._open:
            self._open.popitem()[1].finish("unfinished")

    def _launch(self, copy: HostCopy | None, read: Callable[[Any], _Given]) -> None:
        step, self._running = self._running or self._engine.step(), None
        self._launched.append(_Launched(step, copy, read))

    def _end_oldest(self) -> None:
        step, copy, read = self._launched.popleft()
        values = None if copy is None else copy.values()
        requests = self._open_requests()
        tokens, is_done, drafts = read(values)
        step.batch(
            requests.values(),
            prefill=[self._prefill[at] for at in requests] if self._prefill else 0,
            decode=[tokens[at] for at in requests],
            drafts=drafts,
            accepted=tokens[0] - 1 if drafts else 0,
        )
        step.end()
        self._prefill = []
        for sequence in [at for at in requests if is_done[at]]:
            requests.pop(sequence).finish()

    def _read_beams(self, values: Any) -> _Given:
        """Until the end, a sequence is only sure to be as long as the shortest finished beam."""
        self._length = 1 if not self._output else self._length + 1
        sure = []
        for lengths, finished_lengths in zip(*values, strict=True):
            least = min(filter(None, finished_lengths), default=self._length)
            sure += [
                length if self._is_last_step else least
                for length in lengths[: self._sequences_each]
            ]
        before, self._output = self._output or [0] * len(sure), sure
        tokens = [now - then for now, then in zip(sure, before, strict=True)]
        return _Given(tokens, [False] * len(sure))

    def _open_requests(self) -> dict[int, Request]:
        if self._open is None:
            self._open = {}
            sizes = self._prompts.sizes(self._uses_cache) or self._sizes_without_prompt
            ids = set()
            for tokens, cached in sizes:
                labels = self._block._next_labels()
                for _ in range(self._sequences_each):
                    self._open[len(self._open)] = self._engine.request(
                        prompt_tokens=tokens,
                        cached_tokens=cached,
                        arrival_ns=self._arrival_ns,
                        shares_id=labels["id"] in ids,
                        **labels,
                    )
                    ids.add(labels["id"])
                    self._prefill.append(tokens - cached)
            self._block._add(list(self._open.values()))
        return self._open
