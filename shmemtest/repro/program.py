"""Prints a plan as a C program: start-up, variables, first data, the steps, and the checks."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from shmemtest.backends.native import process
from shmemtest.backends.recipe import GpuSyntax, Syntax
from shmemtest.plan.data import PlanData
from shmemtest.plan.memory import GUARD, Buffer
from shmemtest.plan.steps import Phase
from shmemtest.repro.checks import Checks, Lanes, LoopNest, whole
from shmemtest.repro.data import Data
from shmemtest.repro.focus import Focus
from shmemtest.repro.judges import Judges
from shmemtest.repro.merge import Node, block, function, merge, merge_each
from shmemtest.repro.plain_data import Pattern
from shmemtest.repro.scope import ProgramScope
from shmemtest.repro.script import UNJUDGED_STATUS
from shmemtest.repro.statements import Statements
from shmemtest.repro.text import TEMPLATES, laid_out
from shmemtest.repro.usage import Unprintable, Usage
from shmemtest.repro.variables import ON_STACK, VariableTable, declared
from shmemtest.templates import render

_MAX_STEPS = 200_000
_HEADERS = process.HEADERS | {
    r"assert\(": "assert.h",
    r"\* I\b|creal\(": "complex.h",
    r"isnan\(|NAN|INFINITY": "math.h",
    r"pthread_": "pthread.h",
    r"\bu?int(\d+|ptr)_t\b|INT64_MIN": "stdint.h",
    r"\b(abort|atoi|calloc|free|labs|qsort)\(": "stdlib.h",
    r"\bmem(cpy|cmp|set)\(": "string.h",
    r"\bmmap\(": "sys/mman.h",
    r"\bclock\(": "time.h",
    r"std::.fstream": "fstream",
    r"std::vector": "vector",
}
_HELPER_NEEDS = {"expect_complex": "expect_real", "expect_wide": "expect_unsigned"}


def paragraphs(*parts: Sequence[str]) -> list[str]:
    """Joins the parts that are not empty, with a blank line between them."""
    return [line for part in parts if part for line in ("", *part)][1:]


class Program:
    """A program for a library whose memory the host can read and write.

    The text of `main` is printed first. What it has come to need, such as helpers, tables and
    headers, then goes above it. Subclasses override the parts that differ for their libraries.
    """

    real = "long double"
    signature = "int main(void)"
    zeros = "{0}"

    def __init__(self, plan: PlanData, syntax: Syntax, focus: Focus) -> None:
        if sum(1 for _ in plan.steps()) > _MAX_STEPS:
            raise Unprintable(f"it has more than {_MAX_STEPS:,} steps")
        self.plan, self.syntax, self.focus = plan, syntax, focus
        self.shares = self.has_functions()
        self.scope = ProgramScope(plan, syntax, shares=self.shares)
        self.usage = Usage(plan, focus.buffers)
        self.data = Data(self.scope)
        self.variables = VariableTable(self.scope, self.data, self.usage, focus.guarded)
        self.checks = Checks(self.scope, self.data, self.variables)
        self.variables.allocates_locals = self.shares
        self.returns = self._returns()
        parts = (self.scope, self.data, self.variables, self.checks)
        self.judges = Judges(*parts, gathers=not isinstance(syntax, GpuSyntax))
        unjudged = (each for each in focus.predicates if not self.judges.can_judge(each))
        self.unjudged = list(dict.fromkeys(predicate.rule for predicate in unjudged))
        """Rules for which the program only prints what it saw."""
        self.functions: list[list[str]] = []
        self.file_scope: list[str] = []

    def has_functions(self) -> bool:
        """Whether steps run outside `main`, so that variables must be declared outside it too."""
        return any(phase.groups > 1 for phase in self.plan.phases)

    def _returns(self) -> dict[Buffer, dict[int, str]]:
        """Finds the integer results that can be checked right at their call, and their values."""
        found: dict[Buffer, dict[int, str]] = {}
        later = {view.buffer for predicate in self.focus.predicates for view in predicate.views}
        for view, pes, values, _ in self.focus.expectations:
            buffer = view.buffer
            lone = buffer.space == "cells" and buffer.count == 1 and not view.dtype.digits
            if values and lone and all(self.usage.is_only_checked(buffer, pe) for pe in pes):
                wanted = {pe: self.data.literal(values(pe).chunk(0, 1), view.dtype) for pe in pes}
                found.setdefault(buffer, {}).update(wanted)
            else:
                later.add(buffer)
        return {buffer: wanted for buffer, wanted in found.items() if buffer not in later}

    def text(self) -> str:
        main = function(self.signature, self.main())
        own = "\n".join(
            paragraphs(*_gathered(self.scope.definitions), self.file_scope, *self.functions, main)
        )
        helpers = self.scope.helpers
        helpers |= {needed for helper, needed in _HELPER_NEEDS.items() if helper in helpers}
        indexed = "guards" in helpers or bool(re.search(r'\("\w+", (?!-1, )', own))
        code = _tidied(f"{self.support(own)}{self.helpers(indexed)}\n{own}", indexed)
        standard = [name for sign, name in _HEADERS.items() if re.search(sign, code)]
        standard.sort(key=lambda name: (not name.endswith(".h"), name))
        early = ["shmemx.h"] if re.search(r"\bshmemx_", code) else []
        lines = [f"#include <{name}>" for name in (*self.syntax.includes, *early, *standard)]
        lines += self.syntax.preamble
        has_halves = any(buffer.dtype.name == "half" for buffer in self.plan.buffers)
        if has_halves and self.plan.contract.c_headers:  # OpenSHMEM has no such type
            lines.append("typedef _Float16 half;")
        on_sets = any(call.routine.traits.on_set for call in self.plan.calls())
        if (self.plan.contract.version >= "1.5" and on_sets) or "deprecated" in self.plan.spelling:
            pragma = '#pragma GCC diagnostic ignored "-Wdeprecated-declarations"'
            lines.append(f"{pragma} // active sets" if on_sets else pragma)
        names = self.globals(code)
        lines += ["", *names, *(code if names else code.lstrip()).splitlines()]
        return "\n".join([*laid_out(lines), ""])

    def support(self, own: str) -> str:
        """Returns code that stands in for what the library lacks, as far as `own` needs it."""
        return ""

    def helpers(self, indexed: bool) -> str:
        runtime = self.syntax.runtime if isinstance(self.syntax, GpuSyntax) else ""
        return process.process_functions(self.scope.helpers, runtime) + render(
            TEMPLATES / "helpers.c.j2",
            helpers=self.scope.helpers,
            indexed=indexed,
            name=self.syntax.name,
            gpu=isinstance(self.syntax, GpuSyntax),
            real=self.real,
            can_exit=self.plan.contract.offers("global_exit"),
            guard=GUARD,
        )

    def globals(self, code: str) -> list[str]:
        names = [name for name in ("me", "npes", "wrong") if re.search(rf"\b{name}\b", code)]
        configs = [name for name in ("config", "y_config") if name in self.scope.helpers]
        lines = [f"static int {', '.join(names)};"] if names else []
        initial = self.syntax.spellings.get("TEAM_CONFIG_INITIALIZER")
        type, ending = self.syntax.name("team_config_t"), f" = {initial};" if initial else ";"
        return lines + [f"static {type} {name}{ending}" for name in configs]

    def main(self) -> list[str]:
        phases = [self.phase(phase) for phase in self.plan.phases]
        checks = self.final_checks()
        fills = self.fills()
        locks = self._filling([buffer for buffer in self.named() if self._filled_once(buffer)])
        declarations = self.skipped_heap() + self.declarations() + locks
        barrier = self.barrier()
        steps = paragraphs(*phases)
        opening = barrier if (fills or locks) and self.plan.pes > 1 and steps[:1] != barrier else []
        closing = barrier if (checks or self.focus.rounds > 1) and steps[-1:] != barrier else []
        ending = self.finish()
        if any(call.routine.family == "finalize" for call in self.plan.calls()):
            closing, ending = [], []
        counts = any(re.match("expect|RETURNS|demand", name) for name in self.scope.helpers)
        ending.append('fprintf(stderr, "FINISHED: one PE\\n");')  # an early exit(0) is no pass
        if self.unjudged:
            remark = "/* some values were only printed, so this is no pass */"
            ending.append(f"return {'wrong ? 1 : ' if counts else ''}{UNJUDGED_STATUS}; {remark}")
        else:
            ending.append("return wrong != 0;" if counts else "return 0;")
        if self.focus.rounds == 1:
            first = declarations + fills + opening
            return paragraphs(self.start(), first, steps, closing + checks, ending)
        loop = f"for (int attempt = 0; attempt < {self.focus.rounds}; attempt++)"
        body = paragraphs(fills + opening, steps, closing + checks)
        remark = "/* It depends on timing, so try many times. */"
        return paragraphs(self.start(), declarations, [remark, *block(loop, body)], ending)

    def start(self) -> list[str]:
        name = self.syntax.name
        lines = ["start_pes(0);" if self.plan.startup.start_pes else f"{name('init')}();"]
        if self.plan.startup.threads:
            level = name(f"THREAD_{self.plan.startup.thread_level or 'multiple'}".upper())
            lines = ["int provided = 0;", f"{name('init_thread')}({level}, &provided);"]
            refusal = f'{self.scope.helper("skip")}("the library has no such thread level");'
            lines += block(f"if (provided < {level})", [refusal])
        if self.plan.startup.mpi_first:
            lines.insert(0, "MPI_Init(NULL, NULL);")
        return [*lines, *self.identity()]

    def finish(self) -> list[str]:
        if self.plan.startup.start_pes:  # it finalizes at exit
            return self.releases()
        lines = [*self.releases(), f"{self.syntax.name('finalize')}();"]
        if self.plan.startup.mpi_first:
            lines += block(f"if (!{self.scope.helper('mpi_finalized')}())", ["MPI_Finalize();"])
        return lines

    def skipped_heap(self) -> list[str]:
        """Takes the start of the heap, if the plan's buffers are to lie far into it."""
        if not (nbytes := self.plan.startup.heap_skip):
            return []
        refusal = f'{self.scope.helper("skip")}("the heap is too small");'
        return block(f"if (!{self.syntax.name('malloc')}({nbytes >> 20}UL << 20))", [refusal])

    def barrier(self) -> list[str]:
        return [f"{self.syntax.name('barrier_all')}();"]

    def identity(self, *, counts: bool = True) -> list[str]:
        """Sets `me` and `npes`, and with `counts` asserts that the job has the plan's size."""
        lines = [f"me = {self.syntax.name('my_pe')}();", f"npes = {self.syntax.name('n_pes')}();"]
        return [*lines, f"assert(npes == {self.plan.pes});"] if counts else lines

    def merged(self, lanes: Lanes) -> list[str]:
        return merge({pe: lanes.get(pe, []) for pe in self.plan.world}, self.plan.pes)

    def statements(self, phase: Phase, pe: int) -> Statements:
        return Statements(self.scope, self.variables, self.usage, self.returns, pe)

    def group(self, phase: Phase, number: int) -> list[str]:
        lanes = {pe: phase.lanes.get((pe, number), []) for pe in self.plan.world}
        return self.merged({pe: self.statements(phase, pe).lane(lanes[pe]) for pe in lanes})

    def groups(self, phase: Phase, variable: str) -> list[str]:
        """Prints each group's steps under a test of its number, or once if all have the same."""
        bodies = [self.group(phase, number) for number in range(phase.groups)]
        if all(body == bodies[0] for body in bodies):
            return bodies[0]
        numbered = ((number, body) for number, body in enumerate(bodies) if body)
        return [line for n, body in numbered for line in block(f"if ({variable} == {n})", body)]

    def phase(self, phase: Phase) -> list[str]:
        if phase.kind != "host":
            raise Unprintable(f"OpenSHMEM's C has no {phase.level} level")
        return self.threads(phase)

    def threads(self, phase: Phase) -> list[str]:
        """Prints a phase in which each group is a host thread."""
        if phase.groups == 1:
            return self.group(phase, 0)
        name, body = self.scope.unique("work"), self.groups(phase, "(long)thread")
        body = ["pthread_barrier_wait(&start);", *body, "return thread;"]
        self.functions.append(function(f"static void *{name}(void *thread)", body))
        return [f"{self.scope.helper('run_threads')}({phase.groups}, {name});"]

    def final_checks(self) -> list[str]:
        focus, checks, world = self.focus, self.checks, self.plan.world
        parts: list[Lanes] = []
        for expectation in focus.expectations:
            buffer = expectation.view.buffer
            composed_away = expectation.rule == "API-1" and buffer not in self.usage.writers
            if buffer not in self.returns and not composed_away:
                parts.append(checks.expectation(expectation))
        parts += map(self.judges.lanes, focus.predicates)
        for buffer in focus.guarded:
            parts.append({pe: [checks.guards(buffer, "check_guards")] for pe in world})
        for buffer in focus.unchanged:
            if buffer in self.variables.named:
                parts.append({pe: checks.unchanged(buffer, pe) for pe in world})
        return merge_each(parts, self.plan.pes)

    def named(self) -> list[Buffer]:
        return [buffer for buffer in self.plan.buffers if buffer in self.variables.named]

    def _starts_filled(self, buffer: Buffer) -> bool:
        """Whether its declaration gives it its value."""
        scalar = self.variables.of(buffer).form == "scalar"
        return scalar and buffer.space != "static" and not self.shares and self.focus.rounds == 1

    def _filled_once(self, buffer: Buffer) -> bool:
        """Whether it is a lock: that is the library's once used, so no round may reset it."""
        return self.focus.rounds > 1 and buffer in self.usage.locks

    def fills(self) -> list[str]:
        filled = [b for b in self.named() if _needs_data(b) and not self._starts_filled(b)]
        guards = [self.checks.guards(buffer, "set_guards") for buffer in self.focus.guarded]
        return self._filling([each for each in filled if not self._filled_once(each)], guards)

    def _filling(self, buffers: Sequence[Buffer], last: Sequence[Node] = ()) -> list[str]:
        def lane(pe: int) -> list[Node]:
            return [*(node for each in buffers for node in self.fill(each, pe)), *last]

        return self.merged({pe: lane(pe) for pe in self.plan.world})

    def fill(self, buffer: Buffer, pe: int) -> list[Node]:
        return self.checks.fill(whole(buffer), pe)

    def declarations(self) -> list[str]:
        return [line for buffer in self.named() for line in self._declaration(buffer)]

    def _declaration(self, buffer: Buffer) -> list[str]:
        variables, variable = self.variables, self.variables.of(buffer)
        name, lines = variable.name, []
        if variable.form == "pointer":
            if buffer.space == "static":
                spare = 2 * GUARD // buffer.dtype.size
                count = (
                    f"{variables.extent(buffer)} + {spare}"
                    if buffer.extent
                    else buffer.count + spare
                )
                backing = f"{variables.backing(buffer)}[{count}]"
                lines.append(self._static(declared(variable.type, backing), guarded=True))
            memory, declarator = self.allocation(buffer), declared(variable.type, f"*{name}")
            if not self.shares:
                return [*lines, f"{declarator} = {memory};"]
            self.file_scope.append(f"static {declarator};")
            return [*lines, f"{name} = {memory};"]
        extent = f"[{variables.extent(buffer)}]" if variable.form == "array" else ""
        declarator = declared(variable.type, name + extent)
        if self.shares:
            self.file_scope.append(f"static {declarator};")
            return []
        if buffer.space == "static":
            return [self._static(declarator)]
        if buffer.nbytes > ON_STACK:
            return [f"static {declarator};"]
        if buffer.fill is None:
            return [f"{declarator} = {self._blank(buffer)};"]
        if not self._starts_filled(buffer):
            return [f"{declarator};"]
        view, first = whole(buffer), self.checks.first_value
        world = self.plan.world
        return self.merged(
            {pe: [Node(f"{declarator} = {first(view, pe, LoopNest(view))};")] for pe in world}
        )

    def _static(self, declarator: str, *, guarded: bool = False) -> str:
        """Declares a symmetric variable in the same section as in the run that failed."""
        statics = self.plan.startup.statics
        aligned = "static _Alignas(GUARD)" if self.syntax.suffix == "c" else "alignas(GUARD) static"
        section = ' __attribute__((section(".data")))' if statics == "initialised" else ""
        return f"{aligned if guarded and not statics else 'static'} {declarator}{section};"

    def _blank(self, buffer: Buffer) -> str:
        variable = self.variables.of(buffer)
        if variable.form == "array" or buffer in self.usage.handles or self.syntax.suffix != "c":
            return self.zeros
        return "NULL" if variable.type.endswith("*") else "-1"

    def allocation(self, buffer: Buffer) -> str:
        symmetric = f"{self.syntax.name('malloc')}({{}})"
        allocator = symmetric if buffer.space == "heap" else self.local_allocator(buffer)
        memory = self.variables.allocation(buffer, allocator)
        if self.syntax.suffix == "c":
            return memory
        return f"({declared(self.variables.of(buffer).type, '*')}){memory}"

    def local_allocator(self, buffer: Buffer) -> str:
        """Returns the call that allocates private memory, with {} in place of the size."""
        return "calloc(1, {})"

    def releases(self) -> list[str]:
        """Frees an example's memory. A reproducer leaves that to finalize, and stays short."""
        lines = []
        for buffer in self.named() if self.focus.example else ():
            variable = self.variables.of(buffer)
            if variable.form == "pointer" and buffer not in self.focus.guarded:
                lines.append(self.release(buffer, variable.name))
        return lines

    def release(self, buffer: Buffer, name: str) -> str:
        return f"{self.syntax.name('free') if buffer.space == 'heap' else 'free'}({name});"


