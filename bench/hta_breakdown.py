"""Prints HolisticTraceAnalysis's kernel breakdown of a folder, and its time without the imports."""

import json
import sys
import time

from hta.trace_analysis import TraceAnalysis

start = time.perf_counter()
# Its defaults leave out the last step, and join all but ten kernels.
analysis = TraceAnalysis(trace_dir=sys.argv[1], include_last_profiler_step=True)
_, rows = analysis.get_gpu_kernel_breakdown(visualize=False, num_kernels=10**6)
seconds = time.perf_counter() - start
totals = rows[["rank", "name", "sum (us)"]].to_numpy().tolist()
print(json.dumps({"seconds": seconds, "totals_us": totals}))
