"""Prints the steps of a CUDA or HIP program: those on the host, on a stream, and in a kernel."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from shmemtest.backends.recipe import GpuSyntax
from shmemtest.plan.dtypes import HALF_TYPES
from shmemtest.plan.memory import Tile, View
from shmemtest.plan.steps import (
    Block,
    Calc,
    Call,
    Capture,
    Copy,
    Deal,
    Leave,
    Replay,
    SharedMemory,
    Step,
    SyncGroup,
    UseStream,
)
from shmemtest.repro.merge import Node, hole
from shmemtest.repro.statements import Statements, combined


class Coordinates(NamedTuple):
    """How a kernel writes a thread's number, the size of its block, and that block's number."""

    thread: str = "threadIdx.x"
    threads: str = "blockDim.x"
    block: str = "blockIdx.x"


FLATTENED = Coordinates("thread_number()", "block_size()", "block_number()")


def runtime_call(syntax: GpuSyntax, call: str) -> str:
    """Returns a checked call of the GPU's runtime: `Free(x)` becomes `CUDA(cudaFree(x));`."""
    return f"{syntax.runtime.upper()}({syntax.runtime}{call});"


class HostStatements(Statements):
    """Prints the host's own steps, which reach the GPU's memory only through the stream."""

    syntax: GpuSyntax

    def copy(self, step: Copy) -> list[Node]:
        dest, source, nbytes = step.dest, step.source, step.nbytes
        if dest.buffer.space == source.buffer.space == "cells":
            return super().copy(step)
        places = ", ".join(self.variables.address(view, self.pe) for view in (dest, source))
        return [Node(self.transfer(f"{places}, {self.size(dest, nbytes)}"))] if nbytes else []

    def transfer(self, arguments: str) -> str:
        return f"{self.scope.helper('copy')}({arguments});"

    def combine(self, dest: View, source: View, op: str) -> list[Node]:
        places = ", ".join(self.variables.address(view, self.pe) for view in (dest, source))
        kernel = self.scope.helper(f"{op}_into")
        return [
            Node(f"{kernel}<<<1, 256, 0, stream>>>({places}, {hole(dest.size)});"),
            *self.waiting(),
        ]

    def waiting(self) -> list[Node]:
        return [Node(runtime_call(self.syntax, "StreamSynchronize(stream)"))]


class StreamStatements(HostStatements):
    """Prints steps that are queued on the stream, and for which the host does not wait."""

    def transfer(self, arguments: str) -> str:
        kind = f"{self.syntax.runtime}MemcpyDefault"
        return runtime_call(self.syntax, f"MemcpyAsync({arguments}, {kind}, stream)")

    def waiting(self) -> list[Node]:
        return []

    def delay(self, microseconds: str) -> list[Node]:
        return [Node(f"{self.scope.helper('spin_kernel')}<<<1, 1, 0, stream>>>({microseconds});")]

    def queueing(self, step: UseStream | Capture | Replay) -> list[Node]:
        if isinstance(step, UseStream):
            use = Node(f"{self.scope.helper('use_stream')}({hole(step.number)});")
            if step.drained:
                return [use, Node(runtime_call(self.syntax, "StreamSynchronize(stream)"))]
            if step.after is None:
                return [use]
            return [use, Node(f"{self.scope.helper('wait_for_stream')}({hole(step.after)});")]
        graph = f"{self.scope.helper('graphs')}[{step.graph}]"
        if isinstance(step, Replay):
            return [Node(runtime_call(self.syntax, f"GraphLaunch({graph}, stream)"))]
        mode = f"{self.syntax.runtime}StreamCaptureModeGlobal"
        begin = Node(runtime_call(self.syntax, f"StreamBeginCapture(stream, {mode})"))
        return [begin, *self.lane(step.body), Node(f"{graph} = end_capture();")]


