"""What vLLM's engines and requests are called in a recording."""

import contextlib
import functools
import os
import re
from typing import Any

import wattline
from wattline import _faults

# These endpoints number their prompts, and answer with the id that has no number.
_NUMBERED = re.compile(r"((?:cmpl|embd|classify|pooling|score)-.*)-([0-9]+)", re.DOTALL)


@functools.cache
def keep_clients_ids() -> None:
    """The id that reaches the scheduler has a random end, and for n > 1 a number before it."""
    from vllm.v1.request import Request

    convert = Request.from_engine_core_request.__func__

    @functools.wraps(convert)
    def convert_and_keep(cls: type, request: Any, *arguments: Any, **options: Any) -> Any:
        converted = convert(cls, request, *arguments, **options)
        with contextlib.suppress(AttributeError):
            converted._wattline_id = request.external_req_id
        return converted

    Request.from_engine_core_request = classmethod(convert_and_keep)


def id_of(request: Any) -> tuple[str, bool]:
    """And whether it is for a later prompt or answer than that id's first."""
    given: str = getattr(request, "_wattline_id", None) or request.request_id
    answer, _, rest = request.request_id.partition("_")
    is_later = answer.isdecimal() and answer != "0" and rest.startswith(given)
    numbered = _NUMBERED.fullmatch(given)
    return (numbered[1], is_later or numbered[2] != "0") if numbered else (given, is_later)


def dimensions_of(request: Any) -> dict[str, str]:
    sampling = request.sampling_params
    extras = sampling.extra_args if sampling else request.pooling_params.extra_kwargs
    tenant = extras.get("tenant") if isinstance(extras, dict) else None
    dimensions = {}
    if isinstance(tenant, str):
        dimensions["tenant"] = tenant
    elif type(tenant) is int and tenant.bit_length() <= 64:
        dimensions["tenant"] = str(tenant)
    elif tenant is not None:
        dimensions["tenant"] = "(invalid)"
    if request.lora_request:
        dimensions["adapter"] = str(request.lora_request.lora_name)
    return {name: value for name, value in dimensions.items() if value}


def is_a_copy(parallel: Any) -> bool:
    """Under torchrun, every rank of a model has a scheduler with the same requests."""
    if parallel.distributed_executor_backend != "external_launcher":
        return False
    return bool(int(os.environ["RANK"]) % (parallel.world_size // parallel.data_parallel_size))


def gpus_of(parallel: Any) -> list[str] | None:
    """None where they are not known for sure. It does not start CUDA."""
    is_local = parallel.distributed_executor_backend in ("uni", "mp") and parallel.nnodes == 1
    if not is_local or parallel.data_parallel_backend == "ray":
        return None
    ordinals = [parallel.get_local_gpu_index(rank) for rank in range(parallel.world_size)]
    try:
        if chosen := parallel.assigned_physical_gpu_ids:
            ordinals = [chosen[each] for each in ordinals]
            if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
                numbers = [int(each) for each in visible.split(",")]
                ordinals = [numbers.index(each) for each in ordinals]
        names = [f"cuda:{each}" for each in ordinals]
        with wattline.EnergyMonitor(names, synchronize=False) as monitor:
            monitor.begin_window("")
            found = monitor.end_window("")
    except (IndexError, OSError, RuntimeError, ValueError) as error:
        _faults.raise_if_the_programs(error)
        return None
    ids = [device.id for device in found.devices]
    is_guessed = any("CUDA_DEVICE_ORDER" in note for note in found.notes)
    return ids if not is_guessed and all(each.startswith("GPU-") for each in ids) else None
