"""Wraps the methods of transformers' `GenerationMixin`, for the models that are instrumented.

A model itself is left as it is, so it is copied, saved and freed as before.
"""

import contextlib
import functools
import inspect
import logging
import threading
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import torch
from transformers.generation.stopping_criteria import StoppingCriteriaList
from transformers.generation.utils import GenerationMixin

import wattline
from wattline import _faults
from wattline._generate_call import Call
from wattline._generate_labels import Requests, current_block
from wattline._types import Dimensions
from wattline.serving import Engine

_log = logging.getLogger("wattline")
_Method = Callable[..., Any]


@dataclass
class _Setup:
    name: str
    dimensions: Dimensions | None
    engine: Engine
    device: Any


# None is for a model that is left out even where all are instrumented.
_setups: "weakref.WeakKeyDictionary[Any, _Setup | None]" = weakref.WeakKeyDictionary()
_is_for_all = False
_has_own_loop: "weakref.WeakSet[Any]" = weakref.WeakSet()
_watches: set["_Watch"] = set()
_watch: ContextVar["_Watch | None"] = ContextVar("wattline_generate", default=None)
_patches: dict[str, tuple[type, Any, Any]] = {}  # A class, its method and the wrapper.
_patching = threading.Lock()


def instrument(given: Any, name: str | None, dimensions: Dimensions | None) -> Engine:
    model = _generating_model(given)
    if name is not None and not (isinstance(name, str) and name):
        kind = ValueError if name == "" else TypeError
        raise kind(f"name must be a str that is not empty, not {name!r}")
    if before := _setups.get(model):
        name = name or before.name
        dimensions = before.dimensions if dimensions is None else dimensions
    setup = _set_up(model, name, dimensions)
    with _patching:
        if _patch():
            _setups[model] = setup
    return setup.engine


def instrument_all() -> None:
    """Each model is then instrumented at its first call that is measured."""
    global _is_for_all
    with _patching:
        _is_for_all = _patch()


def uninstrument(given: Any) -> None:
    with _patching:
        _setups[_generating_model(given)] = None
        if not (_is_for_all or any(_setups.values()) or _watches):
            for method, (owner, original, wrapper) in list(_patches.items()):
                if vars(owner)[method] is wrapper:  # Or else another has wrapped ours.
                    setattr(owner, method, original)
                    del _patches[method]


def _set_up(model: Any, name: str | None, dimensions: Dimensions | None) -> _Setup:
    name = wattline._native.clients_text(name or model.name_or_path or type(model).__name__, "name")
    engine = Engine(name, dimensions=dimensions, devices=_gpus(model))
    return _Setup(name, dict(dimensions or {}), engine, model.device)


def _patch() -> bool:
    owners = {name: each for each in reversed(GenerationMixin.__mro__) for name in vars(each)}
    if missing := [each for each in _WRAPPERS if each not in owners]:
        _log.warning("wattline: generate is not recorded: this transformers has no %s", missing[0])
        return False
    for method, wrap in _WRAPPERS.items():
        if method not in _patches:
            original = vars(owners[method])[method]
            wrapper = wrap(original)
            _patches[method] = owners[method], original, wrapper
            setattr(owners[method], method, wrapper)
    return True


def _generating_model(given: Any) -> Any:
    module = given if isinstance(given, torch.nn.Module) else getattr(given, "model", None)
    for each in module.modules() if isinstance(module, torch.nn.Module) else ():
        if isinstance(each, GenerationMixin):
            return each
    raise TypeError(f"model must be a model that can generate, not {type(given).__name__}")


def _gpus(model: Any) -> list[str]:
    if torch.version.cuda is None:  # NVML does not know what ROCm calls cuda.
        return []
    devices = {each.device for each in model.parameters() if each.device.type == "cuda"}
    return sorted(f"GPU-{torch.cuda.get_device_properties(each).uuid}" for each in devices)


