"""Prints the steps of one PE as C statements on the host."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, assert_never

from shmemtest.plan import steps as s
from shmemtest.plan.dtypes import DTYPES
from shmemtest.plan.memory import HANDLE_KINDS, HANDLE_WORDS, Buffer, View
from shmemtest.plan.patterns import as_array
from shmemtest.plan.routines import Routine
from shmemtest.plan.steps import Call, Copy, Step
from shmemtest.repro.merge import Node, hole
from shmemtest.repro.scope import ProgramScope
from shmemtest.repro.usage import BY_VALUE, Unprintable, Usage, is_assignment
from shmemtest.repro.variables import VariableTable

_ARITHMETIC = {"add": "+", "sum": "+", "sub": "-", "mul": "*", "prod": "*", "mod": "%"}
_COMPARISONS = {"eq": "==", "ne": "!=", "gt": ">", "ge": ">=", "lt": "<", "le": "<="}
OPERATORS = _ARITHMETIC | _COMPARISONS | {"and": "&", "or": "|", "xor": "^"}
_POINTED_TYPES = {"status": "int", "int_out": "int", "indices": "size", "longs": "long"}
_LOOP_VARIABLES = "ijkl"


def combined(scope: ProgramScope, op: str, a: str, b: str) -> str:
    """Returns the C expression that combines two values by a reduction's operator."""
    if op in ("min", "max"):
        return f"{scope.helper(op.upper())}({a}, {b})"
    return f"{a} {OPERATORS[op]} {b}"


