"""Prints a plan as a program in CUDA or HIP."""

from itertools import chain

from shmemtest.backends.recipe import GpuSyntax
from shmemtest.plan.data import PlanData
from shmemtest.plan.memory import HANDLE_WORDS, Buffer, View
from shmemtest.plan.routines import DEVICE_LEVELS, REDUCE_OPS
from shmemtest.plan.steps import Copy, Deal, Phase, Step, accesses
from shmemtest.repro.checks import LoopNest, whole
from shmemtest.repro.focus import Focus
from shmemtest.repro.gpu_statements import (
    FLATTENED,
    Coordinates,
    HostStatements,
    KernelStatements,
    StreamStatements,
    runtime_call,
)
from shmemtest.repro.merge import Node, block, function
from shmemtest.repro.program import Program
from shmemtest.repro.statements import OPERATORS, Statements
from shmemtest.repro.text import TEMPLATES, words_of
from shmemtest.repro.usage import Unprintable
from shmemtest.repro.variables import declared
from shmemtest.templates import render

_COMBINATIONS = {op: f"a[i] {OPERATORS.get(op)} b[i]" for op in REDUCE_OPS} | {
    "min": "b[i] < a[i] ? b[i] : a[i]",
    "max": "b[i] > a[i] ? b[i] : a[i]",
}


def _unit(phase: Phase) -> str:
    """Returns the widest level at which the kernel calls: thread, wave or workgroup."""
    if phase.callers > 1 or phase.free:
        return phase.unit
    levels = {routine.level for routine in phase.routines()}
    levels |= {step.among for step in phase.steps() if isinstance(step, Deal)}
    return max(levels, key=DEVICE_LEVELS.index, default=phase.level)


def _dimensions(total: int, y: int, z: int) -> str:
    return str(total) if y == z == 1 else f"dim3({total // (y * z)}, {y}, {z})"


