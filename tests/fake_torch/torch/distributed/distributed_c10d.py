from types import SimpleNamespace

from torch import ProcessGroup

_world = SimpleNamespace(default_pg=None, pg_names={}, pg_group_ranks={}, backends={})


def _update_default_pg(pg):
    _world.default_pg = pg


def _get_default_group():
    return _world.default_pg


def is_initialized():
    return _world.default_pg is not None


def get_backend(group):
    return _world.backends[group]


def _register(group, backend, ranks):
    _world.pg_names[group], _world.backends[group] = str(len(_world.pg_names)), backend
    _world.pg_group_ranks[group] = {rank: at for at, rank in enumerate(ranks)}
    return group


def init_process_group(backend="gloo", rank=0, size=2, meet=lambda: None):
    _update_default_pg(_register(ProcessGroup(rank, size, meet), backend, range(size)))
    return _world.default_pg


def new_group(ranks, backend="gloo", meet=lambda: None):
    own = ranks.index(_world.default_pg.rank())
    return _register(ProcessGroup(own, len(ranks), meet), backend, ranks)


def destroy_process_group():
    _update_default_pg(None)
    _world.pg_names.clear()


def all_reduce(tensor, group=None, async_op=False):
    work = (group or _world.default_pg).allreduce([tensor])
    return work if async_op else work.wait() and None