class Statements:
    """Prints the steps of one PE. Subclasses override what differs on a GPU or a simulator.

    `returns` has the results that are checked right at their call, and their values by PE.
    """

    inlines_results = True
    """Whether a call may stand in the condition that tests its result."""
    result_check = "RETURNS"

    def __init__(
        self,
        scope: ProgramScope,
        variables: VariableTable,
        usage: Usage,
        returns: Mapping[Buffer, Mapping[int, str]],
        pe: int,
    ) -> None:
        self.scope, self.variables, self.usage = scope, variables, usage
        self.syntax, self.returns, self.pe = scope.syntax, returns, pe
        self._pending: tuple[View, str] | None = None  # a call, for the next step to compare
        self._polling = 0

    def lane(self, steps: Sequence[Step]) -> list[Node]:
        return [node for step in steps if self.usage.matters(step) for node in self.step(step)]

    def step(self, step: Step) -> list[Node]:
        match step:
            case Call():
                return self._routine(step)
            case Copy():
                return self.copy(step)
            case s.Combine(dest, source, op):
                return self.combine(dest, source, op)
            case s.Delay(time, busy):
                text = self.variables.integer(
                    time if isinstance(time, View) else max(time, 0), self.pe
                )
                if busy:
                    return [Node(f"{self.scope.helper('compute_for')}({text});")]
                return self.delay(
                    f"{self.scope.helper('MAX')}((long){text}, 0)"
                    if isinstance(time, View)
                    else text
                )
            case s.Calc(dest, a, op, b):
                return [self._assignment(dest, self._arithmetic(a, op, b))]
            case s.Require(condition, reason):
                return [Node(f"if ({self.condition(*condition.opposite)})", self.refusal(reason))]
            case s.Leave(condition):
                return self.branch(f"if ({self.condition(*condition)})", [Node("break;")])
            case s.When(condition, body):
                return self.branch(f"if ({self.condition(*condition)})", self.lane(body))
            case s.Repeat(counter, times, body):
                return self._repeat(counter, times, body)
            case s.Until(body):
                self._polling += 1
                loop = self._until(list(filter(self.usage.matters, body)))
                self._polling -= 1
                return [loop]
            case s.Deal():
                return self.deal(step)
            case s.SyncGroup():
                return self.sync_group()
            case s.SharedMemory():
                return self.shared_memory(step)
            case s.UseStream() | s.Capture() | s.Replay():
                return self.queueing(step)
            case _:
                assert_never(step)

    def deal(self, step: s.Deal) -> list[Node]:
        """Prints a loop that a group would share out. On the host, one thread runs all of it."""
        return self._repeat(step.counter, step.times, step.body)

    def sync_group(self) -> list[Node]:
        return []

    def shared_memory(self, step: s.SharedMemory) -> list[Node]:
        raise Unprintable("only a GPU's kernels have shared memory")

    def queueing(self, step: s.UseStream | s.Capture | s.Replay) -> list[Node]:
        raise Unprintable("only a GPU has streams and graphs")

    def branch(self, head: str, body: Sequence[Node]) -> list[Node]:
        return [Node(head, body)]

    def _until(self, body: Sequence[Step]) -> Node:
        match body:
            case [Call() as call, s.Leave(condition)] if self._inlines(call):
                self.step(call)  # this only leaves the call pending, for the condition to use
                return Node(f"while ({self.condition(*condition.opposite)})", [Node("continue;")])
        return Node("for (;;)", self.lane(body))

    def _repeat(self, counter: View, times: int | View, steps: Sequence[Step]) -> list[Node]:
        limit, counters = self.variables.integer(times, self.pe), self.variables.counters
        if isinstance(times, View) and not times.dtype.signed:
            limit = f"(long){limit}"
        name = counters[counter.buffer] = self.loop_variable()
        body = self.lane(steps)
        del counters[counter.buffer]
        if self.usage.is_loop_variable(counter.buffer):
            if times == 1 and not self.usage.is_read(counter.buffer) and not _breaks(body):
                return body
            return [Node(f"for (long {name} = 0; {name} < {limit}; {name}++)", body)]
        kept = self.variables.element(counter, self.pe)
        head = f"for (long {name} = {kept} = 0; {name} < {limit}; {kept} = ++{name})"
        return [Node(head, body)]

    def loop_variable(self) -> str:
        depth = len(self.variables.counters)
        return _LOOP_VARIABLES[depth] if depth < len(_LOOP_VARIABLES) else f"i{depth}"

    def refusal(self, reason: str) -> list[Node]:
        return [Node(f"{self.scope.helper('skip')}({json.dumps(reason)});")]

    def copy(self, step: Copy) -> list[Node]:
        dest, source, nbytes, variables = step.dest, step.source, step.nbytes, self.variables
        if variables.is_handle(dest) and variables.is_handle(source):
            return [self._assignment(dest, variables.element(source, self.pe))]
        if is_assignment(step) and self.usage.is_read(dest.buffer):
            return [self._assignment(dest, self._load(source))]
        if variables.is_handle(dest) or variables.is_handle(source):
            raise Unprintable("it copies the inside of a team or context handle")
        if not nbytes:
            return []
        places = ", ".join(variables.address(view, self.pe) for view in (dest, source))
        return [Node(self.copy_bytes(places, self.size(dest, nbytes)))]

    def copy_bytes(self, places: str, size: str) -> str:
        return f"memcpy({places}, {size});"

    def size(self, view: View, nbytes: int) -> str:
        if view.dtype.size == 1:
            return hole(nbytes)
        return f"{hole(nbytes // view.dtype.size)} * sizeof({self.syntax.element(view.dtype)})"

    def combine(self, dest: View, source: View, op: str) -> list[Node]:
        name = self.loop_variable()
        total, part = (self.variables.element(v, self.pe, [(name, 1)]) for v in (dest, source))
        body = [Node(f"{total} = {combined(self.scope, op, total, part)};")]
        return [Node(f"for (long {name} = 0; {name} < {hole(dest.size)}; {name}++)", body)]

    def delay(self, microseconds: str) -> list[Node]:
        return [Node(f"usleep({microseconds});")]

    def _assignment(self, dest: View, text: str) -> Node:
        return Node(f"{self.variables.element(dest, self.pe)} = {text};")

    def _load(self, arg: int | View) -> str:
        if self._pending and self._pending[0] is arg:
            text, self._pending = self._pending[1], None
            return text
        if isinstance(arg, View) and arg.buffer.space != "cells" and self.reads_afresh(arg):
            type = self.variables.type_of(arg.buffer)
            return "*" + self.variables.address(arg, self.pe, f"volatile {type}")
        return self.variables.integer(arg, self.pe)

    def reads_afresh(self, view: View) -> bool:
        """Whether the compiler must be stopped from keeping the value."""
        return bool(self._polling)

    def _arithmetic(self, a: int | View, op: str, b: int | View) -> str:
        """Casts as needed: plans wrap round at 64 bits, which C promises only if unsigned."""
        if op == "add" and isinstance(b, int) and b == 0:  # how a plan assigns
            return self._load(a)
        counts = [isinstance(x, View) and x.buffer in self.variables.counters for x in (a, b)]
        small = [
            count or (isinstance(x, int) and 0 <= x < 1 << 31)
            for x, count in zip((a, b), counts, strict=True)
        ]
        if op == "mod" and not (isinstance(b, int) and 0 < b < 1 << 63):
            return f"{self.scope.helper('MOD')}({self._load(a)}, {self._load(b)})"
        safe = op == "and" or (all(small) and any(counts))
        cast = "" if safe else "(int64_t)" if op == "mod" else "(uint64_t)"
        return f"{cast}{self._load(a)} {OPERATORS[op]} {self._load(b)}"

    def condition(self, a: int | View, cmp: str, b: int | View) -> str:
        equality = cmp in ("eq", "ne")
        if isinstance(a, View) and isinstance(b, int) and equality:
            if self.variables.is_handle(a) and b == HANDLE_KINDS["invalid"]:
                assert a.offset % HANDLE_WORDS == HANDLE_WORDS - 1
                invalid = self.syntax.constant(self.usage.handles[a.buffer], "invalid")
                return f"{self.variables.element(a, self.pe)} {OPERATORS[cmp]} {invalid}"
            if self.variables.type_of(a.buffer).endswith("*") and b == 0:
                pointer = self._load(a).removeprefix("(intptr_t)")
                return f"{pointer} {OPERATORS[cmp]} NULL"
        views = [x for x in (a, b) if isinstance(x, View)]
        alike = len({view.dtype.numpy for view in views}) == 1 and all(
            isinstance(x, View) or 0 <= x < 1 << 31 for x in (a, b)
        )

        def signed(x: int | View) -> str:
            unsigned = isinstance(x, View) and not x.dtype.signed
            cast = "(int64_t)" if unsigned and not (alike and equality) else ""
            return cast + self._load(x)

        return f"{signed(a)} {OPERATORS[cmp]} {signed(b)}"

    def _routine(self, step: Call) -> list[Node]:
        before: list[Node] = []
        after: list[Node] = []
        texts = {
            name: self._configuration(name, kind, arg, before, after)
            if kind.startswith("config")
            else self.argument(kind, arg, step.routine)
            for name, kind, arg in step.arguments()
        }
        if step.routine.traits.kind == "process":
            call = f"{self.scope.helper(step.routine.family)}({', '.join(texts.values())})"
        else:
            call = self.call(step, texts)
        result = step.result
        if result and result.buffer in self.returns:
            if wanted := self.returns[result.buffer].get(self.pe):
                call = f"{self.scope.helper(self.result_check)}({call}, {hole(wanted)})"
        elif result and self._inlines(step):
            self._pending = (result, call)
            return before
        elif result and self.usage.is_read(result.buffer):
            call = f"{self.variables.element(result, self.pe)} = {self._cast(result)}{call}"
        return [*before, Node(f"{call};"), *after]

    def _inlines(self, step: Call) -> bool:
        """Whether the call goes into the next step's condition."""
        if not (self.inlines_results and step.result):
            return False
        plain = not any(
            kind.startswith("config") and arg != -1 for _, kind, arg in step.arguments()
        )
        return plain and self.usage.is_only_compared(step.result.buffer)

    def call(self, step: Call, texts: dict[str, str]) -> str:
        call = self.syntax.call(step.routine, self.scope.plan.contract.names[step.routine], texts)
        self.scope.helpers.update(name for name in self.syntax.reserved if f"{name}(" in call)
        return call

    def _cast(self, result: View) -> str:
        if "pointer" not in self.usage.writers[result.buffer]:
            return ""
        type = self.variables.type_of(result.buffer)
        if not type.endswith("*"):
            return "(intptr_t)"
        return f"({type})" if self.syntax.suffix != "c" and type != "void *" else ""

    def argument(self, kind: str, arg: Any, routine: Routine) -> str:
        variables, pe = self.variables, self.pe
        if isinstance(arg, str):
            return hole(self.syntax.constant(kind, arg))
        if arg is None:
            return "NULL"
        if kind == "tile":
            return ""
        if kind == "signal_value" and not isinstance(arg, View):
            dtype = DTYPES[self.scope.plan.contract.signal_type]
            return hole(variables.data.literal(as_array(arg, dtype), dtype))
        if kind == "total_ops":
            mask = "0" if arg == -1 else self.syntax.name("CTX_SESSION_TOTAL_OPS")
            config = self.syntax.name("ctx_session_config_t")
            return f"&({config}){{.total_ops = {variables.integer(arg, pe)}}}, {mask}"
        if kind in BY_VALUE:
            return variables.integer(arg, pe)
        if kind in ("team", "ctx"):
            return variables.element(arg, pe)
        if kind == "pointer" and arg.buffer.space == "cells":
            cast = "" if variables.type_of(arg.buffer).endswith("*") else "(void *)"
            return cast + variables.element(arg, pe)
        pointed = {
            **_POINTED_TYPES,
            **dict.fromkeys(("in", "out"), routine.type),
            "signal": self.scope.plan.contract.signal_type,
            "text_out": "char",
        }.get(kind, "")
        typed = pointed and not DTYPES[pointed].untyped
        return variables.address(arg, pe, self.syntax.element(DTYPES[pointed]) if typed else None)

    def _configuration(
        self, name: str, kind: str, arg: Any, before: list[Node], after: list[Node]
    ) -> str:
        """Returns the two arguments that a team's configuration takes in C."""
        if kind == "config" and not isinstance(arg, View) and arg < 0:
            return "NULL, 0"
        config = self.scope.helper("y_config" if name == "y_config" else "config")
        mask = self.syntax.name("TEAM_NUM_CONTEXTS")
        if kind == "config":
            before.append(Node(f"{config}.num_contexts = {self.variables.integer(arg, self.pe)};"))
            return f"&{config}, {mask}"
        before.append(Node(f"{config}.num_contexts = -1;"))
        if self.usage.is_read(arg.buffer):
            after.append(self._assignment(arg, f"{config}.num_contexts"))
        return f"{mask}, &{config}"


def _breaks(nodes: Sequence[Node]) -> bool:
    return any(node.text == "break;" or _breaks(node.body or ()) for node in nodes)
