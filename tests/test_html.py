"""`report --format html`, as Chromium shows it."""

import gzip
import html
import json
import re
import shlex
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support.browser import Browser, Tab
from support.ranks import ALL_REDUCE, Fault, Job
from support.serving_files import ServingFile
from support.traces import SMALL, trace_of, write
from support.wattline import ROOT, SMALL_TRACE, report, wattline

MS = 1_000_000
PAGE = Path("page.html")
ODD_NAMES = [
    "</script><script>window.ran = 1</script>",
    "<img src=x onerror='window.ran = 1'>",
    '"><svg onload="window.ran = 1">',
    "<!-- &amp; {main} ${a} `b` \\ </table>",
    "void ns::f<a::b<'x'>, 3>(int&,  char const*)",
    "核函数 🔥",
]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    running = Browser(tmp_path_factory.mktemp("chromium"))
    yield running
    running.close()


@pytest.fixture(scope="module")
def tab(browser):
    return Tab(browser)


def page_of(*arguments):
    done = wattline("report", *arguments, "--format", "html", "-o", PAGE)
    assert done.returncode == 0, done.stderr
    return PAGE


@pytest.fixture
def show(tab):
    """Every page that a test opens must ask for nothing else, and raise no error."""
    yield lambda *arguments, **view: tab.open(page_of(*arguments), **view)
    assert tab.requests() == []
    assert tab.complaints() == []


def hot_log(ticks=range(501)):
    """Ten seconds at 300 W, but for the seventh and eighth, which are throttled to 200 W."""
    rows = ["time_ns,power_w,clocks.sm,temperature.gpu,clocks_event_reasons.sw_thermal_slowdown"]
    for tick in ticks:
        is_hot = 300 <= tick < 400
        celsius = 88 if is_hot else 60
        watts, mhz, state = (200, 900, "Active") if is_hot else (300, 1800, "Not Active")
        rows.append(f"{10**18 + tick * 20 * MS},{watts},{mhz},{celsius},{state}")
    return write("power.csv", "\n".join([*rows, ""]).encode())


def point_at(page, chart, share):
    """Puts the mouse at a share of the time in view, and returns what that chart reads."""
    page.point(f"#{chart}-chart .grid", share)
    page.next_frame()
    return page.text(f"#{chart}-chart .key")


def test_the_page_is_one_file_with_its_findings_first(show):
    page = show(SMALL_TRACE)
    assert page.all("section", "it.id")[0] == "findings"
    assert "gemm took 50.1% of kernel time" in page.text("#findings")
    assert page.all("[src], link:not([href^='data:'])") == []
    assert page.all("a:not([href^='#'])", "it.href") == ["https://ui.perfetto.dev/"]
    assert page.all("nav a", "it.hash.slice(1)") == page.all("section", "it.id")


def test_the_name_of_the_output_or_the_option_asks_for_a_page():
    assert wattline("report", SMALL_TRACE, "-o", "named.html").returncode == 0
    assert wattline("report", SMALL_TRACE, "--format", "json", "-o", "json.html").returncode == 0
    printed = wattline("report", SMALL_TRACE, "--format", "html").stdout
    assert printed.startswith("<!DOCTYPE html>")
    assert Path("named.html").read_text() == printed
    assert json.loads(Path("json.html").read_text())["schema"] == 1


def test_names_stay_text_even_without_the_pages_policy(show, tab):
    events = [
        {"name": name, "cat": kind, "ts": 10 + at, "args": {"device": 0, "stream": 7}}
        for at, name in enumerate(ODD_NAMES)
        for kind in ("kernel", "user_annotation", "cuda_runtime")
    ]
    trace = json.loads(Path(trace_of(*events)).read_text())
    trace |= {"host_name": ODD_NAMES[0], "deviceProperties": [{"id": 0, "name": ODD_NAMES[1]}]}
    path = write("<b onclick=x>'$(a).json", json.dumps(trace).encode())
    server = ServingFile(tenant=ODD_NAMES[2])
    for number, name in enumerate(ODD_NAMES, 1):
        server.begin(number, name, 0)
        server.end(number, name, 0, MS)
    tab.call("Page.setBypassCSP", enabled=True)
    page = show(path, server.save("serving.pftrace", MS), "--by", "tenant,machine")
    tab.call("Page.setBypassCSP", enabled=False)

    assert page("window.ran") is None
    assert page.all("img, [onload], [onerror], [onclick]") == []
    assert len(page.all("script:not([type='application/json'])")) == 1
    for table in ("kernels", "ranges", "calls", "requests"):
        assert set(ODD_NAMES) <= set(page.all(f"#{table}-table td.n > *")), table
    assert ODD_NAMES[0] in page.column("sources", "Host")
    assert path in shlex.split(page.text("#perfetto p code"))
    assert all(html.escape(name) in PAGE.read_text() for name in ODD_NAMES)


