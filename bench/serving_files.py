"""What a server's records cost in a recording, with their drawing."""

from common import Build, json_from, show


def measure(build: Build) -> None:
    print("A server's records, written and read on one core")
    path = build.folder / "serving_file.pftrace"
    loads = {
        "an hour of 20 ms steps of 256 requests, 250 tokens each": ("step", 250, 20e6, 180_000),
        "10 million requests of one token, 256 a millisecond": ("request", 1, 1e6, 39_063),
    }
    for what, (unit, tokens, step_ns, steps) in loads.items():
        load = map(str, (256, tokens, int(step_ns), steps))
        result = json_from([build.program("serving_file"), path, *load])
        path.unlink()
        if result["read"] != result["sent"]:
            raise RuntimeError(f"the recording lost records: {result}")
        count = steps if unit == "step" else result["requests"]
        size, write, read = (result[key] / count for key in ("bytes", "write_ns", "read_ns"))
        figures = f"a {unit}: {size:.0f} bytes, {write:,.0f} ns to write, {read:,.0f} ns to read"
        show(what, f"{figures}; {result['peak_bytes'] / 1e6:.0f} MB of memory")
