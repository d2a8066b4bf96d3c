"""A whole program in C++, around a simulator that has instructions and no runtime."""

from collections.abc import Sequence

from shmemtest.backends.dialect import SimulatorDialect
from shmemtest.plan.memory import GUARD, Buffer, View
from shmemtest.plan.plan import Plan
from shmemtest.plan.routines import FAMILIES, Routine
from shmemtest.plan.steps import Phase, Step
from shmemtest.repro.focus import Focus
from shmemtest.repro.merge import Node, block
from shmemtest.repro.program import Program
from shmemtest.repro.statements import Statements
from shmemtest.repro.text import render, render_file, words_of
from shmemtest.repro.usage import arguments
from shmemtest.repro.variables import declared

_SPARE_HEAP = 1 << 29  # every round's teams take a little


class _Instructions(Statements):
    dialect: SimulatorDialect
    statuses: set[Buffer]

    def step(self, step: Step) -> list[Node]:
        if step.op == "require" and self._is_status(step.args[0]):
            return []
        if not isinstance(step.op, Routine):
            return super().step(step)
        texts, values = {}, {}
        for (name, kind, arg), given in zip(arguments(step), step.args, strict=True):
            values[name] = given.of(self.pe).array().tolist() if kind == "tile" else given
            if kind != "config" and step.op.family != "team_destroy":
                texts[name] = self.argument(kind, arg, step.op)
        written = self.dialect.statements(step.op, self.pe, texts, values)
        return super().step(step) if written is None else list(map(_node, written))

    def _is_status(self, arg: int | View) -> bool:
        return isinstance(arg, View) and arg.buffer in self.statuses

    def _load(self, arg: int | View) -> str:
        return "0" if self._is_status(arg) else super()._load(arg)


def _node(lines: Sequence[str]) -> Node:
    """Lines that declare their operands get a scope of their own, and are merged only whole."""
    return Node("\n".join(lines if len(lines) == 1 else block("", lines)))


class SimulatorProgram(Program):
    """PEs are forked processes, and a kernel's groups threads."""

    dialect: SimulatorDialect
    signature = "int main()"
    zeros = "{}"

    def __init__(self, plan: Plan, dialect: SimulatorDialect, focus: Focus) -> None:
        # Instructions return no status, so there is none to check.
        self._statuses = {
            step.result.buffer
            for step in plan.steps()
            if step.result and isinstance(step.op, Routine)
            if FAMILIES[step.op.family].result == "status"
        }
        stated = [each for each in focus.expectations if each.view.buffer not in self._statuses]
        super().__init__(plan, dialect, focus._replace(expectations=stated))
        self.verdicts.gathers = False

    def support(self, own: str) -> str:
        words = words_of(own)
        heap_gib = (self.plan.sizes["heap"] + _SPARE_HEAP >> 30) + 1
        around = render("forked_pes.cpp.j2", heap_gib=heap_gib, alignment=GUARD)
        return around + render_file(self.dialect.support, dialect=self.dialect, helpers=words)

    def start(self) -> list[str]:
        return [f"start_pes({self.plan.pes});"]

    def barrier(self) -> str:
        return "pthread_barrier_wait(world);"

    def finish(self) -> list[str]:
        return []

    def statements(self, phase: Phase, pe: int) -> Statements:
        made = _Instructions(self.scope, self.variables, self.usage, self.returns, pe)
        made.statuses = self._statuses
        return made

    def phase(self, phase: Phase) -> list[str]:
        return self.threads(phase)

    def allocation(self, buffer: Buffer) -> str:
        return f"({declared(self.variables.of(buffer).type, '*')}){super().allocation(buffer)}"