def test_control_characters_and_broken_text_are_spelled_out(show):
    trace = Path(trace_of({"name": "a\nb\x1b[1m\u202ec\u200fBAD"}))
    trace.write_bytes(trace.read_bytes().replace(b"BAD", b"\xff"))
    assert show(trace).column("kernels", "Kernel") == ["a\\nb\\x1b[1m\\u202ec\\u200f\ufffd"]
    PAGE.read_bytes().decode()


def test_a_search_finds_the_whole_name_of_the_least_of_many_kernels(show):
    names = [f"void ns::kernel<{'Long<int>, ' * 30}Part{at}>(float*)" for at in range(300)]
    page = show(trace_of(*({"name": name, "dur": 300 - at} for at, name in enumerate(names))))
    assert page(f"find({json.dumps(names[-1])})")
    page.type("#kernels [type=search]", "part299>(FLOAT")
    assert page.all("#kernels-table code") == [names[-1]]
    assert page.text("#kernels output") == "1 of 300 rows"


def test_no_kernel_is_left_out_however_many_there_are():
    names = [f"void f<Part{at}>(int)" for at in range(5_000)]
    text = page_of(trace_of(*({"name": name} for name in names))).read_text()
    assert set(re.findall(r"void f&lt;Part\d+&gt;\(int\)", text)) == set(map(html.escape, names))


def test_columns_sort_by_their_values_across_units(show):
    micros = {"a": [900], "b": [2_000_000], "c": [30_000] * 2, "d": [0.005] * 1_001}
    page = show(trace_of(*({"name": k, "dur": dur} for k, all_ in micros.items() for dur in all_)))

    def by(heading):
        page.click(f"#kernels th:nth-child({page.all('#kernels th').index(heading) + 1}) button")
        return "".join(page.column("kernels", "Kernel"))

    assert page.column("kernels", "Time") == ["2.00 s", "60.0 ms", "900 us", "5.00 us"]
    assert [by("Max"), by("Max"), by("Runs"), by("Kernel")] == ["bcad", "dacb", "dcba", "abcd"]


def test_kernels_sort_by_joules_and_the_unmetered_come_last(show):
    # Above a floor of 50 W: 1 s at 300 W, and 2 s at 20 W. The third is on a GPU with no meter.
    kernels = [("short", 0, 3, 1), ("long", 0, 6, 2), ("unmetered", 1, 1, 9)]
    trace = trace_of(
        *(
            {"name": name, "ts": 1e6 * at, "dur": 1e6 * length, "args": {"device": gpu}}
            for name, gpu, at, length in kernels
        )
    )
    watts = {3: 350, 6: 70, 7: 70}
    rows = [f"{tick * 10 * MS},0,{watts.get(tick // 100, 50)}\n" for tick in range(1, 1_200)]
    log = write("power.csv", ("time_ns,index,power_w\n" + "".join(rows)).encode())
    page = show(trace, "--meter", log)
    heading = f"#kernels th:nth-child({page.all('#kernels th').index('Energy') + 1})"
    page.click(heading)
    assert page.column("kernels", "Kernel") == ["short", "long", "unmetered"]
    short, long, unmetered = page.column("kernels", "Energy")
    assert [float(each.removesuffix(" J")) for each in (short, long)] == pytest.approx(
        [300, 40], rel=0.05
    )
    assert unmetered == "-"
    page.click(heading)
    assert page.column("kernels", "Kernel") == ["long", "short", "unmetered"]


def test_without_a_meter_energy_is_unknown_and_has_no_chart(show):
    page = show(SMALL_TRACE)
    assert "Energy\nunknown" in page.text(".figures")
    assert not re.search(r"\b0 [JW]\b", page.text("main"))
    assert page.all("#charts figure", "it.id") == ["allocated-chart", "busy-chart"]


