"""Prints one PE's steps as Python, and merges the PEs' statements into one text."""

import keyword
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, groupby
from typing import Any, assert_never

from shmemtest.backends.python import signatures
from shmemtest.backends.python.backend import PythonBackend
from shmemtest.plan import steps as s
from shmemtest.plan.data import PlanData
from shmemtest.plan.memory import HANDLE_WORDS, Buffer, Tile, View
from shmemtest.plan.patterns import Given
from shmemtest.plan.routines import CONSTANTS, INTEGER_KINDS
from shmemtest.plan.teams import Team
from shmemtest.repro.merge import INDENT, Node, hole, pieces, rows
from shmemtest.repro.statements import OPERATORS
from shmemtest.repro.usage import Unprintable

_OBJECT_KINDS = ("team", "ctx", "team_out", "ctx_out")
_TAKEN = {"lib", "me", "np", "os", "sys", "time", "heap", "private", "wrong", "pe", "attempt"}
_TAKEN |= {"view", "fill", "expect", "at", "noise", "pattern", "skip", "read", "unchanged", "wait"}


class Names:
    """Gives each buffer a variable. Most are arrays, but a register may be a plain object."""

    def __init__(self, plan: PlanData) -> None:
        self.used: dict[Buffer, str] = {}
        self._taken = Counter(_TAKEN)
        self.objects: set[Buffer] = set()  # teams, contexts and blocks
        self._in_memory: set[Buffer] = set()
        self.written = {v.buffer for step in plan.steps() for v in s.accesses(step)[1]}
        self.touched = {v.buffer for step in plan.steps() for v in chain(*s.accesses(step))}
        self.counters = {step.counter.buffer for step in plan.steps() if isinstance(step, s.Repeat)}
        for step in plan.steps():
            if isinstance(step, s.Copy | s.Combine):
                self._in_memory |= {step.dest.buffer, step.source.buffer}
            elif isinstance(step, s.Call):
                self._note(step)

    def _note(self, call: s.Call) -> None:
        for _, kind, arg in call.arguments():
            if isinstance(arg, View) and kind in _OBJECT_KINDS:
                self.objects.add(arg.buffer)
            elif isinstance(arg, View) and kind in (*signatures.ARRAY_KINDS, "indices"):
                self._in_memory.add(arg.buffer)
        if call.result and call.routine.result == "pointer":
            self.objects.add(call.result.buffer)

    def __getitem__(self, buffer: Buffer) -> str:
        if buffer not in self.used:
            name = re.sub(r"\W|^(?=\d)", "_", buffer.name)
            name += "_" * keyword.iskeyword(name)
            self._taken[name] += 1
            self.used[buffer] = f"{name}_{self._taken[name]}" if self._taken[name] > 1 else name
        return self.used[buffer]

    def is_scalar(self, buffer: Buffer) -> bool:
        size = HANDLE_WORDS if buffer in self.objects and buffer.count == HANDLE_WORDS else 1
        return buffer.space == "cells" and buffer.count == size and buffer not in self._in_memory


def type_text(name: str) -> str:
    return f'"{name if name.endswith("longlong") else signatures.numpy_type(name).name}"'


