"""PyTorch profiler traces of a made-up training job, whose ranks wait for each other.

Each rank has a host that launches ahead of its GPU, a compute stream and a stream for each process
group. A collective's kernel starts when its rank is ready, and ends a transfer after the last
member's has started. Nothing here knows how wattline finds a straggler.
"""

import gzip
import json
import random
import statistics
from dataclasses import dataclass, field, replace
from pathlib import Path

US, MS, SECOND = 1_000, 1_000_000, 1_000_000_000
BASE_NS = 1_767_189_312 * SECOND
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
LOADER = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"
GEMM = "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64"
ATTENTION = "void flash::flash_fwd_kernel<Flash_fwd_kernel_traits<64, 128, 128, 4> >(Params)"
NORM = "void at::native::vectorized_layer_norm_kernel<float, float>(int, float, float const*)"
ADAM = "void at::native::multi_tensor_apply_kernel<FusedAdamMathFunctor<float, 4> >(float)"
# A layer's operators and kernels, with their shares of its time.
LAYER = [("aten::mm", GEMM, 0.6), ("aten::_flash_attention", ATTENTION, 0.3)]
LAYER += [("aten::native_layer_norm", NORM, 0.1)]
COMPUTE, TRANSFER, OPTIMIZER, LOADING = 0.86, 0.1, 0.03, 0.01  # Shares of a step.


@dataclass(frozen=True)
class Fault:
    """`cause` is slower_kernels, more_work (in launches), larger_work (in grids) or host_gap."""

    rank: int
    cause: str = "slower_kernels"
    share: float = 0.05  # Of a step.
    steps: object = None  # Those in which it is late, as any container; None for all.


@dataclass
class Collective:
    """On the true clock."""

    group: str
    starts: dict
    ends: dict


@dataclass(frozen=True)
class Job:
    ranks: int = 8
    steps: int = 30
    seed: int = 0
    step_ms: float = 100
    layers: int = 2
    jitter: float = 0.01  # The deviation of each rank's compute time from step to step.
    faults: tuple = ()
    # Neighbours in groups of this size reduce after each layer, and gradients go across them.
    tensor_parallel: int = 1
    groups: tuple = ()  # Lists of ranks that reduce in this order, in place of the gradients.
    overlap: bool = False  # Each layer's gradients are reduced beside the next layer's kernels.
    synchronizes: bool = True  # Otherwise the host runs up to two steps ahead.
    ranks_per_host: int = 8
    offset_ms: float = 0  # The hosts' clocks are spread over this much,
    drift_ppm: float = 0  # and their rates over this much. The first host's is true.
    start_s: float = 1_000  # After BASE_NS.
    marks_steps: bool = True
    host_events: bool = True
    group_names: bool = True
    collective_kernel: str = ALL_REDUCE
    gzip: bool = False

    def healthy(self):
        """The same job with the same jitter, and no fault."""
        return replace(self, faults=())

    def simulate(self):
        return Run(self)

    def write(self, folder="job"):
        return self.simulate().write(folder)


@dataclass
class Rank:
    number: int
    dice: random.Random
    host: float
    gpu: float  # When the compute stream is free.
    pace: float = 1
    streams: dict = field(default_factory=dict)  # When each group's is free.
    step_ends: list = field(default_factory=list)
    # Category, name, pid, tid, start, end, and the arguments as JSON without braces.
    events: list = field(default_factory=list)
    correlation: int = 0