class KernelStatements(Statements):
    """Prints the steps of a thread, wave or workgroup. Its first threads make narrower calls."""

    syntax: GpuSyntax
    inlines_results = False
    result_check = "MUST_RETURN"
    unit = "thread"
    free = False
    """Whether the threads go at their own pace."""
    whole_waves = True
    place = Coordinates()

    def width(self, level: str) -> str:
        if level == "wave" and not self.whole_waves:
            return f"{self.scope.helper('threads_in_wave')}()"
        return {"thread": "1", "wave": "warpSize", "wg": self.place.threads}[level]

    @property
    def rank(self) -> str:
        """A thread's number within its group."""
        return f"{self.place.thread} % warpSize" if self.unit == "wave" else self.place.thread

    def sync(self) -> list[Node]:
        return [] if self.free else self.sync_group()

    def sync_group(self) -> list[Node]:
        call = {"wave": self.syntax.wave_sync, "wg": "__syncthreads();"}.get(self.unit)
        return [Node(call)] if call else []

    def _by(self, level: str, nodes: list[Node]) -> list[Node]:
        """Leaves the statements to the group's first thread or wave, if `level` is that narrow."""
        if nodes and level != self.unit:
            first = f"{self.rank} == 0" if level == "thread" else f"{self.rank} < warpSize"
            nodes = [Node(f"if ({first})", nodes)]
        return nodes and nodes + self.sync()

    def step(self, step: Step) -> list[Node]:
        nodes = super().step(step)
        if isinstance(step, Block | Leave | SyncGroup):
            return nodes
        if isinstance(step, Call):
            return self._by(step.routine.level, nodes)
        assigns = isinstance(step, Copy | Calc) and not any("_copy(" in n.text for n in nodes)
        return self._by("thread" if assigns else self.unit, nodes)

    def deal(self, step: Deal) -> list[Node]:
        unit, free, counters = self.unit, self.free, self.variables.counters
        i = counters[step.counter.buffer] = self.loop_variable()
        first, members = self.rank, self.width(step.among)
        self.unit, self.free = step.to, True
        body = self.lane(step.body)
        self.unit, self.free = unit, free
        del counters[step.counter.buffer]
        if step.to == "wave":
            first, members = f"{first} / warpSize", f"{members} / warpSize"
        loop = [Node(f"for (long {i} = {first}; {i} < {hole(step.times)}; {i} += {members})", body)]
        if step.to == "wave" and not self.whole_waves:
            loop = [Node(f"if ({first} < {members})", loop)]
        return self._by(step.among, loop if body else [])

    def shared_memory(self, step: SharedMemory) -> list[Node]:
        """Declares the array above the kernel, and lets its name stand for the register."""
        if (register := step.pointer.buffer) not in self.variables.shared:
            name = self.variables.shared[register] = self.scope.unique("shared")
            array = f"{self.syntax.element(step.stand_in.dtype)} {name}[{step.stand_in.size}]"
            self.scope.definitions.append(
                [f"static __shared__ {array} __attribute__((aligned(16)));"]
            )
        return []

    def branch(self, head: str, body: Sequence[Node]) -> list[Node]:
        """Syncs in both branches, so that no thread changes a condition before all have read it."""
        return [Node(head, [*self.sync(), *body]), *self.sync()]

    def refusal(self, reason: str) -> list[Node]:
        text = json.dumps(f"SKIPPED: nothing was tested: {reason}\n".replace("%", "%%"))
        return [Node(f"printf({text});"), Node("return;")]

    def call(self, step: Call, texts: dict[str, str]) -> str:
        for _, kind, arg in step.arguments():
            if kind == "tile":
                self.scope.helper("tile")
                tile = Tile.from_words(arg.of(self.pe).array().tolist())
                name = self.scope.plan.contract.names[step.routine]
                return self.syntax.tile_call(step.routine, name, texts, tile)
        return super().call(step, texts)

    def copy_bytes(self, places: str, size: str) -> str:
        copy = "shared_copy" if self.free and not self._polling else "device_copy"
        return f"{self.scope.helper(copy)}({places}, {size}, {self.width(self.unit)});"

    def reads_afresh(self, view: View) -> bool:
        return view.dtype.name not in HALF_TYPES and view.buffer.fill is not None

    def combine(self, dest: View, source: View, op: str) -> list[Node]:
        i, first = self.loop_variable(), "0" if self.unit == "thread" else self.rank
        total, part = (self.variables.element(v, self.pe, [(i, 1)]) for v in (dest, source))
        head = f"for (long {i} = {first}; {i} < {hole(dest.size)}; {i} += {self.width(self.unit)})"
        return [Node(head, [Node(f"{total} = {combined(self.scope, op, total, part)};")])]

    def delay(self, microseconds: str) -> list[Node]:
        return [Node(f"{self.scope.helper('spin')}({microseconds});")]
