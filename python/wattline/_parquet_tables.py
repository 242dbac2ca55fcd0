"""The tables of a Parquet export, in types that Spark reads. docs/fleets.md defines them, so a
table only ever gains columns."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pyarrow as pa

Row = dict[str, Any]

_TYPES = {
    "": pa.int64(),
    "real": pa.float64(),
    "flag": pa.bool_(),
    "text": pa.string(),
    "json": pa.string(),
}
_CELLS: dict[str, Callable[[Any], Any]] = {
    "": lambda whole: min(whole, 2**63 - 1),
    "real": float,
    "flag": bool,
    "text": str,
    "json": lambda value: json.dumps(value, ensure_ascii=False, separators=(",", ":")),
}

_NAMED = "name:text dimensions:json"
_ENERGY = (
    "energy_j:real energy_method:text energy_low_j:real energy_high_j:real energy_is_partial:flag"
)
_ESTIMATE = "estimated:flag traced_executions"
_SERVED = """prompt_tokens cached_tokens prefill_tokens output_tokens rejected_tokens redone_tokens
    preemptions gpu_ns energy_j:real spread_idle_j:real energy_is_partial:flag cost:real
    co2e_g:real"""

# The report's keys. Each is a whole number unless it has a type behind it.
SOURCE_COLUMNS = {
    "sources": """path:text fingerprint:text origin:text machine:text command:json start_ns end_ns
        level:text exit_status collector_cpu_ns timeline_start_ns truncated:flag
        records_add_up:flag records_lack:json kernels_without_launch traced_share:real traced_ns
        untraced_ns traced_steps untraced_steps overhead_percent:real fixed_overhead_percent:real
        budget_percent:real every""",
    "kernels": f"""{_NAMED} origin:text executions successful failed total_ns mean_ns:real min_ns
        max_ns p50_ns p99_ns {_ESTIMATE} total_margin_ns {_ENERGY} messages allocated_bytes
        freed_bytes held_bytes peak_memory_bytes peak_memory_is_lower_bound:flag span:text
        slowest_shape:json spans:json""",
    "spans": f"""{_NAMED} domain:text count total_ns kernel_executions kernel_ns {_ENERGY}
        throttled_ns recorded_executions recorded_ns {_ESTIMATE} kernel_margin_ns""",
    "copies": f"""{_NAMED} kind:text count total_ns bytes bytes_per_second:real {_ESTIMATE}
        total_margin_ns""",
    "calls": f"{_NAMED} count total_ns estimated:flag",
    "failures": f"{_NAMED} error:text count",
    "marks": f"{_NAMED} domain:text count",
    "metrics": f"""{_NAMED} type:text unit:text value:real whole_value text:text count sum:real
        min:real max:real p50:real p90:real p99:real""",
    "devices": f"""{_NAMED} index uuid:text machine:text first_work_ns last_work_ns busy_ns idle_ns
        busy_is_lower_bound:flag capacity_bytes peak_memory_bytes peak_memory_is_lower_bound:flag
        peak_reserved_bytes allocations allocated_bytes frees estimated:flag idle_gaps:json""",
    "sensors": """name:text id:text index kind:text counted:flag shared:flag meter:text
        why_no_meter:text metered_ns total_j:real idle_j:real attributed_j:real unattributed_j:real
        copies_j:real idle_is_estimate:flag cost:real co2e_g:real mean_w:real peak_w:real
        idle_w:real update_period_ns window_ns lag_ns peak_celsius:real throttled_ns
        throttling:json health:json worst_health:json""",
    "bill": f"""dimensions:json requests completed cancelled failed unfinished {_SERVED}
        gpu_is_lower_bound:flag joules_per_token:real joules_per_output_token:real
        cost_per_million_tokens:real cost_per_million_output_tokens:real ttft_p50_ns ttft_p99_ns
        e2e_p50_ns e2e_p99_ns""",
    "requests": f"""id:text dimensions:json outcome:text arrival_ns steps queue_ns ttft_ns tpot_ns
        e2e_ns {_SERVED} cause:text in_queueing_ns in_prefill_ns in_decoding_ns in_stall_ns
        in_preemption_ns in_host_gap_ns in_throttling_ns in_unknown_ns stalled_behind:text""",
    "last_moments": """process:text pid dimensions:json time_ns kind:text exit_status cause:text
        open_spans:json open_spans_left_out kernels:json failure:json memory:json health:json
        gpu_missing_ns gpu_missing_records""",
    "losses": "kind:text count",
}
# These follow from all sources together.
JOB_COLUMNS = {
    "stragglers": """machine:text late_ns cause:text evidence:json group group_name:text
        always_late:flag since_ns until_ns first_step late_while_late_ns late_collectives cost_ns
        cost_share:real cost_j:real cost_low_j:real cost_high_j:real cost_is_estimate:flag
        metered_ranks passed_on_by:json stretches:json""",
    "hangs": """kind:text group:text operation:text sequence ongoing:flag cycle:flag waited_ns
        since_ns entered:json not_entered:json unknown:json unrecorded:json unnamed_members
        root_ranks:json ranks:json""",
    "jobs": "world_size verdict:text why_cannot_tell:text missing_ranks:json groups:json",
    "ranks": "machine:text cycles collectives matched waiting_ns transfer_ns late_ns",
    "clocks": "machine:text reference:flag offset_ns at_ns drift_ppm:real error_ns collectives",
    "notes": "code:text text:text",
}
SUMMARY_COLUMNS = SOURCE_COLUMNS | JOB_COLUMNS


def _columns(listed: str) -> list[tuple[str, str]]:
    return [(name, kind) for name, _, kind in (each.partition(":") for each in listed.split())]


def summary_table(name: str, rows: Iterable[Row]) -> pa.Table:
    arrays = {}
    rows = list(rows)
    for key, kind in _columns(f"source {SUMMARY_COLUMNS[name]}"):
        cells = [None if row.get(key) is None else _CELLS[kind](row[key]) for row in rows]
        arrays[key] = pa.array(cells, _TYPES[kind])
    return pa.table(arrays)


def record_table(listed: str, buffers: Sequence[bytes] = ()) -> pa.Table:
    """Wraps the command's four buffers for each column, without a copy. With none it is empty."""
    arrays = {}
    for at, (name, kind) in enumerate(_columns(listed)):
        own = buffers[4 * at : 4 * at + 4] or (b"", b"", bytes(4), b"")
        known, cells, ends, texts = map(pa.py_buffer, own)
        stored = pa.float64() if kind == "real" else pa.int64()
        array = pa.Array.from_buffers(stored, len(cells) // 8, [known, cells])
        if kind == "text":
            words = pa.Array.from_buffers(pa.string(), len(ends) // 4 - 1, [None, ends, texts])
            array = pa.DictionaryArray.from_arrays(array, words)
        arrays[name] = array
    return pa.table(arrays)
