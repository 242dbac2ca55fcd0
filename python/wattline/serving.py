"""What an inference server tells of its requests and of the steps that they share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from wattline._native import Engine, Lane, Request, Step
from wattline._snapshots import Distribution
from wattline._types import Dimensions

__all__ = [
    "Engine",
    "EngineEnergy",
    "EngineMetrics",
    "Lane",
    "Request",
    "RequestEnergy",
    "RequestMetrics",
    "SpeculationMetrics",
    "Step",
]


@dataclass(frozen=True)
class RequestMetrics:
    """An open request is "unfinished". A time that does not exist yet, or at all, is None."""

    outcome: Literal["completed", "cancelled", "failed", "unfinished"]
    prompt_tokens: int
    cached_tokens: int
    output_tokens: int
    rejected_tokens: int
    redone_tokens: int
    preemptions: int
    queue_ns: int | None
    ttft_ns: int | None
    tpot_ns: int | None
    e2e_ns: int | None


@dataclass(frozen=True)
class RequestEnergy:
    """Above idle. An estimate is from what tokens have cost so far."""

    joules: float
    is_estimate: bool


@dataclass(frozen=True, kw_only=True)
class EngineMetrics:
    """A cache's figure is None until it has been set."""

    completed: int
    cancelled: int
    failed: int
    unfinished: int
    prompt_tokens: int
    cached_tokens: int
    prefill_tokens: int
    output_tokens: int
    rejected_tokens: int
    redone_tokens: int

    pending: int
    active: int
    prefilling: int
    swapped: int
    steps: int
    ticks: int
    preemptions: int
    stream_syncs: int
    blocking_copies: int
    graph_captures: int
    graph_replays: int

    kv_blocks_free: int | None
    kv_blocks_total: int | None
    state_slots_used: int | None
    state_slots_total: int | None
    prefix_hits: int
    prefix_misses: int
    prefix_hit_tokens: int

    queue_ns: Distribution
    ttft_ns: Distribution
    between_tokens_ns: Distribution
    tpot_ns: Distribution
    e2e_ns: Distribution
    step_ns: Distribution
    batch_size: Distribution


@dataclass(frozen=True)
class EngineEnergy:
    """Above idle, as far as the meter's readings are in. Tokens are those of the output."""

    joules: float
    output_tokens: int
    joules_per_output_token: float | None
    live_joules_per_output_token: float | None
    cost_per_million_output_tokens: float | None


@dataclass(frozen=True)
class SpeculationMetrics:
    """Verify steps are by (drafts, accepted), and confidence is by tenths."""

    verify_steps: Mapping[tuple[int, int], int]
    acceptance_by_depth: tuple[float, ...]
    drafts_by_confidence: tuple[int, ...]
    acceptance_by_confidence: tuple[float | None, ...]


class _Counts(Mapping[tuple[int, int], int]):
    """Unlike a `MappingProxyType`, it can be hashed and pickled."""

    def __init__(self, counts: dict[tuple[int, int], int]) -> None:
        self._counts = counts

    def __getitem__(self, key: tuple[int, int]) -> int:
        return self._counts[key]

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return iter(self._counts)

    def __len__(self) -> int:
        return len(self._counts)

    def __hash__(self) -> int:
        return hash(frozenset(self._counts.items()))

    def __repr__(self) -> str:
        return repr(self._counts)


def _engine(model: str, dimensions: Dimensions | None, devices: tuple[str, ...]) -> Engine:
    """Unpickles an engine."""
    return Engine(model, dimensions=dimensions, devices=devices)