def _needs_data(buffer: Buffer) -> bool:
    idle = isinstance(buffer.fill, Pattern) and not buffer.fill.needed
    return bool(buffer.fill and buffer.count and not idle)


def _gathered(definitions: Sequence[list[str]]) -> Iterator[list[str]]:
    """Joins neighbouring definitions of one line each into one paragraph."""
    for short, run in groupby(definitions, key=lambda lines: len(lines) == 1):
        alike = list(run)
        yield from [[line for (line,) in alike]] if short else alike


def _tidied(code: str, indexed: bool) -> str:
    """Drops an unread `me` or `npes`, an index that no check needs, and a needless suffix."""
    if len(re.findall(r"\bnpes\b", code)) == 2:
        code = re.sub(r"npes = (.*);\n *assert\(npes", r"assert(\1", code)
    for name in ("me", "npes"):
        if len(re.findall(rf"\b{name}\b", code)) == 1:  # nvcc warns of a variable that is only set
            code = re.sub(rf"(?m)^ *{name} = .*\n", "", code)
    if indexed:
        code = re.sub(r'(\("\w+"), -1, ', r"\1, 0, ", code)
    else:
        code = re.sub(r'(\("\w+"), -1, ', r"\1, ", code)
        code = code.replace("name, long i, ", "name, ").replace("(name, i, ", "(name, ")
    kinds = set(re.findall(r"\bexpect_(?:signed|unsigned|real|complex|wide)\(", code))
    return code.replace(kinds.pop(), "expect(") if len(kinds) == 1 else code
