"""How well the analysis explains slow requests, and what it takes to bill ten million."""

from common import Build, json_from, show

RUNS = 1000


def causes(build: Build) -> None:
    for margin in (2, 1.25, 1.1):
        print(f"A planted cause of slowness, {margin} times the next largest, in {RUNS:,} runs")
        scores = json_from([build.program("slow_causes"), str(margin), str(RUNS)])
        for cause, score in scores.items():
            named = score["named"] / RUNS
            measured = (
                f"named first in {named:.1%} (by whole steps {score['by_whole_steps'] / RUNS:.1%}),"
                f" {score['misplaced']:.1%} of the time misplaced"
            )
            show(cause, measured, "95%", named >= 0.95)


def millions(build: Build) -> None:
    print("The analysis of 10 million metered requests, with no record dropped")
    result = json_from([build.program("ledger_memory")])
    early, middle, late = (kib / 1024 for kib in result["kib"])
    measured = f"{early:.1f} MiB after a million, {middle:.1f} after five, {late:.1f} after all"
    show("memory", measured, "flat", late < 1.05 * early)
    show("with the summary", f"{result['finished_kib'] / 1024:.1f} MiB")
    is_exact = result["billed"] == result["told"]
    show("requests, prompt and output tokens, GPU ns", f"{result['billed']}", "exact", is_exact)
    drawn, billed = result["joules"]
    show("joules above idle", f"{billed:,.0f} billed of {drawn:,.0f}")
    show("processor time, with the making of the records", f"{result['cpu_s']:.1f} s")
