"""Writes the fuzzers' first inputs into the folder given."""

import struct
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(TESTS))

from support.perfetto_proto import inflated  # noqa: E402


def channel_seed():
    """In the order in which channel_fuzzer.cpp takes its input."""
    log = [(1, b"range"), (2, b"_Z4gemmPf"), (4, b"code\ntext")]
    seed = bytes(8 * 32 + 6)  # A row of buckets, and three choices.
    seed += struct.pack("<H", len(log))
    for kind, text in log:
        seed += struct.pack("<HHH", len(text), kind, 0) + text
    thread = [(1, 7, 2, 0, 6), (10, 0, 2, 0, 0), (20, 5, 2, 0, 4), (30, 5, 2, 0, 5)]
    thread += [(40, 0, 2, 0, 3), (90, 0, 2, 0, 1)]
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
for name, text in METER_SEEDS.items():
    (corpus / "meter" / name).write_text(text)
(corpus / "pytorch/seed").write_bytes((TESTS / "recordings/small-trace.json").read_bytes())
for recording in (TESTS / "recordings").glob("*.pftrace"):
    (corpus / "perfetto" / recording.name).write_bytes(recording.read_bytes())
    (corpus / "perfetto" / recording.stem).write_bytes(inflated(recording.read_bytes()))
