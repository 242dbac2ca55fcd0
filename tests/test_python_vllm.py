"""When the vLLM plugin keeps out, on a stand-in for vLLM. `make test-vllm` has the real one."""

import pytest
from support import nvml
from support.perfetto_proto import inflated
from support.python import run_python
from support.wattline import record, script

# Its scheduler has none of what the plugin reads.
VLLM = """
import os, subprocess, sys, types
import wattline, wattline.vllm

class Scheduler:
    def schedule(self):
        return "batch"

class SchedulerConfig:
    def get_scheduler_cls(self):
        return Scheduler

class Request:
    from_engine_core_request = classmethod(print)

def load(version):
    for name, names in {
        "": {"__version__": version},
        ".config": {"SchedulerConfig": SchedulerConfig},
        ".v1.core.sched.scheduler": {"Scheduler": Scheduler},
        ".v1.request": {"Request": Request},
    }.items():
        sys.modules["vllm" + name] = types.SimpleNamespace(**names)
    wattline.vllm.register()
    scheduler = SchedulerConfig().get_scheduler_cls()()
    assert [scheduler.schedule(), scheduler.schedule()] == ["batch"] * 2
    print("untouched" if type(scheduler) is Scheduler else "wrapped")
"""


def messages(recording):
    return recording.summary.count("vLLM's requests are not recorded")


@pytest.mark.parametrize("level", ["off", "basic"])
def test_an_unknown_release_is_left_alone_with_one_message_from_all_its_processes(level):
    source = """
        load("0.350.1")
        if len(sys.argv) == 1:
            subprocess.run([sys.executable, __file__, "engine core"], check=True)
    """
    recording = record(*script(source, VLLM), options=["--level", level])
    assert recording.stdout.split() == ["untouched"] * 2
    assert messages(recording) == 1
    assert "this is vLLM 0.350.1" in recording.summary
    assert (b"vLLM plugin off" in inflated(recording.path.read_bytes())) == (level != "off")


@pytest.mark.parametrize(("version", "state"), [("0.1.0", "untouched"), ("0.35.0", "wrapped")])
def test_without_measuring_it_says_nothing_and_sets_no_variable(version, state):
    source = f"""
        before = dict(os.environ)
        load("{version}")
        assert os.environ == before and "wattline.serving" not in sys.modules
    """
    assert run_python(source, VLLM).split() == [state]


@pytest.mark.parametrize(("version", "switch"), [("0.35.2+cu130", ""), ("9.0.0", "on")])
def test_a_scheduler_that_it_cannot_read_goes_on_after_one_message(version, switch):
    recording = record(*script(f"load('{version}')", VLLM), env={"WATTLINE_VLLM": switch})
    assert (recording.stdout.split(), messages(recording)) == (["wrapped"], 1)


def test_a_timeout_inside_the_plugin_reaches_the_server_and_does_not_switch_it_off():
    source = """
        import signal
        def handler(number, frame):
            raise TimeoutError
        signal.signal(signal.SIGALRM, handler)
        load("0.35.0")
        scheduler = SchedulerConfig().get_scheduler_cls()()
        wattline.level = lambda: signal.raise_signal(signal.SIGALRM)
        for _ in range(2):
            try:
                scheduler.schedule()
            except TimeoutError:
                print("timeout")
    """
    assert run_python(source, VLLM).split() == ["wrapped", "timeout", "timeout"]


def test_it_can_be_switched_off():
    recording = record(*script("load('0.35.0')", VLLM), env={"WATTLINE_VLLM": "off"})
    assert (recording.stdout.split(), messages(recording)) == (["untouched"], 0)


GPUS = """
from types import SimpleNamespace
from wattline._vllm_names import gpus_of

def show(backend="mp", first=0, size=1, chosen=None, **env):
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    os.environ.update(env)
    print(gpus_of(SimpleNamespace(
        distributed_executor_backend=backend, data_parallel_backend="mp", nnodes=1, world_size=size,
        assigned_physical_gpu_ids=chosen, get_local_gpu_index=lambda rank: first + rank)))
"""


def gpus_shown(source, monkeypatch, *gpus):
    for name, value in nvml.install(*gpus).items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("CUDA_DEVICE_ORDER", raising=False)
    return run_python(source, GPUS).splitlines()


def test_an_engines_gpus_are_those_that_its_workers_take(monkeypatch):
    source = """
        show(first=2, size=2)
        show(CUDA_VISIBLE_DEVICES="3,1")
        show(chosen=[1], CUDA_VISIBLE_DEVICES="3,1")
        show(first=4)
        show("ray")
    """
    shown = gpus_shown(source, monkeypatch, *(nvml.gpu(card, name="Alike") for card in range(4)))
    expected = [[nvml.uuid(2), nvml.uuid(3)], [nvml.uuid(3)], [nvml.uuid(1)], None, None]
    assert shown == list(map(str, expected))


def test_unlike_gpus_are_named_only_if_cuda_counts_them_in_bus_order(monkeypatch):
    source = "show(); show(CUDA_DEVICE_ORDER='PCI_BUS_ID')"
    assert gpus_shown(source, monkeypatch, nvml.gpu(0), nvml.gpu(1)) == [
        "None",
        str([nvml.uuid(0)]),
    ]
