"""The collectives of torch.distributed, for a program that `wattline run` does not hook."""

import os

from wattline import get_prefix

__all__ = ["instrument"]


def instrument() -> None:
    """Records this process's collectives from now on. Another call does nothing.

    Call it on every rank, before `init_process_group` or between the same two collectives.
    """
    from torch.distributed import distributed_c10d

    from wattline._site._wattline_torch import hook

    hook.install(distributed_c10d, os.path.join(get_prefix(), "lib/libwattline.so"))