class Statements:
    """The statements of one PE in one phase."""

    def __init__(self, backend: PythonBackend, names: Names, pe: int, *, on_stream: bool) -> None:
        self._backend, self._names, self._pe, self._on_stream = backend, names, pe, on_stream

    def lane(self, steps: Iterable[s.Step]) -> list[Node]:
        return [node for step in steps for node in self._step(step)]

    def _step(self, step: s.Step) -> list[Node]:
        number = self._number
        match step:
            case s.Call():
                return self._call(step)
            case s.Copy(dest, source, nbytes):
                to, start = (self._run(each, "mem", nbytes) for each in (dest, source))
                if dest.buffer.space == "cells":
                    return [Node(f"{to}[:] = read({start})")]
                how = "lib.write" if source.buffer.space == "cells" else "lib.copy"
                return [Node(f"{how}({to}, {start})")]
            case s.Combine(dest, source, op):
                dtype = dest.dtype.name
                to, start = (self._run(each, dtype, dest.size) for each in (dest, source))
                parts = ", ".join(f"read({each}).view({type_text(dtype)})" for each in (to, start))
                return [Node(f"fill({to}, np.{_UFUNCS.get(op, f'bitwise_{op}')}({parts}))")]
            case s.Delay(microseconds):
                text = "lib.delay({})" if self._on_stream else "time.sleep(max({}, 0) / 1e6)"
                return [Node(text.format(number(microseconds)))]
            case s.Calc(dest, a, op, b):
                value = f"{number(a)} {OPERATORS.get(op, '%')} {number(b)}"
                return [Node(f"{self._place(dest)} = {value}")]
            case s.Require(condition, reason):
                return [
                    Node(f"if {self._condition(condition.opposite)}", [Node(f"skip({reason!r})")])
                ]
            case s.Leave(condition):
                return [Node(f"if {self._condition(condition)}", [Node("break")])]
            case s.When(condition, body):
                return [Node(f"if {self._condition(condition)}", self.lane(body))]
            case s.Until(body):
                return [Node("while True", self.lane(body))]
            case s.Repeat(counter, times, body):
                name = self._place(counter)
                loop = Node(f"for {name} in range({number(times)})", self.lane(body))
                leaves = any(isinstance(each, s.Leave) for each in s.walk(body))
                return (
                    [loop, Node("else", [Node(f"{name} = {number(times)}")])] if leaves else [loop]
                )
            case s.Deal() | s.SyncGroup() | s.SharedMemory():
                raise Unprintable("a script has no kernels")
            case s.UseStream() | s.Capture() | s.Replay():
                raise Unprintable("a script has one stream, and no graphs")
            case _:
                assert_never(step)

    def _condition(self, condition: s.Condition) -> str:
        a, cmp, b = condition
        if isinstance(a, View) and a.buffer in self._names.objects and b == 0:
            return f"{self._place(a)} is {'' if cmp == 'eq' else 'not '}None"
        return f"{self._number(a)} {OPERATORS[cmp]} {self._number(b)}"

    def _index(self, view: View, unit: int = 1) -> str:
        """Return where a view begins in its buffer, counted in `unit`s of its elements."""
        start = hole(view.offset // unit)
        if not view.index:
            return start
        register, stride = view.index
        turn = self._number(register) + (f" * {stride // unit}" if stride != unit else "")
        return f"{start} + {turn}".removeprefix(f"{hole(0)} + ")

    def _place(self, view: View) -> str:
        """Return the variable or element that holds a register."""
        buffer, names = view.buffer, self._names
        if buffer.space != "cells":
            raise Unprintable("a result goes straight to the library's memory")
        unit = HANDLE_WORDS if buffer in names.objects and view.size == HANDLE_WORDS else 1
        name = names[buffer]
        return name if names.is_scalar(buffer) else f"{name}[{self._index(view, unit)}]"

    def _number(self, value: s.Integer) -> str:
        if not isinstance(value, View):
            return hole(int(value))
        buffer = value.buffer
        if buffer in self._names.objects:
            raise Unprintable(
                "it calculates with an address or a handle, which Python does not show"
            )
        if buffer.space != "cells":
            element = self._run(value, buffer.dtype.name, 1)
            return f"read({element}).view({type_text(buffer.dtype.name)}).item()"
        if isinstance(buffer.fill, Given) and buffer not in self._names.written and not value.index:
            return hole(literal(value.of(self._pe).chunk(0, 1)[0]))
        return self._place(value) + ("" if self._names.is_scalar(buffer) else ".item()")

    def _run(self, view: View | None, dtype: str, count: int) -> str:
        """Return an array of adjacent elements, from where a view begins."""
        if view is None:
            return f"view(heap, 0, {type_text(dtype)}, [0])"
        buffer, wanted = view.buffer, signatures.numpy_type(dtype)
        is_alike = signatures.numpy_type(buffer.dtype.name).char == wanted.char
        if buffer.space == "cells":
            rest = f"{self._names[buffer]}[{self._index(view)}:]"
            return f"{rest}.view({type_text(dtype)})[:{hole(count)}]"
        if buffer.pointer or not is_alike:
            return self._strided(view, dtype, [count])
        if count == buffer.count and not view.index:
            return hole(self._names[buffer])
        start = self._index(view)
        stop = f"{start} + {hole(count)}" if view.index else hole(view.offset + count)
        return f"{hole(self._names[buffer])}[{start}:{stop}]"

    def _strided(self, view: View, dtype: str, *geometry: Sequence[int]) -> str:
        buffer, size = view.buffer, view.dtype.size
        block = self._place(buffer.pointer) if buffer.pointer else buffer.space
        start = hole(buffer.offset + view.offset * size)
        if view.index:
            start += f" + {self._number(view.index[0])} * {view.index[1] * size}"
        lists = ", ".join(hole(str(list(each))) for each in geometry)
        return f"view({block}, {start}, {type_text(dtype)}, {lists})"

    def _call(self, call: s.Call) -> list[Node]:
        routine, family = call.routine, call.routine.traits
        method = signatures.method_for(type(self._backend), family.name)
        assert method
        given = dict(zip((param.name for param in family.params), call.args, strict=True))
        arguments = [f'"{each}"' for each in method.leading]
        arguments += (self._argument(call, *param, given) for param in signatures.passed(family))
        if routine.ctx:
            arguments.append(f"ctx={self._named('ctx', call.ctx)}")
        nodes = self._with_result(call, f"lib.{method.name}({', '.join(arguments)})", given)
        is_awaited = routine.level == "host" and "stream" in self._backend.levels
        return [*nodes, Node("wait()")] if is_awaited else nodes

    def _with_result(self, call: s.Call, text: str, given: Mapping[str, Any]) -> list[Node]:
        family = call.routine.traits
        outs = [given[name] for name, kind in family.params if kind in ("team_out", "ctx_out")]
        if outs:
            return [Node(f"{', '.join(map(self._place, outs))} = {text}")]
        is_refusable = family.name.startswith(signatures.REFUSABLE)
        if not call.result or (call.routine.result == "status" and not is_refusable):
            return [Node(text)]
        result = self._place(call.result)
        if is_refusable:
            refused = Node("except Exception", [Node(f"{result} = 1")])
            return [Node("try", [Node(text), Node(f"{result} = 0")]), refused]
        if family.op == "some":
            indices = f"{self._names[given['indices'].buffer]}[{self._index(given['indices'])}:]"
            return [Node(f"{result} = len(_ := {text})"), Node(f"{indices}[: len(_)] = _")]
        if family.op == "any":
            return [Node(f"{result} = 2**64 - 1 if (_ := {text}) is None else _")]
        return [Node(f"{result} = {text}")]

    def _argument(self, call: s.Call, name: str, kind: str, given: Mapping[str, Any]) -> str:
        arg = given[name]
        if kind in CONSTANTS:
            return self._named(kind, arg.handle if isinstance(arg, Team) else arg)
        if kind in (*INTEGER_KINDS, "value"):
            return self._number(arg)
        if arg is None and kind in ("status", "pointer"):
            return "None"
        if kind == "pointer":
            is_block = arg.buffer.space == "cells"
            return (
                self._place(arg) if is_block else self._run(arg, "mem", arg.span * arg.dtype.size)
            )
        family, dtype = call.routine.traits, signatures.element_name(call.routine, kind)
        if family.tiled:
            tile = Tile.from_words(given["tile"].of(self._pe).array().tolist())
            strides = tile.dest_strides if name == "dest" else tile.source_strides
            return self._strided(arg, dtype, tile.extent, strides)
        team = given.get("team")
        if isinstance(given.get("nelems"), View) or (
            signatures.needs_members(family) and not isinstance(team, Team)
        ):
            raise Unprintable("the length of an array is known only as it runs")
        length = signatures.length(family, name, given, len(team) if isinstance(team, Team) else 1)
        if length is None:
            rest = (arg.buffer.count - arg.offset) * arg.dtype.size
            length = rest // signatures.numpy_type(dtype).itemsize
        return self._run(arg, dtype, length)

    def _named(self, kind: str, arg: Any) -> str:
        if isinstance(arg, View):
            return self._place(arg)
        is_plain = type(self._backend).constant is PythonBackend.constant
        return hole(f'"{arg}"' if is_plain else f'lib.constant("{kind}", "{arg}")')


_UFUNCS = {"sum": "add", "prod": "multiply", "min": "minimum", "max": "maximum"}


def literal(value: Any) -> str:
    """Return Python's text for one of numpy's numbers."""
    plain = value.item()
    if type(plain) is type(value):  # a long double, which a float cannot hold
        return f'np.longdouble("{value}")'
    return re.sub(r"\b(inf|nan)\b", r"np.\1", repr(plain))


def merged(lanes: Mapping[int, Sequence[Node]], pes: int) -> list[str]:
    """Return lines in which each PE of `lanes` runs its own statements. No other may run them."""
    lines: list[str] = []
    for who, alike in groupby(rows(lanes), key=list):
        body = list(chain.from_iterable(_row(row, pes) for row in alike))
        if who == list(lanes):
            lines += body
        else:
            test = f"me in {tuple(who)}" if who[1:] else f"me == {who[0]}"
            lines += [f"if {test}:", *(INDENT + line for line in body)]
    return lines


def _row(row: Mapping[int, Node], pes: int) -> list[str]:
    parts = {pe: pieces(node.text) for pe, node in row.items()}
    text = "".join(
        by_pe({pe: own[place] for pe, own in parts.items()}, pes) if place % 2 else part
        for place, part in enumerate(next(iter(parts.values())))
    )
    bodies = {pe: node.body for pe, node in row.items() if node.body is not None}
    if not bodies:
        return [text]
    return [f"{text}:", *(INDENT + line for line in merged(bodies, pes) or ["pass"])]


def by_pe(values: Mapping[int, str], pes: int, me: str = "me") -> str:
    """Return one expression that has the given value on each PE."""
    if len(set(values.values())) == 1:
        return next(iter(values.values()))
    for shift in range(pes):
        if all(value == str((pe + shift) % pes) for pe, value in values.items()):
            return f"(({me} + {shift}) % {pes})" if shift else me
    if list(values) == list(range(pes)):
        return f"[{', '.join(values.values())}][{me}]"
    return f"{{{', '.join(f'{pe}: {value}' for pe, value in values.items())}}}[{me}]"