def test_charts_give_the_readings_and_mark_throttling(show):
    page = show("--meter", hot_log())
    assert "throttled for 2.00 s" in page.text(".found .warning")
    assert page.text("#throttled-chart .key").endswith(" by heat")
    assert [point_at(page, "power", share) for share in (0.5, 0.7)] == ["300 W", "200 W"]
    assert point_at(page, "clock", 0.7) == "900 MHz"
    assert point_at(page, "throttled", 0.7) == "100% by heat"
    for chart in ("power", "clock", "temperature"):
        [[left, width], [start, length]] = [
            page.all(f"#{chart}-chart {part}", "[it.getBBox().x, it.getBBox().width]")[0]
            for part in (".grid", ".throttling")
        ]
        assert [(start - left) / width, length / width] == pytest.approx([0.6, 0.2], abs=0.01)


def test_a_pause_in_the_readings_is_a_gap_in_every_line(show):
    page = show("--meter", hot_log([*range(50), *range(250, 501)]))
    readings = [point_at(page, "temperature", share) for share in (0.05, 0.3, 0.7)]
    assert readings == ["60 °C", "unknown", "88 °C"]
    assert point_at(page, "power", 0.3) == "unknown"
    assert page.all("#charts .line", "it.getAttribute('d').split('M').length - 1") == [2] * 4


def test_dragging_zooms_every_chart_and_escape_resets(show):
    page = show("--meter", hot_log())
    page.point("#power-chart svg", 0.66, kind="mousePressed")
    page.point("#power-chart svg", 0.76)
    page.point("#power-chart svg", 0.76, kind="mouseReleased")
    assert [point_at(page, "clock", share) for share in (0.05, 0.95)] == ["900 MHz"] * 2
    page.press("Escape")
    assert point_at(page, "clock", 0.05) == "1800 MHz"


def red_cells(page, rows, columns):
    """The row and column of each cell of the heat map that is drawn strongly red."""
    pixels = page(f"""{{
        const pen = new OffscreenCanvas({columns}, {rows}).getContext('2d');
        pen.imageSmoothingEnabled = false;
        pen.drawImage(document.querySelector('canvas'), 0, 0, {columns}, {rows});
        [...pen.getImageData(0, 0, {columns}, {rows}).data];
    }}""")
    colors = enumerate(zip(pixels[::4], pixels[2::4], pixels[3::4], strict=True))
    return [divmod(at, columns) for at, (r, b, alpha) in colors if (r - b) * alpha > 100 * 255]


def test_a_straggler_leads_the_page_and_is_red_in_the_steps_in_which_it_is_late(show):
    fault = Fault(5, "host_gap", 0.2, steps=range(20, 40))
    run = Job(steps=40, faults=(fault,), offset_ms=40, ranks_per_host=4).write()
    page = show(run.folder)
    card = page.text("#findings article")
    assert re.match("Rank 5 on node001 is a straggler.*data-loading gap", card)
    assert all(each in card for each in report(run.folder)["stragglers"][0]["evidence"])
    assert red_cells(page, 8, 40) == [(5, step) for step in range(20, 40)]
    page.point("canvas", 30.5 / 40, 5.5 / 8)
    page.next_frame()
    late = re.fullmatch(r"Rank 5, step 30: ([\d.]+) ms late", page.text("#heat-cell"))
    assert float(late[1]) == pytest.approx(20, abs=4)


def test_a_healthy_job_has_no_red_cell_even_without_steps(show):
    page = show(Job(host_events=False).write().folder)
    assert "No straggler" in page.text("#findings")
    assert red_cells(page, 8, 30) == []


def test_a_hang_leads_the_page_with_what_the_absent_rank_was_doing(show):
    steps = [{"name": ALL_REDUCE, "ts": 1e5 * at, "dur": 900} for at in range(1, 11)]
    for rank in range(3):
        last = {"cat": "user_annotation", "name": "<b>save</b>"} if rank == 1 else {}
        path = Path(trace_of(*steps, steps[0] | {"ts": 11e5, "dur": 30e6} | last))
        head = {"distributedInfo": {"backend": "nccl", "rank": rank, "world_size": 3}}
        path.write_text(json.dumps(json.loads(path.read_text()) | head))
        path.rename(f"{rank}.json")
    page = show("0.json", "1.json", "2.json")
    assert "rank 1 did not enter it" in page.text("#findings article h3")
    assert "was in <b>save</b>" in page.text("#findings article ul")
    assert page.text("#findings").count("did not enter") == 1


