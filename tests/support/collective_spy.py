"""Lists what the hook for torch.distributed tells the library, from inside a rank."""

import sys

OUTCOMES = {1: "enqueued", 2: "completed", 3: "failed"}


class Spy:
    """Make it after importing torch, and before the first process group."""

    def __init__(self):
        self.groups, self._entered = {}, []
        self._probe = sys.modules["_wattline_torch"].probe
        self._library = self._probe.library()
        self._names, self._operations, self._open = {}, {}, {}
        for name in ("group_declare", "name_of", "collective_enter", "collective_end"):
            self._watch(name)

    def take(self):
        """Those entered since the last call, each as "GROUP SEQUENCE OPERATION PHASE"."""
        assert not self._probe.has_stopped
        taken, self._entered = self._entered, []
        return [" ".join(each) for each in taken]

    def _watch(self, name):
        real = getattr(self._library, f"wattline_{name}")

        def watched(*arguments):
            result = real(*arguments)
            getattr(self, f"_{name}")(result, *arguments)
            return result

        setattr(self._library, f"wattline_{name}", watched)

    def _group_declare(self, _, name, size, own_rank, ranks, handle):
        self._names[handle.value] = name = name and name.decode()
        self.groups[name] = (size, own_rank, list(ranks or ()))

    def _name_of(self, handle, text):
        self._operations[handle] = text.decode()

    def _collective_enter(self, handle, group, operation, sequence):
        entry = [self._names[group], str(sequence), self._operations[operation], "entered"]
        self._entered.append(entry)
        self._open.setdefault(handle, []).append(entry)

    def _collective_end(self, _, handle, outcome):
        self._open[handle].pop(0)[3] = OUTCOMES[outcome]