class _Watch:
    """Stands between the wrappers and a `Call`, and keeps its errors from the caller."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.drafter: Any = None
        self._call: Call | None = None

    def begin(self, block: Requests | None, given: dict[str, Any]) -> None:
        try:
            model, setup = self.model, _setups.get(self.model)
            if setup is None:
                setup = _setups[model] = _set_up(model, None, None)
            elif setup.device != model.device:
                setup = _setups[model] = _set_up(model, setup.name, setup.dimensions)
            if _is_own_loop(model, given):
                _say_left_out(model)
            else:
                self._call = Call(setup.engine, block, model, given)
        except Exception as error:
            self._switch_off(error)

    def tell(self, action: Callable[[Call], object]) -> None:
        if self._call is not None:
            try:
                action(self._call)
            except Exception as error:
                self._switch_off(error)

    def _switch_off(self, error: Exception) -> None:
        _faults.raise_if_the_programs(error)
        call, self._call = self._call, None
        if call is not None:
            try:
                call.abandon()
            except Exception as later:
                _faults.raise_if_the_programs(later)
        if _is_instrumented(self.model):  # Or else another thread has said it.
            _setups[self.model] = None
            name, fault = type(self.model).__name__, _faults.described(error)
            _log.warning("wattline: this %s is no longer recorded, after %s", name, fault)
            wattline.event("wattline", "generate off", {"reason": ascii(fault)[1:-1]})


def _is_instrumented(model: Any) -> bool:
    return bool(_setups.get(model, _is_for_all))


def _is_own_loop(model: Any, given: dict[str, Any]) -> bool:
    return (
        given.get("custom_generate") is not None
        or given.get("cache_implementation") == "paged"
        or type(model)._sample is not GenerationMixin._sample
    )


def _say_left_out(model: Any) -> None:
    if model not in _has_own_loop:
        _has_own_loop.add(model)
        _log.warning("wattline: continuous batching and custom loops of generate are not recorded")


def _left_out(original: _Method) -> _Method:
    @functools.wraps(original)
    def method(model: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if _is_instrumented(model) and wattline.level() != "off":
            _say_left_out(model)
        return original(model, *arguments, **keywords)

    return method


def _watch_of(model: Any) -> _Watch | None:
    watch = _watch.get()
    return watch if watch is not None and watch.model is model else None


class _Generate:
    """`model.generate` takes along the block in which it is looked up, for one call. That is all
    that a new thread gets from the one that starts it."""

    def __init__(self, original: _Method) -> None:
        self._original = original
        self._names = list(inspect.signature(original).parameters)[1:]
        self._plain = self._wrapper([])

    def __get__(self, model: Any, owner: Any = None) -> Any:
        block = None if model is None else current_block()
        function: Any = self._plain if block is None else self._wrapper([block])
        return function.__get__(model, owner)

    def _wrapper(self, taken_along: list[Requests]) -> _Method:
        @functools.wraps(self._original)
        def generate(model: Any, /, *arguments: Any, **keywords: Any) -> Any:
            brought = taken_along.pop() if taken_along else None
            block = current_block()
            watch = None
            if _is_instrumented(model) and wattline.level() != "off":
                given = dict(zip(self._names, arguments, strict=False)) | keywords
                if not getattr(given.get("generation_config"), "is_assistant", False):
                    watch = _Watch(model)
                    watch.begin(brought if block is None else block, given)
            return _watched(watch, lambda: self._original(model, *arguments, **keywords))

        return generate


def _watched(watch: _Watch | None, generate: Callable[[], Any]) -> Any:
    token = _watch.set(watch)  # Also hides the target's from a drafter that is the same model.
    outcome: Any = "cancelled"
    try:
        if watch is not None:
            _watches.add(watch)
        result = generate()
        outcome = "completed"
        return result
    except Exception as error:
        # A server has no way to stop the call but to raise, as `transformers serve` does.
        outcome = "cancelled" if "Cancel" in type(error).__name__ else "failed"
        raise
    finally:
        _watch.reset(token)
        if watch is not None:
            _watches.discard(watch)
            with contextlib.suppress(AttributeError):
                del watch.drafter.get_candidates  # A cycle would keep its cache on the device.
            watch.tell(lambda call: call.end(outcome))


def _wrapper(hook: _Method) -> Callable[[_Method], _Method]:
    """`hook(watch, method, ...)` runs in place of a method, in a call that is watched."""

    def wrap(original: _Method) -> _Method:
        @functools.wraps(original)
        def method(model: Any, /, *arguments: Any, **keywords: Any) -> Any:
            if (watch := _watch_of(model)) is None:
                return original(model, *arguments, **keywords)
            return hook(watch, functools.partial(original, model), *arguments, **keywords)

        return method

    return wrap


def _encode(watch: _Watch, encode: _Method, /, *arguments: Any, **keywords: Any) -> Any:
    watch.tell(Call.begin_step)
    return encode(*arguments, **keywords)


def _loop(kind: str, watch: _Watch, loop: _Method, /, *arguments: Any, **keywords: Any) -> Any:
    is_assisted = kind == "assisted"

    def begin(call: Call) -> None:
        call.begin_loop(watch.model, arguments[0], keywords["generation_config"], is_assisted)
        if kind != "beams":
            criteria = keywords["stopping_criteria"]
            keywords["stopping_criteria"] = _Criteria(criteria, watch, is_assisted)
            if keywords.get("streamer") is not None:
                keywords["streamer"] = _Streamer(keywords["streamer"], watch, is_assisted)

    watch.tell(begin)
    return loop(*arguments, **keywords)


def _turn(watch: _Watch, goes_on: _Method, /, *arguments: Any, **keywords: Any) -> Any:
    result = goes_on(*arguments, **keywords)
    watch.tell(lambda call: call.turn(result))
    return result


def _search(watch: _Watch, update: _Method, /, *arguments: Any, **keywords: Any) -> Any:
    result = update(*arguments, **keywords)
    watch.tell(lambda call: call.searched(*result[2:]))
    return result


def _drafter(watch: _Watch, make: _Method, /, *arguments: Any, **keywords: Any) -> Any:
    drafter = make(*arguments, **keywords)

    def draft(original: _Method, /, *arguments: Any, **keywords: Any) -> Any:
        result = original(*arguments, **keywords)
        watch.tell(lambda call: call.drafted(max(result[0].shape[1] - arguments[0].shape[1], 0)))
        return result

    def wrap(_: Call) -> None:
        drafter.get_candidates = functools.partial(draft, drafter.get_candidates)
        watch.drafter = drafter

    watch.tell(wrap)
    return drafter


class _Criteria(StoppingCriteriaList):  # type: ignore[misc]
    def __init__(self, criteria: Any, watch: _Watch, is_assisted: bool) -> None:
        super().__init__(criteria)
        self._criteria, self._watch, self._is_assisted = criteria, watch, is_assisted

    def __call__(self, input_ids: Any, *arguments: Any, **keywords: Any) -> Any:
        is_done = self._criteria(input_ids, *arguments, **keywords)
        if self._is_assisted:
            self._watch.tell(lambda call: call.verified_up_to(input_ids.shape[1]))
        else:
            self._watch.tell(lambda call: call.sampled(is_done))
        return is_done


class _Streamer:
    """Ends a step before the user's streamer gets its tokens, whose time is not the model's."""

    def __init__(self, streamer: Any, watch: _Watch, is_assisted: bool) -> None:
        self._streamer, self._watch, self._is_assisted = streamer, watch, is_assisted

    def put(self, tokens: Any) -> Any:
        if self._is_assisted:
            self._watch.tell(lambda call: call.verified(tokens.shape[-1]))
        self._watch.tell(Call.collect)
        return self._streamer.put(tokens)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._streamer, name)


_WRAPPERS: dict[str, Callable[[_Method], object]] = {
    "generate": _Generate,
    "_maybe_prepare_encoder_kwargs_for_generation": _wrapper(_encode),
    "_sample": _wrapper(functools.partial(_loop, "sampled")),
    "_beam_search": _wrapper(functools.partial(_loop, "beams")),
    "_assisted_decoding": _wrapper(functools.partial(_loop, "assisted")),
    "_has_unfinished_sequences": _wrapper(_turn),
    "_update_finished_beams": _wrapper(_search),
    "_get_candidate_generator": _wrapper(_drafter),
    "init_continuous_batching": _left_out,
}