def test_one_late_rank_stays_visible_where_ranks_share_a_row(show):
    job = Job(ranks=132, steps=20, layers=1, host_events=False, faults=(Fault(77, share=0.2),))
    page = show(job.write().folder)
    assert page.all("#heat-ranks .straggler") == ["rank 77"]
    assert red_cells(page, 66, 20) == [(77 // 2, column) for column in range(20)]


def test_requests_are_listed_the_slowest_first_and_the_filter_reaches_all(show):
    server = ServingFile()
    for number in range(1, 301):
        start = number * 400 * MS
        server.begin(number, f"id-{number}", start, prompt=7)
        server.step(start, start + number * MS, prefill={number: 7})
        server.end(number, f"id-{number}", start, start + number * MS)
    page = show(server.save("serving.pftrace", 130_000 * MS))
    assert page.column("bill", "Requests") == ["300"]
    assert page.column("requests", "End to end")[:2] == ["300 ms", "299 ms"]
    assert "id-17" not in page.column("requests", "Request")
    page.type("#requests [type=search]", "id-17 17.0")
    assert page.column("requests", "Request") == ["id-17"]


def test_requests_make_way_for_kernels_names_to_keep_the_page_under_5_mb():
    server = ServingFile()
    for number in range(1, 3_001):
        server.begin(number, f"{number:0>200}", 0)
        server.end(number, f"{number:0>200}", 0, number * MS)
    trace = trace_of(*({"name": f"{at:x>2000}"} for at in range(2_000)))
    text = page_of(trace, server.save("serving.pftrace", 3_000 * MS)).read_text()
    listed = [int(each) for each in re.findall(r"<b>(\d{200})<", text)]
    assert len(text.encode()) < 5e6
    assert len(re.findall("<b>x{1996}", text)) == 2_000
    assert listed == list(range(3_000, 3_000 - len(listed), -1))
    assert f"The JSON report has {3_000 - len(listed):,} more rows" in text


def test_losses_and_a_cut_file_are_named(show):
    page = show(write("cut.json", SMALL[:1200]), trace_of({}, {"dur": -1}))
    assert any("cut.json is truncated" in each for each in page.all(".found .warning"))
    assert page.column("losses", "Count") == ["1"]
    assert "None counted" not in page.text("#losses")


def test_the_theme_follows_the_system_until_it_is_switched(show):
    def is_dark():
        colors = [f"getComputedStyle(document.body).{it}" for it in ("backgroundColor", "color")]
        paper, ink = (sum(map(int, re.findall(r"\d+", page(each)))) for each in colors)
        assert abs(paper - ink) > 500
        return paper < ink

    page = show(SMALL_TRACE, theme="dark")
    assert is_dark()
    page.emulate("light")
    assert not is_dark()
    page.click("#theme")
    assert is_dark()
    page.emulate("dark", media="print")
    assert not is_dark()


def test_without_scripts_the_findings_and_tables_remain(show):
    shown = show(SMALL_TRACE, scripts=False).text("main")
    assert all(each in shown for each in ("gemm took", "relu(float*)", "The charts need scripts"))


def test_the_chosen_trace_is_handed_to_perfetto(show):
    # Stands for its UI, and sends back the trace that it is given.
    Path("index.html").write_text("""<script>
        onmessage = ({data, source}) => source.postMessage(
            data === 'PING' ? 'PONG' : {got: new TextDecoder().decode(data.perfetto.buffer)}, '*');
        </script>""")
    handler = partial(SimpleHTTPRequestHandler, directory=Path.cwd())
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            page = show(SMALL_TRACE)
            page(f"byId('perfetto-link').href = 'http://127.0.0.1:{server.server_port}'")
            page("onmessage = (it) => it.data.got && (window.got = it.data.got, it.source.close())")
            page.choose_file("#perfetto input", SMALL_TRACE)
            page.click("#perfetto button")
            page.wait_for("window.got")
        finally:
            server.shutdown()
    assert page("window.got") == SMALL.decode()


@pytest.mark.parametrize("name", ["sampled-capped", "library", "sensors", "serving"])
def test_recordings_fit_a_small_laptop(show, name):
    page = show(ROOT / f"tests/recordings/format-1-{name}.pftrace", size=(1280, 720))
    assert not any(page.all("html, .rows", "it.scrollWidth > it.clientWidth"))
    assert not re.search(r"\b(nan|NaN|inf|undefined|null)\b", page.text("main"))


def test_a_real_trace_has_each_of_its_kernels_whole(show, test_data):
    path = test_data / "data/kineto/h100-qwen.json.gz"
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    names = {each["name"] for each in events if each.get("cat") == "kernel"}
    page = show(path)
    assert set(page.all("#kernels-table td.n > :last-child")) == names
    assert not any(page.all("html, .rows", "it.scrollWidth > it.clientWidth"))
