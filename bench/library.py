"""The costs of the C++ interface, beside prometheus-cpp and Tracy."""

from common import Build, json_from, show, show_none_dropped


def metrics(build: Build) -> None:
    print("Counters and durations in C++, beside prometheus-cpp")
    times = json_from([build.program("library_metrics")])

    def compare(what: str, ours: str, theirs: str, target: float | None) -> None:
        if theirs not in times:
            show(what, f"{times[ours]:.1f} ns; prometheus-cpp is not installed")
            return
        ratio = times[theirs] / times[ours]
        measured = f"{times[ours]:.1f} ns against {times[theirs]:.1f}, {ratio:.1f} times as fast"
        show(what, measured, f"{target} times", ratio >= target if target else None)

    compare("counter.add", "counter.add", "Increment", 2.5)
    for case, what, target in (
        ("varied", "1 us to 0.5 s in their 20 buckets", 2.5),
        ("steady", "one value again and again", None),
        ("contended", "two threads on one series", 15),
    ):
        for call in ("timer.record", "kernel.record"):
            compare(f"{call}, {what}", f"{call} {case}", f"Observe {case}", target)


def spans(build: Build) -> None:
    print("A C++ span under `wattline run`")
    env = {"TRACY_ONLY_LOCALHOST": "1", "TRACY_NO_SYS_TRACE": "1", "TRACY_NO_INVARIANT_CHECK": "1"}
    times, report = build.record([build.program("library_spans")], env=env)
    floor = times["floor"]

    def beside_floor(key: str) -> str:
        return f"{times[key]:.1f} ns, {times[key] / floor:.2f} times that"

    show("two reads of the time-stamp counter", f"{floor:.1f} ns")
    for key in ("WATTLINE_SPAN", "span(text)"):
        show(key, beside_floor(key), "2 times", times[key] <= 2 * floor)
    missing = "not measured: `scripts/setup.sh bench` installs Tracy where there is micromamba"
    show("Tracy's zone, with no viewer", beside_floor("tracy") if "tracy" in times else missing)
    show_none_dropped("in bursts of 2,000", report, round(times["spans"]))


def off(build: Build) -> None:
    print("Each hot call of the C++ interface at level off")
    times = json_from([build.program("library_metrics"), "off"], {"WATTLINE_LEVEL": "off"})
    for call, nanos in times.items():
        show(call, f"{nanos:.2f} ns", "under 1 ns", nanos < 1)
