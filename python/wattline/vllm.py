"""The plugin that vLLM loads through its entry points.

It loads in every vLLM process of everyone who has wattline installed. So `register` imports nothing
new of vLLM's, the scheduler's calls pass straight through at level off, and it speaks only where
wattline is wanted.
"""

import functools
import logging
import os
from collections.abc import Callable
from typing import Any

import wattline
from wattline import _faults

KNOWN_RELEASES = ("0.34", "0.35")
SWITCH = "WATTLINE_VLLM"

_log = logging.getLogger("wattline")


class Unsupported(Exception):
    """Its text says what the plugin cannot follow."""


def register() -> None:
    """Makes vLLM build a recorded subclass of whichever scheduler it has chosen."""
    switch = os.environ.get(SWITCH)
    if switch == "off":
        return
    try:
        from vllm import __version__ as version

        if switch != "on" and ".".join(version.split(".")[:2]) not in KNOWN_RELEASES:
            raise Unsupported(
                f"this is vLLM {version}, and the plugin knows {' and '.join(KNOWN_RELEASES)}."
                f" Set {SWITCH}=on to try it all the same"
            )
        from vllm.config import SchedulerConfig

        SchedulerConfig.get_scheduler_cls = _choosing_recorded(SchedulerConfig.get_scheduler_cls)
    except Exception as error:
        _faults.raise_if_the_programs(error)
        if _say_off(error):
            os.environ[SWITCH] = "off"  # Or each process that vLLM starts would say it again.


def _say_off(error: Exception) -> bool:
    if wattline.level() == "off" and "WATTLINE_SESSION" not in os.environ:
        return False
    fault = f"the plugin stopped after {_faults.described(error)}. The server is unaffected"
    reason = str(error) if isinstance(error, Unsupported) else fault
    _log.warning("wattline: vLLM's requests are not recorded: %s.", reason)
    wattline.event("wattline", "vLLM plugin off", {"reason": ascii(reason)[1:-1]})
    return True


def _choosing_recorded(choose: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(choose)
    def choose_recorded(*arguments: Any, **options: Any) -> Any:
        chosen = choose(*arguments, **options)
        try:
            return _recorded(chosen)
        except Exception as error:
            _faults.raise_if_the_programs(error)
            _say_off(error)
            return chosen

    return choose_recorded


@functools.cache
def _recorded(scheduler: Any) -> Any:
    from vllm.v1.core.sched.scheduler import Scheduler

    from wattline import _vllm_names

    if not (isinstance(scheduler, type) and issubclass(scheduler, Scheduler)):
        raise Unsupported("its scheduler is no subclass of vLLM's Scheduler")
    if issubclass(scheduler, _Recorded):
        return scheduler
    _vllm_names.keep_clients_ids()
    return type(scheduler.__name__, (_Recorded, scheduler), {"__module__": scheduler.__module__})


class _Recorded:
    """Stands before the scheduler's own class, and so sees what the engine core sees.

    The scheduler's arguments, results and exceptions pass unchanged.
    """

    _wattline_watch: Any = None
    _wattline_is_off = False

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._wattline_tell("state")  # Finds the GPUs before any request waits for that.

    def add_request(self, request: Any, *arguments: Any, **options: Any) -> Any:
        result = super().add_request(request, *arguments, **options)  # type: ignore[misc]
        self._wattline_tell("added", request)
        return result

    def schedule(self, *arguments: Any, **options: Any) -> Any:
        self._wattline_tell("scheduling")
        batch = super().schedule(*arguments, **options)  # type: ignore[misc]
        self._wattline_tell("scheduled", batch)
        return batch

    def update_from_output(
        self, scheduler_output: Any, model_runner_output: Any, *arguments: Any, **options: Any
    ) -> Any:
        self._wattline_tell("updating", scheduler_output, model_runner_output)
        replies = super().update_from_output(  # type: ignore[misc]
            scheduler_output, model_runner_output, *arguments, **options
        )
        self._wattline_tell("updated", scheduler_output, replies)
        return replies

    def finish_requests(self, request_ids: Any, *arguments: Any, **options: Any) -> Any:
        ended = super().finish_requests(request_ids, *arguments, **options)  # type: ignore[misc]
        self._wattline_tell("aborted", ended, request_ids is None)
        return ended

    def _wattline_tell(self, what: str, *details: Any) -> None:
        if self._wattline_is_off:
            return
        try:
            watch = self._wattline_watch
            if wattline.level() == "off":
                if watch:
                    watch.forget()
                return
            if watch is None:
                from wattline._vllm_watch import watch_for

                watch = self._wattline_watch = watch_for(self)
                self._wattline_is_off = watch is None
            if watch:
                getattr(watch, what)(self, *details)
        except Exception as error:
            _faults.raise_if_the_programs(error)
            self._wattline_is_off, self._wattline_watch = True, None
            _say_off(error)
