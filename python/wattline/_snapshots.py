"""What histograms and kernels have measured, as values."""

from dataclasses import dataclass
from datetime import datetime, timezone

from wattline import _native


@dataclass(frozen=True)
class Distribution:
    """Percentiles are by nearest rank, within 1.1%. They and the extremes need a count."""

    count: int
    sum: float
    min: float | None
    max: float | None
    p50: float | None
    p90: float | None
    p99: float | None
    p999: float | None


@dataclass(frozen=True, kw_only=True)
class KernelMetrics:
    """Since a kernel's first use or its last reset. Times include failed executions."""

    kernel_id: str
    execution_count: int = 0
    successful_executions: int = 0
    failed_executions: int = 0
    total_execution_time_ns: int = 0
    average_latency_ns: int = 0
    min_latency_ns: int = 0
    max_latency_ns: int = 0
    p50_latency_ns: int = 0
    p90_latency_ns: int = 0
    p99_latency_ns: int = 0
    throughput_messages_per_second: float = 0.0
    total_memory_allocated_bytes: int = 0
    total_memory_deallocated_bytes: int = 0
    current_memory_usage_bytes: int = 0
    peak_memory_usage_bytes: int = 0
    total_messages_processed: int = 0
    energy_j: float | None = None
    collection_timestamp: datetime = datetime(1970, 1, 1, tzinfo=timezone.utc)

    @classmethod
    def empty(cls, kernel_id: str) -> "KernelMetrics":
        """All zeros."""
        if not isinstance(kernel_id, str):
            raise TypeError(f"kernel_id must be a str, not {type(kernel_id).__name__}")
        return cls(kernel_id=kernel_id)

    @property
    def success_rate(self) -> float:
        """From 0 to 100."""
        return _ratio(100 * self.successful_executions, self.execution_count)

    @property
    def failure_rate(self) -> float:
        """From 0 to 100."""
        return _ratio(100 * self.failed_executions, self.execution_count)

    @property
    def average_memory_per_execution(self) -> int:
        """Bytes allocated."""
        count = self.execution_count
        return self.total_memory_allocated_bytes // count if count else 0

    @property
    def memory_utilization(self) -> float:
        """Deallocated over allocated."""
        return _ratio(self.total_memory_deallocated_bytes, self.total_memory_allocated_bytes)

    def __str__(self) -> str:
        return _native.kernel_metrics_text(self)


def _ratio(dividend: int, divisor: int) -> float:
    return dividend / divisor if divisor else 0.0
