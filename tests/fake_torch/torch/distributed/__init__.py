from .distributed_c10d import *  # noqa: F403


def _broadcast_coalesced(group, tensors):
    group.meet()


def _verify_params_across_processes(group, tensors):
    group.meet()
