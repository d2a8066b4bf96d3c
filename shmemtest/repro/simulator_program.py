"""Prints a plan as C++ for a simulator, such as PTO's, that has instructions but no runtime."""

from collections.abc import Sequence

from shmemtest.backends.recipe import SimulatorSyntax
from shmemtest.plan.data import PlanData
from shmemtest.plan.memory import GUARD, Buffer, View
from shmemtest.plan.steps import Call, Phase, Require, Step
from shmemtest.repro.focus import Focus
from shmemtest.repro.merge import Node, block
from shmemtest.repro.program import Program
from shmemtest.repro.statements import Statements
from shmemtest.repro.text import TEMPLATES, words_of
from shmemtest.templates import render

_SPARE_HEAP = 1 << 29  # every round's teams take a little


class _Instructions(Statements):
    syntax: SimulatorSyntax
    statuses: set[Buffer]

    def step(self, step: Step) -> list[Node]:
        if isinstance(step, Require) and self._is_status(step.condition.a):
            return []
        if not isinstance(step, Call):
            return super().step(step)
        texts, values = {}, {}
        for (name, kind, arg), given in zip(step.arguments(), step.args, strict=True):
            values[name] = given.of(self.pe).array().tolist() if kind == "tile" else given
            if kind != "config" and step.routine.family != "team_destroy":
                texts[name] = self.argument(kind, arg, step.routine)
        written = self.syntax.statements(step.routine, self.pe, texts, values)
        return super().step(step) if written is None else list(map(_node, written))

    def _is_status(self, arg: int | View) -> bool:
        return isinstance(arg, View) and arg.buffer in self.statuses

    def _load(self, arg: int | View) -> str:
        return "0" if self._is_status(arg) else super()._load(arg)


def _node(lines: Sequence[str]) -> Node:
    """Makes one statement of the lines, in braces if there are several, since they may declare."""
    return Node("\n".join(lines if len(lines) == 1 else block("", lines)))


class SimulatorProgram(Program):
    """A program that forks its own PEs, and runs a kernel's groups as host threads."""

    syntax: SimulatorSyntax
    signature = "int main()"
    zeros = "{}"

    def __init__(self, plan: PlanData, syntax: SimulatorSyntax, focus: Focus) -> None:
        # Instructions return no status, so there is none to check.
        self._statuses = {
            step.result.buffer
            for step in plan.calls()
            if step.result and step.routine.result == "status"
        }
        stated = [each for each in focus.expectations if each.view.buffer not in self._statuses]
        super().__init__(plan, syntax, focus._replace(expectations=stated))
        self.judges.gathers = False

    def support(self, own: str) -> str:
        words = words_of(own)
        heap_gib = (self.plan.sizes["heap"] + _SPARE_HEAP >> 30) + 1
        around = render(TEMPLATES / "forked_pes.cpp.j2", heap_gib=heap_gib, alignment=GUARD)
        return around + render(self.syntax.support, syntax=self.syntax, helpers=words)

    def start(self) -> list[str]:
        return [f"start_pes({self.plan.pes});"]

    def barrier(self) -> list[str]:
        return ["pthread_barrier_wait(world);"]

    def finish(self) -> list[str]:
        return []

    def statements(self, phase: Phase, pe: int) -> Statements:
        made = _Instructions(self.scope, self.variables, self.usage, self.returns, pe)
        made.statuses = self._statuses
        return made

    def phase(self, phase: Phase) -> list[str]:
        return self.threads(phase)
