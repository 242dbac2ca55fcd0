"""What it costs to tell wattline of a server's requests and steps, from C++."""

from common import Build, show


def calls(build: Build) -> None:
    print("A step of 256 requests from C++, under `wattline run`")
    times, report = build.record([build.program("serving_calls")], level="basic")
    for key, what in {
        "batch": "begun, given its batch and ended",
        "recorded": "in one call",
        "tenants": "of 256 tenants",
        "drafts": "each with 4 drafts",
    }.items():
        show(what, f"{times[key] / 1000:.2f} µs", "5 µs", times[key] < 5000)
    show("with cold caches", f"{times['cold'] / 1000:.2f} µs")
    show("with a call for each request", f"{times['one_by_one'] / 1000:.2f} µs")
    show("a request's beginning and finish", f"{times['request']:.0f} ns")
    dropped = report["losses"]["dropped_records"]
    steps = sum(engine["steps"] for engine in report["serving"]["engines"])
    drained = f"{steps:,} steps, {dropped} records dropped"
    show("the collector", drained, "none dropped", steps > 0 and dropped == 0)


def millions(build: Build) -> None:
    print("10 million requests, as fast as they can be told, under `wattline run`")
    own, report = build.record([build.program("serving_calls"), "millions"], level="basic")
    peaks = zip(("program", "collector"), own["early_kib"], own["late_kib"], strict=True)
    for whose, early, late in peaks:
        measured = f"{early:,} KiB after half of them, {late:,} after all"
        show(f"the {whose}'s memory", measured, "flat", 0 < late < early + 1024)
    told = {"requests": 10**7, "prompt_tokens": 10**9, "output_tokens": 3 * 10**7}
    billed = {key: sum(row[key] for row in report["bill"]) for key in told}
    counted = {key: own[key] for key in told}
    show("totals in the process", f"{counted}", "exact", counted == told)
    show("totals in the report", f"{billed}", "exact", billed == told)
    show("records dropped", f"{report['losses']['dropped_records']:,}")