class GpuProgram(Program):
    """A program whose buffers lie on the GPU. The host fills them, and checks copies of them."""

    syntax: GpuSyntax
    real = "double"
    signature = "int main(int, char **argv)"
    zeros = "{}"

    def __init__(self, plan: PlanData, syntax: GpuSyntax, focus: Focus) -> None:
        super().__init__(plan, syntax, focus)
        queued = [step for phase in plan.phases if phase.kind != "host" for step in phase.steps()]
        self.variables.allocates_locals = True
        is_flat = all(phase.block == phase.grid == (1, 1) for phase in plan.phases)
        self._place = Coordinates() if is_flat else FLATTENED
        # A kernel gets the registers that are not pinned by value.
        self.variables.pinned = {
            view.buffer
            for step in queued
            for view in chain(*accesses(step))
            if view.buffer.space == "cells" and self._changes(step, view)
        }
        self._operands = {view.buffer for step in plan.calls() for view in chain(*accesses(step))}

    def _changes(self, step: Step, view: View) -> bool:
        """Whether the register must lie in memory that the GPU reaches."""
        buffer, usage, written = view.buffer, self.usage, view in accesses(step)[1]
        if buffer in usage.handles:
            return written or buffer.count > HANDLE_WORDS
        return written or isinstance(step, Copy) or buffer.count > 1 or buffer in usage.addressed

    def has_functions(self) -> bool:
        return False

    def helpers(self, indexed: bool) -> str:
        values = {"syntax": self.syntax, "helpers": self.scope.helpers, "pes": self.plan.pes}
        if self.scope.helpers & {"guards", "fill", "store"}:
            self.scope.helper("copy")
        runtime = render(
            TEMPLATES / "gpu_helpers.cu.j2",
            combinations=_COMBINATIONS,
            place=self._place,
            flattened=self._place == FLATTENED,
            streams=max((phase.streams for phase in self.plan.phases), default=1),
            graphs=max((phase.graphs for phase in self.plan.phases), default=0),
            **values,
        )
        return runtime + render(self.syntax.support, **values) + super().helpers(indexed)

    def start(self) -> list[str]:
        return ["start(argv);", *self.identity(counts=not self.syntax.by_id)]

    def barrier(self) -> list[str]:
        return list(self.syntax.barrier) or super().barrier()

    def statements(self, phase: Phase, pe: int) -> Statements:
        kind = {"host": HostStatements, "stream": StreamStatements, "kernel": KernelStatements}
        made = kind[phase.kind](self.scope, self.variables, self.usage, self.returns, pe)
        if isinstance(made, KernelStatements):
            made.unit, made.free, made.place = _unit(phase), phase.free, self._place
            made.whole_waves = phase.threads % self.plan.contract.wave_size == 0
        return made

    def phase(self, phase: Phase) -> list[str]:
        wait = runtime_call(self.syntax, "StreamSynchronize(stream)")
        if phase.kind == "kernel":
            return [*self._launch(phase), wait]
        if phase.groups > 1:
            raise Unprintable("a GPU library's program has one host thread")
        lines = self.group(phase, 0)
        return [*lines, wait] if phase.kind == "stream" else lines

    def _launch(self, phase: Phase) -> list[str]:
        body, name = self._kernel_body(phase), self.scope.unique("kernel")
        words = words_of("\n".join(body))
        words |= {"me"} if "MUST_RETURN" in words else set()
        parameters = {"me": "int"} | ({"npes": "int"} if "npes" in words else {})
        for variable in map(self.variables.of, self.named()):
            if variable.name in words:
                pointer = variable.form != "scalar"
                parameters[variable.name] = (
                    declared(variable.type, "*") if pointer else variable.type
                )
        if len(parameters) > 1 and "me" not in words:
            del parameters["me"]
        head = ", ".join(declared(type, word) for word, type in parameters.items())
        self.functions.append(function(f"static __global__ void {name}({head})", body))
        blocks, given = _dimensions(phase.workgroups, *phase.grid), ", ".join(parameters)
        grid = f"{blocks}, {_dimensions(phase.threads, *phase.block)}"
        if any(routine.traits.waits for routine in phase.routines()):
            return [f"{self.scope.helper('launch')}({name}, {grid}, {given});"]
        error = runtime_call(self.syntax, "GetLastError()")
        return [f"{name}<<<{grid}, 0, stream>>>({given});", error]

    def _kernel_body(self, phase: Phase) -> list[str]:
        unit, lines, place = _unit(phase), [], self._place
        width = self.plan.contract.wave_size if unit == "wave" else 1
        if unit != "wg" and width * phase.callers < phase.threads:
            lines += block(f"if ({place.thread} >= {width * phase.callers})", ["return;"])
        if phase.callers == 1:
            return lines + self.groups(phase, place.block)
        body = self.groups(phase, "group")
        number = f"{place.block} * {phase.callers} + {place.thread}"
        if width > 1:
            number += f" / {width}"
        if any("(group " in line for line in body):
            lines.append(f"const int group = {number};")
        return lines + body

    def final_checks(self) -> list[str]:
        self.variables.mirroring = True
        lines = super().final_checks()
        self.variables.mirroring = False
        mirrored = (buffer for buffer in self.plan.buffers if buffer in self.variables.mirrors)
        return [*chain(*map(self._fetched, mirrored)), *lines]

    def _fetched(self, buffer: Buffer) -> list[str]:
        variable, mirror = self.variables.of(buffer), self.variables.mirrors[buffer]
        name, count = variable.name, variable.count
        copy = f"{self.scope.helper('copy')}({mirror}.data(), {name}, {count} * sizeof *{name});"
        return [f"std::vector<{variable.type}> {mirror}({count});", copy]

    def fill(self, buffer: Buffer, pe: int) -> list[Node]:
        if buffer.space == "cells":
            return super().fill(buffer, pe)
        name, view = self.variables.of(buffer).name, whole(buffer)
        value = self.checks.first_value(view, pe, LoopNest(view))
        if buffer.count == 1:
            store = f"{self.scope.helper('store')}<{self.variables.of(buffer).type}>"
            return [Node(f"{store}({name}, {value});")]
        index = "long i" if "i" in words_of(value) else "long"
        element = f"[]({index}) {{ return {value}; }}"
        return [Node(f"{self.scope.helper('fill')}({name}, {buffer.count}, {element});")]

    def declarations(self) -> list[str]:
        lines = super().declarations()
        for buffer in self._registered():
            name, count = self.variables.of(buffer).name, self.variables.of(buffer).count
            lines.append(
                f"{self.syntax.name('buffer_register')}({name}, {count} * sizeof *{name});"
            )
        return lines

    def _registered(self) -> list[Buffer]:
        """Returns the local buffers that calls use, if the library needs those registered."""
        local = (b for b in self.named() if b.space == "private" and b in self._operands)
        return list(local) if "buffer_register" in self.syntax.spellings else []

    def local_allocator(self, buffer: Buffer) -> str:
        kind = "pinned" if buffer.space == "cells" else "device"
        return f"{self.scope.helper(f'{kind}_memory')}({{}})"

    def releases(self) -> list[str]:
        unregister = self.syntax.name("buffer_unregister")
        lines = [f"{unregister}({self.variables.of(b).name});" for b in self._registered()]
        return lines + super().releases()

    def release(self, buffer: Buffer, name: str) -> str:
        if buffer.space == "heap":
            return super().release(buffer, name)
        pinned = "HostFree" if self.syntax.runtime == "hip" else "FreeHost"
        return runtime_call(self.syntax, f"{pinned if buffer.space == 'cells' else 'Free'}({name})")
