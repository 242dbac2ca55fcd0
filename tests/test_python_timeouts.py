"""What a signal handler raises while wattline's code runs is the program's, wherever that is."""

import pytest
import wattline
from wattline._training import Training


def test_a_window_that_times_out_at_either_edge_leaves_its_name_free(time_out):
    for waits in ([time_out], [time_out, print]):
        monitor = wattline.EnergyMonitor(synchronize=lambda waits=waits: waits.pop()())
        with pytest.raises(TimeoutError), monitor.window("step"):
            pass
        with monitor.window("step", synchronize=False) as window:
            pass
        assert not window.result.synchronization_failed


def test_a_timeout_of_the_synchronize_function_itself_only_marks_the_window():
    def synchronize():
        raise TimeoutError

    with wattline.EnergyMonitor(synchronize=synchronize).window("step") as window:
        pass
    assert window.result.synchronization_failed


def test_a_timeout_in_a_log_reaches_whoever_closes(time_out):
    telemetry = wattline.ExecutionTelemetry(time_out)
    with pytest.raises(TimeoutError):
        telemetry.close()
    assert telemetry.generate_report().log_failures == 1


@pytest.mark.parametrize("edge", ["start", "stop"])
def test_a_callback_takes_no_timeout_for_a_file_that_cannot_be_written(monkeypatch, time_out, edge):
    class Recorder:
        path = "unused"

        def __init__(self, *_):
            pass

        def start(self):
            return self

    setattr(Recorder, edge, time_out)
    monkeypatch.setattr(wattline, "Recorder", Recorder)
    training = Training("unused", None, None)
    with pytest.raises(TimeoutError):  # noqa: PT012
        training.start(0, 1)
        training.stop()