class Run:
    """What truly happened, and its traces."""

    def __init__(self, job):
        self.job = job
        self.folder = None
        self.collectives = []
        self.step_starts = []
        self._dice = random.Random(f"{job.seed} job")
        self._step_ns = job.step_ms * MS
        self._ranks = []
        for number in range(job.ranks):
            dice = random.Random(f"{job.seed} rank {number}")
            start = job.start_s * SECOND + dice.uniform(0, 0.002 * self._step_ns)
            self._ranks.append(Rank(number, dice, start, start))
        self._make_clocks()
        self._make_groups()
        for step in range(job.steps):
            self._step(step)
        self.duration_ns = max(rank.gpu for rank in self._ranks) - job.start_s * SECOND

    def machine(self, rank):
        return f"node{rank // self.job.ranks_per_host:03}"

    def ahead_ns(self, rank, true_ns):
        """How far its clock is ahead of the true one, at a time after BASE_NS."""
        offset, drift = self._clocks[rank // self.job.ranks_per_host]
        return offset + drift * (true_ns - self.job.start_s * SECOND)

    def drift_ppm(self, rank):
        return self._clocks[rank // self.job.ranks_per_host][1] * 1e6

    def late_ns(self, rank):
        """Its mean delay behind the median of the other members."""
        return statistics.fmean(
            each.starts[rank] - statistics.median(t for r, t in each.starts.items() if r != rank)
            for each in self._of(rank)
        )

    def waiting_ns(self, rank):
        return sum(max(each.starts.values()) - each.starts[rank] for each in self._of(rank))

    def transfer_ns(self, rank):
        return sum(each.ends[rank] - max(each.starts.values()) for each in self._of(rank))

    def kernel_ns(self):
        events = (event for rank in self._ranks for event in rank.events)
        return sum(end - start for kind, _, _, _, start, end, _ in events if kind == "kernel")

    def path(self, rank):
        return self.folder / f"rank-{rank}.pt.trace.json{'.gz' if self.job.gzip else ''}"

    def write(self, folder="job"):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        for rank in range(self.job.ranks):
            text = self.trace(rank).encode()
            self.path(rank).write_bytes(gzip.compress(text, 1) if self.job.gzip else text)
        return self

    def trace(self, rank):
        job = self.job
        info = {"backend": "nccl", "rank": rank, "world_size": job.ranks}
        if job.group_names:
            info["pg_count"] = len(self.groups)
            info["pg_config"] = [
                {"pg_name": name, "pg_size": len(ranks), "ranks": ranks}
                for name, ranks in self.groups.items()
                if rank in ranks
            ]
        device = {"id": rank % job.ranks_per_host, "name": "NVIDIA H100 80GB HBM3"}
        head = {
            "schemaVersion": 1,
            "deviceProperties": [device | {"totalGlobalMem": 85_029_158_912}],
            "distributedInfo": info,
            "host_name": self.machine(rank),
            "baseTimeNanoseconds": BASE_NS,
        }
        # As in real traces, the events come by kind and not by time.
        events = sorted(self._ranks[rank].events, key=lambda event: event[0])
        lines = ",\n".join(
            f'{{"ph": "X", "cat": "{kind}", "name": "{name}", "pid": {pid}, "tid": {tid}, '
            f'"ts": {(start + self.ahead_ns(rank, start)) / US:.3f}, '
            f'"dur": {(end - start) / US:.3f}, "args": {{{arguments}}}}}'
            for kind, name, pid, tid, start, end, arguments in events
        )
        return f'{json.dumps(head)[:-1]}, "traceEvents": [\n{lines}\n]}}\n'

    def _of(self, rank):
        return [each for each in self.collectives if rank in each.starts]

    def _make_clocks(self):
        job = self.job
        others = (job.ranks - 1) // job.ranks_per_host

        def spread(width):
            values = [width * (host + 1) / others for host in range(others)]
            return [0, *self._dice.sample(values, others)]

        self._clocks = list(
            zip(spread(job.offset_ms * MS), spread(job.drift_ppm / 1e6), strict=True)
        )

    def _make_groups(self):
        job, size = self.job, self.job.tensor_parallel
        everyone = list(range(job.ranks))
        self.groups = {"0": everyone}

        def add(lists):
            names = [str(len(self.groups) + at) for at in range(len(lists))]
            self.groups.update(zip(names, map(list, lists), strict=True))
            return names

        self._tensor = add([everyone[at : at + size] for at in everyone[::size]] * (size > 1))
        across = [everyone[at::size] for at in range(size)] * (1 < size < job.ranks)
        self._data = add(job.groups or across) or ["0"]

    def _extra(self, rank, step, cause):
        return sum(
            fault.share * self._step_ns
            for fault in self.job.faults
            if (fault.rank, fault.cause) == (rank.number, cause)
            and (fault.steps is None or step in fault.steps)
        )

    def _on_host(self, rank, kind, name, start, arguments=""):
        if self.job.host_events:
            pid = 4_000 + rank.number
            rank.events.append((kind, name, pid, pid, start, rank.host, arguments))

    def _launch(self, rank, operator, kind="cpu_op"):
        start = rank.host
        rank.correlation += 1
        rank.host += 10 * US
        self._on_host(
            rank, "cuda_runtime", "cudaLaunchKernel", start + 4 * US,
            f'"correlation": {rank.correlation}',
        )  # fmt: skip
        rank.host += 2 * US
        self._on_host(rank, kind, operator, start)
        rank.host += US

    def _on_gpu(self, rank, name, stream, start, end, blocks, more=""):
        device = rank.number % self.job.ranks_per_host
        arguments = (
            f'"device": {device}, "stream": {stream}, "correlation": {rank.correlation}, '
            f'"grid": [{blocks}, 1, 1], "block": [256, 1, 1]{more}'
        )
        rank.events.append(("kernel", name, device, stream, start, end, arguments))

    def _kernel(self, rank, operator, name, duration, blocks=1_000):
        self._launch(rank, operator)
        start = max(rank.gpu, rank.host) + 2 * US
        rank.gpu = start + duration
        self._on_gpu(rank, name, 7, start, rank.gpu, blocks)

    def _layer(self, step):
        compute_ns = COMPUTE * self._step_ns
        layer_ns = compute_ns / self.job.layers
        for rank in self._ranks:
            slower = 1 + self._extra(rank, step, "slower_kernels") / compute_ns
            larger = 1 + self._extra(rank, step, "larger_work") / compute_ns
            for operator, name, share in LAYER:
                pace = rank.pace * slower * larger * rank.dice.gauss(1, self.job.jitter / 4)
                self._kernel(rank, operator, name, layer_ns * share * pace, round(1_000 * larger))
            if more := self._extra(rank, step, "more_work"):
                self._kernel(rank, *LAYER[0][:2], more / self.job.layers)

    def _all_reduce(self, group, transfer_ns, blocks_compute=True):
        members = [self._ranks[number] for number in self.groups[group]]
        starts = {}
        for rank in members:
            self._launch(rank, "nccl:all_reduce", "user_annotation")
            starts[rank.number] = max(rank.host, rank.gpu, rank.streams.get(group, 0)) + 3 * US
        done = max(starts.values()) + transfer_ns * self._dice.gauss(1, self.job.jitter)
        ends = {rank.number: done + rank.dice.expovariate(1 / (5 * US)) for rank in members}
        named = (
            f', "Collective name": "allreduce", "Group size": {len(members)}, '
            f'"Process Group Name": "{group}", "Process Group Ranks": "{self.groups[group]}"'
        )
        for rank in members:
            end = rank.streams[group] = ends[rank.number]
            self._on_gpu(
                rank, self.job.collective_kernel, 20 + 4 * list(rank.streams).index(group),
                starts[rank.number], end, 24, named * self.job.group_names,
            )  # fmt: skip
            if blocks_compute:
                rank.gpu = end
        self.collectives.append(Collective(group, starts, ends))

    def _step(self, step):
        job = self.job
        began = [rank.host for rank in self._ranks]
        self.step_starts.append(min(max(rank.host, rank.gpu) for rank in self._ranks))
        for rank in self._ranks:
            rank.pace = rank.dice.gauss(1, job.jitter / COMPUTE)
            start = rank.host = rank.host + US
            rank.host += LOADING * self._step_ns * rank.dice.gauss(1, job.jitter)
            rank.host += self._extra(rank, step, "host_gap")
            self._on_host(rank, "user_annotation", LOADER, start)
            rank.host += US
        transfer_ns = TRANSFER * self._step_ns / (2 if self._tensor else 1)
        for _ in range(job.layers):
            self._layer(step)
            for group in self._tensor:
                self._all_reduce(group, transfer_ns / job.layers)
            for group in self._data * job.overlap:
                self._all_reduce(group, transfer_ns / job.layers, blocks_compute=False)
        for group in self._data * (not job.overlap):
            self._all_reduce(group, transfer_ns / max(len(job.groups), 1))
        for rank, start in zip(self._ranks, began, strict=True):
            rank.gpu = max([rank.gpu, *rank.streams.values()])
            self._kernel(rank, "aten::_fused_adam_", ADAM, OPTIMIZER * self._step_ns * rank.pace)
            rank.step_ends.append(rank.gpu)
            waits_from = rank.host
            awaited = rank.step_ends[-1:] if job.synchronizes else rank.step_ends[-3:-2]
            rank.host = max([rank.host, *awaited]) + 5 * US
            self._on_host(rank, "cuda_runtime", "cudaStreamSynchronize", waits_from)
            rank.host += US
            if job.marks_steps:
                self._on_host(rank, "user_annotation", f"ProfilerStep#{step + 10}", start)
            rank.host += US
