import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import wattline
from support.python import run_python, span_counts
from support.wattline import PACKAGES, ROOT, by_name, losses, record, report, script
from support.wattline import wattline as command

IMPORT = """
    import json, os, sys
    before = set(sys.modules)
    import wattline
    maps = open("/proc/self/maps").read()
    print(json.dumps({
        "modules": sorted(set(sys.modules) - before),
        "threads": len(os.listdir("/proc/self/task")),
        "drivers": [each for each in ("libcuda", "cupti", "nvidia", "OpenCL") if each in maps],
    }))
"""


@pytest.mark.parametrize("under_run", [False, True])
def test_import_starts_no_thread_and_loads_no_driver_or_other_package(under_run):
    found = json.loads(record(*script(IMPORT)).stdout if under_run else _plain(IMPORT))
    assert (found["threads"], found["drivers"]) == (1, [])
    assert {each.partition(".")[0] for each in found["modules"]} <= {
        "wattline",
        "atexit",
        "__future__",
    }


def _plain(source):
    return subprocess.run(script(source), stdout=subprocess.PIPE, text=True, check=True).stdout


def test_the_version_and_the_folders_are_those_of_the_command():
    assert wattline.__version__ in command("--version").stdout.split()
    assert Path(wattline.get_include(), "wattline/wattline.h").is_file()
    assert Path(wattline.get_prefix(), "lib/libwattline.so").is_file()


def test_every_public_name_is_listed_and_exists():
    public = {name for name in dir(wattline) if not name.startswith("_")}
    unlisted = {"TYPE_CHECKING", "distributed", "lightning", "parquet", "transformers"}
    assert public - unlisted == set(wattline.__all__) - {"__version__"}
    assert all(hasattr(wattline, name) for name in wattline.__all__)
    with pytest.raises(AttributeError, match="spam"):
        _ = wattline.spam


def test_the_manual_names_every_public_name():
    pages = (ROOT / "docs").glob("*.md")
    words = set(re.findall(r"\w+", " ".join(page.read_text() for page in pages)))
    serving = [getattr(wattline.serving, name) for name in wattline.serving.__all__]
    members = {
        name
        for each in serving
        for name in (*vars(each), *getattr(each, "__annotations__", ()))
        if name[0] != "_"
    }
    names = {*wattline.__all__, *wattline.serving.__all__, *wattline.transformers.__all__, *members}
    assert names - words == set()


def parameters(function):
    """Each name, whether it is only a keyword, and whether it has a default."""
    given = function.args
    ordered = given.posonlyargs + given.args
    required = len(ordered) - len(given.defaults)
    found = [(each.arg, False, at >= required) for at, each in enumerate(ordered)]
    keywords = zip(given.kwonlyargs, given.kw_defaults, strict=True)
    return found + [(each.arg, True, default is not None) for each, default in keywords]


def differences(declarations, owner):
    declared = {}
    for node in declarations:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            declared[node.name] = node
        elif isinstance(node, ast.AnnAssign):
            declared[node.target.id] = node
    for name in vars(owner):
        if not name.startswith("_") and name not in declared:
            yield f"{owner.__name__}.{name} is not in the stub"
    for name, node in declared.items():
        if not hasattr(owner, name):
            if not name.startswith("_"):
                yield f"{owner.__name__}.{name} is only in the stub"
        elif isinstance(node, ast.ClassDef):
            if name != "Timer":
                yield from differences(node.body, getattr(owner, name))
            else:
                yield from differences([*declared["Histogram"].body, *node.body], owner.Timer)
        elif isinstance(node, ast.FunctionDef) and not name.startswith("__"):
            actual = getattr(owner, name)
            if isinstance(actual, property):
                if "property" not in map(ast.unparse, node.decorator_list):
                    yield f"{owner.__name__}.{name} is a property"
                continue
            if hasattr(actual, "__nb_signature__"):
                text = re.sub(r"\\=?\d+", "...", actual.__nb_signature__[0][0])
            else:
                text = f"def f{actual.__text_signature__}".replace("$", "")
            if parameters(ast.parse(text + ": ...").body[0]) != parameters(node):
                yield f"{owner.__name__}.{name} is {text}"


def test_the_stub_declares_what_the_module_has():
    # mypy's stubtest cannot see the arguments of nanobind's functions.
    stub = ast.parse((PACKAGES / "wattline/_native.pyi").read_text())
    assert list(differences(stub.body, wattline._native)) == []


def test_exit_is_silent_with_objects_and_daemon_threads_alive():
    run_python("""
        import threading
        wattline.set_level("basic")
        kept = [wattline.counter("c"), wattline.track("t"), wattline.kernel("k").time()]
        kept.append(kept)
        wattline.span("open").__enter__()
        started = threading.Barrier(4)

        def spin(call):
            call()
            started.wait()
            while True:
                with wattline.span("spin"):
                    call()

        for call in (wattline.prometheus_text, kept[0].add, lambda: wattline.set_level("basic")):
            threading.Thread(target=spin, args=[call], daemon=True).start()
        started.wait()
    """)


def test_calls_work_while_the_interpreter_shuts_down():
    printed = run_python("""
        class Last:
            def __del__(self, span=wattline.span, total=wattline.counter("c"), write=os.write):
                with span("last"):
                    total.add(2)
                write(1, b"%d" % total.value())

        wattline.set_level("basic")
        last = Last()
    """)
    assert printed == "2"


def run_example(name):
    example = [sys.executable, ROOT / "examples" / name]
    return subprocess.run(example, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_the_example_of_a_loop():
    printed = run_example("python_loop.py")
    result = report("loop.pftrace")
    assert span_counts(result) == {"load": 1, "step": 20, "update": 20}
    assert by_name(result["kernels"], "executions") == {"dot": 20}
    assert losses(result) == {}
    assert re.search(r"^step +20 ", printed, re.M)


def test_the_example_of_a_server():
    lines = run_example("python_server.py").splitlines()
    assert 'requests_total{route="chat"} 100' in lines
    assert 'request_time_seconds_count{route="chat"} 100' in lines
    assert "in_flight 0" in lines
