"""Writes the fuzzers' first inputs into the folder given."""

import struct
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(TESTS))

from support.perfetto_proto import Trace, inflated, packets  # noqa: E402
from support.serving_files import DESCRIPTOR, OURS, START_NS, ServingFile  # noqa: E402


def channel_seed():
    """In the order in which channel_fuzzer.cpp takes its input."""
    log = [(1, b"range"), (2, b"_Z4gemmPf"), (4, b"code\ntext")]
    seed = bytes(8 * 32 + 6)  # A row of buckets, and three choices.
    seed += struct.pack("<H", len(log))
    for kind, text in log:
        seed += struct.pack("<HHH", len(text), kind, 0) + text
    thread = [(1, 7, 2, 0, 6), (10, 0, 2, 0, 0), (20, 5, 2, 0, 4), (30, 5, 2, 0, 5)]
    thread += [(40, 0, 2, 0, 3), (90, 0, 2, 0, 1)]
    thread += [(91, 0, 2, 0, 12), (91, 1, 2, 0, 13), (95, 2, 2, 0, 12), (95, 1, 2, 0, 13)]
    seed += struct.pack("<HH", len(thread), 4)
    seed += b"".join(struct.pack("<qIHBB", *record) for record in thread)
    for event in range(4):
        start = 20 + 10 * event
        seed += struct.pack("<qqIIIIHBB4xqQ8x", start, start + 5, 2, 0, 1, 7, 0, 0, event, 64, 1)
    begin = (1, 2, 0, 1, 10, 8, 0)
    step = (1, 2, 2, 1, 1, 0, 8, 0, 0, 1, 1, 20, 30)
    preemption = (1, 2, 1, 1, 35)
    end = (1, 2, 3, 1, 10, 40, 8, 0, 8, 1, 1, 20, 30, 30)
    rounds = (*begin, 0, 4, *step, *preemption, *end, 0)
    return seed + struct.pack(f"<{len(rounds)}H", *rounds)


def write_metered_server(path):
    """Two engines in turn, on a GPU that has a counter of energy and is throttled at times."""
    file = ServingFile()
    file.packets.append({DESCRIPTOR: {1: 100, OURS: {1: 9, 3: "GPU-a"}}})
    for at, use in enumerate(["energy", "clock", "throttle_reasons", "own_processes"]):
        file.packets.append({DESCRIPTOR: {1: 101 + at, 5: 100, OURS: {1: 12, 3: use, 5: use}}})
    tick_ns, joules = 10**8, 0
    for tick in range(45):
        now = tick * tick_ns
        # More polls would start the slow search for the meter's lag.
        readings = [joules, 1_900 - 20 * tick, tick % 3, 1] if tick % 7 == 0 else []
        for at, value in enumerate(readings):
            file.packets.append({8: START_NS + now, 10: 1, 11: {9: 4, 11: 101 + at, 30: value}})
        joules += 25 if 10 <= tick < 35 else 5
        if tick == 25:
            file.add_engine("globex")
        if not 10 <= tick < 35:
            continue
        file.begin(tick, f"r{tick}", now, prompt=8 * tick)
        file.step(now, now + tick_ns, {tick: 8 * tick}, [tick - 1] if tick % 5 else [])
        if tick % 5 == 4:
            file.preempt(tick, now + tick_ns)
        if tick % 5:
            file.end(tick - 1, f"r{tick - 1}", now - tick_ns, now + tick_ns, [8 * tick, 0, 9, 1])
    file.add(9, file.account, 0, 0, {5: [900, 0, 900, 8], 12: [8, 1], 13: 1})
    file.save(path, end=45 * tick_ns)


def carried_totals():
    """A capped recording's header, its mark and its largest totals, and none of its records."""
    recording = (TESTS / "recordings/format-1-sampled-capped.pftrace").read_bytes()
    ours = [packet for packet in packets(recording) if not packet.ListFields()]
    return Trace(packet=[*ours[:3], max(ours, key=lambda it: it.ByteSize())]).SerializeToString()


COLLECTIVES_SEED = """{"distributedInfo": {"rank": 3, "world_size": 4, "pg_count": 1,
"pg_config": [{"pg_name": "0", "pg_size": 2, "ranks": [2, 3]}]}, "traceEvents": [
{"ph": "X", "cat": "user_annotation", "name": "gloo:barrier", "pid": 1, "ts": 5, "dur": 9},
{"ph": "X", "cat": "kernel", "name": "ncclDevKernel_AllReduce", "ts": 7, "dur": 9, "args": {
"Collective name": "allreduce", "Group size": 40, "Process Group Name": "1",
"Process Group Ranks": "[1, 3, ...]", "Seq": 8}}]}"""

METER_SEEDS = {
    "nvidia-smi": """timestamp, index, uuid, power.draw [W], clocks_event_reasons.active
2023/10/29 02:59:59.900, 0, GPU-a, 56.12 W, 0x0000000000000004
2023/10/29 02:59:59.902, 1, GPU-b, [N/A], 0x0000000000000001
2023/10/29 02:00:00.000, 0, GPU-a, 250.75 W, 0x0000000000000004
timestamp, power.draw.instant [W], temperature.gpu, uuid
2023/10/29 03:00:00.100, 60.00, 41, GPU-a
""",
    "spreadsheet": """Run 7
"Timestamp";power_w;clocks.sm [MHz]
14.07.2023 12:00:00,250;1.200,5;1.410
Jul 14, 2023 1:00:00.5 PM +01:00;9,5E+1;210
45121,500002894;70;210
""",
    "counter": """time_ns,energy_mj
1700000000000000000,18446744073709551615
1700000000100000000,999.5
1.7000000002e18,0
1700000000300000000,3000
""",
    "no-header": "2023/07/14 10:00:00.000, 56.12 W\n2023/07/14 10:00:00.100, 60.00 W",
}

corpus = Path(sys.argv[1])
(corpus / "channel/seed").write_bytes(channel_seed())
write_metered_server(corpus / "perfetto/metered-server")
(corpus / "perfetto/carried-totals").write_bytes(carried_totals())
for name, text in METER_SEEDS.items():
    (corpus / "meter" / name).write_text(text)
(corpus / "pytorch/seed").write_bytes((TESTS / "recordings/small-trace.json").read_bytes())
(corpus / "pytorch/collectives").write_text(COLLECTIVES_SEED)
for recording in (TESTS / "recordings").glob("*.pftrace"):
    (corpus / "perfetto" / recording.name).write_bytes(recording.read_bytes())
    (corpus / "perfetto" / recording.stem).write_bytes(inflated(recording.read_bytes()))
