"""What Perfetto's own trace processor makes of the drawing of a server's records."""

from pathlib import Path

import pytest
from support.perfetto_proto import packets
from support.serving_files import START_NS, ServingFile
from support.wattline import losses, report, wattline

PHASES = f"""select track.name as track, slice.name, ts - {START_NS}, dur from slice
    join track on track.id = track_id where category = 'request' and depth = 1
    and slice.name != 'in step' order by track.name, ts"""
LINKS = """select track.name, group_concat(extract_arg(step.arg_set_id, 'debug.number'))
    from track join slice link on link.track_id = track.id
    join flow on flow.slice_out = link.id join slice step on step.id = flow.slice_in
    group by track.id order by track.name"""


def arguments(name, *keys):
    values = ", ".join(f"extract_arg(arg_set_id, 'debug.{key}')" for key in keys)
    return f"""select track.name as track, ts - {START_NS}, dur, {values} from slice
        join track on track.id = track_id where slice.name = '{name}' order by ts, track.name"""


def drawn(*files):
    done = wattline("merge", *files, "-o", "drawn.pftrace")
    assert done.returncode == 0, done.stderr
    return Path("drawn.pftrace")


def small_server(pid=41, tenant="acme"):
    file = ServingFile(pid, tenant)
    file.begin(1, "chunked", 10, prompt=30)
    file.begin(2, "preempted", 20, prompt=5)
    file.step(100, 200, {1: 20, 2: 5})
    file.step(210, 300, {1: 10}, [2])
    file.preempt(2, 320)
    file.step(290, 400, decode=[2, 1])  # It overlaps the one before, and the preemption.
    file.end(1, "chunked", 10, 410, [30, 0, 30, 2])
    file.begin(4, "open", 420, prompt=9)
    file.step(500, 600, {2: 8})
    file.step(610, 700, decode=[2])
    file.end(2, "preempted", 20, 700, [5, 0, 13, 5, 0, 8, 1], outcome=1)
    file.end(3, "unseen", 30, 800, [7, 0, 7, 3], moments=[50, 60, 790])
    return file.save(f"{pid}.pftrace", end=1000)


SMALL_LINKS = [("chunked", "1,2,3"), ("preempted", "1,2,3,4,5")]


def test_each_request_is_a_track_of_phases_linked_to_its_steps(perfetto_sql):
    phases, links, steps, requests, parents = perfetto_sql(
        drawn(small_server()),
        PHASES,
        LINKS,
        arguments("step", "requests", "prefill_tokens", "decode_tokens"),
        arguments(
            "request",
            "dimensions.tenant",
            "outcome",
            "prompt_tokens",
            "output_tokens",
            "preemptions",
        ),
        """select up.name as up, count(*) from track join track up on up.id = track.parent_id
           where track.name != 'Steps' and up.name is not null group by 1 order by 1""",
    )
    assert phases == [
        ("chunked", "queued", 10, 90),
        ("chunked", "prefill", 100, 200),
        ("chunked", "decode", 300, 110),
        ("open", "queued", 420, 580),
        ("preempted", "queued", 20, 80),
        ("preempted", "prefill", 100, 100),
        ("preempted", "decode", 200, 120),
        ("preempted", "preempted", 320, 180),
        ("preempted", "prefill", 500, 100),
        ("preempted", "decode", 600, 100),
        ("unseen", "queued", 30, 20),
        ("unseen", "prefill", 50, 10),
        ("unseen", "decode", 60, 740),
    ]
    assert links == SMALL_LINKS
    assert steps == [
        ("Steps", 100, 100, 2, 25, 0),
        ("Steps", 210, 90, 2, 10, 1),
        ("Steps", 290, 110, 2, 0, 2),
        ("Steps", 500, 100, 1, 8, 0),
        ("Steps", 610, 90, 1, 0, 1),
    ]
    assert requests == [
        ("chunked", 10, 400, "acme", "completed", 30, 2, None),
        ("preempted", 20, 680, "acme", "cancelled", 5, 5, 1),
        ("unseen", 30, 770, "acme", "completed", 7, 3, None),
        ("open", 420, 580, "acme", "unfinished", 9, None, None),
    ]
    assert parents == [("Engine: llama", 1), ("Requests", 4)]


def test_merged_servers_keep_their_requests_and_links_apart(perfetto_sql):
    once = drawn(small_server(41), small_server(42, "zeta")).rename("once.pftrace")
    links, tenants = perfetto_sql(
        drawn(once),
        LINKS,
        """select extract_arg(arg_set_id, 'debug.dimensions.tenant'), count(distinct track_id)
           from slice where name = 'request' group by 1""",
    )
    assert links == sorted(2 * SMALL_LINKS)
    assert tenants == [("acme", 4), ("zeta", 4)]


@pytest.mark.sanitized
def test_the_drawing_adds_nothing_to_a_report():
    stored = small_server()
    before, after = report(stored), report(drawn(stored))
    assert after["spans"] == []
    assert losses(after) == losses(before)
    assert (after["bill"], after["requests"]) == (before["bill"], before["requests"])


def long_server():
    """1,000 requests share 210 steps, and then one comes alone."""
    file = ServingFile()
    numbers = range(1, 1001)
    for number in numbers:
        file.begin(number, f"r{number}", 0)
    for step in range(210):
        file.step(10 * step + 1, 10 * step + 9, decode=numbers)
    file.begin(1001, "late", 3000)
    file.step(3000, 3009, {1001: 4})
    for start in (3010, 3020, 3030):
        file.step(start, start + 9, decode=[1001])
    return file.save("long.pftrace", end=4000)


def test_a_cut_file_shows_the_requests_and_links_before_the_cut(perfetto_sql):
    whole = drawn(long_server()).read_bytes()
    Path("cut.pftrace").write_bytes(whole[: len(whole) // 20])
    (links,) = perfetto_sql("cut.pftrace", LINKS)
    assert len(links) == 1000
    steps = links[0][1].split(",")
    assert 1 < len(steps) < 200
    assert steps == [str(number + 1) for number in range(len(steps))]


def test_past_the_ration_of_links_each_phase_still_has_its_first():
    events = (packet.track_event for packet in packets(drawn(long_server()).read_bytes()))
    links = [len(event.terminating_flow_ids) for event in events if event.name == "step"]
    assert links == 200 * [1000] + 10 * [0] + [1, 1, 0, 0]


def test_a_flood_is_drawn_within_the_ration_and_billed_whole():
    file = ServingFile()
    for number in range(1, 10_501):
        arrival = 0 if number <= 10_200 else 10**9
        file.begin(number, f"r{number}", arrival)
        file.end(number, f"r{number}", arrival, arrival)
    path = drawn(file.save("flood.pftrace", end=10**9))
    names = {packet.track_descriptor.name for packet in packets(path.read_bytes())}
    shown = [number for number in range(1, 10_501) if f"r{number}" in names]
    assert shown == [*range(1, 10_001), *range(10_201, 10_301)]
    assert [row["requests"] for row in report(path)["bill"]] == [10_500]


def test_requests_whose_ends_are_lost_make_room_for_new_ones():
    file = ServingFile()
    for number in range(1, 16_385):
        file.begin(number, f"r{number}", number * 10**9)
    file.add_engine()
    for number in range(1, 4):
        file.begin(number, f"of another engine {number}", (20_000 + number) * 10**9)
    path = drawn(file.save("open.pftrace", end=10**14))
    outcomes = [
        argument.string_value
        for packet in packets(path.read_bytes())
        for argument in packet.track_event.debug_annotations
        if argument.name == "outcome"
    ]
    assert outcomes == 3 * ["unknown"] + 16_384 * ["unfinished"]
