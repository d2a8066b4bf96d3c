"""Prints a plan as a Python script: the backend's methods, the data, the steps, and the checks."""

import re
import textwrap
from collections.abc import Iterable, Sequence

from shmemtest.backends.python.backend import PythonBackend
from shmemtest.backends.recipe import PythonSyntax
from shmemtest.plan.data import PlanData, Predicate
from shmemtest.plan.dtypes import Array, DType
from shmemtest.plan.judges import Among, Each
from shmemtest.plan.memory import GUARD, Buffer, Initial, View
from shmemtest.plan.patterns import Noise, Operands
from shmemtest.plan.values import COMBINE, Fold, Values
from shmemtest.repro.focus import Focus
from shmemtest.repro.merge import INDENT, Node, hole
from shmemtest.repro.plain_data import Pattern, sources_of
from shmemtest.repro.program import paragraphs
from shmemtest.repro.python_statements import Names, Statements, by_pe, literal, merged, type_text
from shmemtest.repro.script import UNJUDGED_STATUS
from shmemtest.repro.statements import OPERATORS
from shmemtest.repro.text import TEMPLATES, WIDTH
from shmemtest.repro.usage import Unprintable
from shmemtest.templates import render
from shmemtest.text import printable

_MAX_STEPS, _FEW, _MOST_LISTED, _MOST_BYTES = 20_000, 2, 64, 1 << 18


def python_comment(texts: Iterable[str]) -> list[str]:
    wrap = textwrap.TextWrapper(WIDTH - 2, break_long_words=False, break_on_hyphens=False).wrap
    return [f"# {line}" for text in texts for line in wrap(printable(text))]


class PythonProgram:
    """A script for a `PythonBackend`. Its buffers lie in one block, where the plan has them."""

    def __init__(self, plan: PlanData, syntax: PythonSyntax, focus: Focus) -> None:
        if sum(1 for _ in plan.steps()) > _MAX_STEPS:
            raise Unprintable(f"it has more than {_MAX_STEPS:,} steps")
        self._plan, self._syntax, self._focus = plan, syntax, focus
        self._backend: PythonBackend = syntax.backend
        self._names = Names(plan)
        unjudged = (each for each in focus.predicates if not _can_judge(each))
        self.unjudged = list(dict.fromkeys(predicate.rule for predicate in unjudged))
        """Rules for which the script only prints what it saw."""

    def text(self) -> str:
        plan, focus = self._plan, self._focus
        wait = ["wait()"] if "stream" in self._backend.levels else []
        phases = []
        for phase in plan.phases:
            if phase.groups > 1:
                raise Unprintable("a script has one thread and one stream")
            on_stream = phase.kind == "stream"
            lanes = {
                pe: Statements(self._backend, self._names, pe, on_stream=on_stream).lane(
                    phase.lanes.get((pe, 0), [])
                )
                for pe in plan.world
            }
            phases.append(merged(lanes, plan.pes) + wait * on_stream)
        checks, barrier = self._checks(), ["lib.barrier_all()", *wait]
        variables, fills = self._variables()
        body = paragraphs(fills + barrier, *phases, barrier + checks)
        if focus.rounds > 1:
            loop = (
                f"for attempt in range({focus.rounds}):  # it depends on timing, so try many times"
            )
            body = [loop, *(line and INDENT + line for line in body)]
        status = f"1 if wrong else {UNJUDGED_STATUS}" if self.unjudged else "bool(wrong)"
        ending = ["lib.stop()", 'print("FINISHED: one PE", file=sys.stderr)', f"sys.exit({status})"]
        own = "\n".join(paragraphs(variables, body, ending))
        own = re.sub(r"(?<=, |\w\()\((\(\w+ \+ \d+\) % \d+)\)(?=[,)])", r"\1", own)
        helpers = render(TEMPLATES / "helpers.py.j2", used=set(re.findall(r"\b(\w+)\(", own)))
        code = f"me, wrong = lib.pe, []\n{helpers}\n\n{own}\n"
        needs = "ml_dtypes" if '"bfloat16"' in code else ""
        return "\n".join([*self._syntax.opening(f"{code} {needs}"), code])

    # Variables and their first data

    def _variables(self) -> tuple[list[str], list[str]]:
        """Return the lines that make the variables, and those that give them their first data."""
        sizes, names = self._plan.sizes, self._names
        lines, fills = [f"heap = lib.allocate({sizes['heap'] or GUARD})"], []
        if sizes["private"]:
            lines.append(f"private = lib.allocate_local({sizes['private']})")
        for buffer in self._plan.buffers:
            is_reached = buffer.space != "cells" and buffer in names.touched  # perhaps by its block
            if not is_reached and buffer not in names.used:
                continue
            name, dtype = names[buffer], type_text(buffer.dtype.name)
            if self._has_data(buffer):
                lines.append(f"{name}_of = lambda pe: {self._first_data(buffer)}")
            if buffer.space != "cells":
                lines.append(
                    f"{name} = view({buffer.space}, {buffer.offset}, {dtype}, [{buffer.count}])"
                )
                fills += [f"fill({name}, {name}_of(me))"] if self._has_data(buffer) else []
            elif buffer in names.objects:
                fills.append(f"{name} = {'None' if names.is_scalar(buffer) else '{}'}")
            elif buffer in names.counters:
                continue
            elif names.is_scalar(buffer):
                fills.append(f"{name} = {f'{name}_of(me).item()' if buffer.fill else 0}")
            else:
                zeros = f"np.zeros({buffer.count}, {dtype})"
                fills.append(f"{name} = {f'{name}_of(me)' if buffer.fill else zeros}")
        fills += [f'fill({guard}, np.full({GUARD}, 0x5A, "uint8"))' for guard in self._guards()]
        return lines, fills

    def _has_data(self, buffer: Buffer) -> bool:
        idle = isinstance(buffer.fill, Pattern) and not buffer.fill.needed
        return buffer.fill is not None and not idle and buffer not in self._names.objects

    def _first_data(self, buffer: Buffer) -> str:
        fill, count, dtype = buffer.fill, buffer.count, type_text(buffer.dtype.name)
        if isinstance(fill, Pattern):
            return f"pattern({fill.number}, pe, {dtype}, {count})"
        if isinstance(fill, Noise | Operands) and count > _FEW and self._any_data_will_do():
            limit = 4 if isinstance(fill, Operands) else 128  # so that no sum or product rounds
            return f"noise({buffer.offset}, pe, {dtype}, {count}, {limit})"
        values = {pe: _data(buffer.initial(pe, 0, count), buffer.dtype) for pe in self._plan.world}
        return by_pe(values, self._plan.pes, "pe")

    def _any_data_will_do(self) -> bool:
        """Whether all that is expected follows from the first data, whatever that is."""
        stated = (e.values(pe) for e in self._focus.expectations for pe in e.pes if e.values)
        computed = (values for values in stated if None in sources_of(values))
        tables = (each for each in computed if len(set(each.chunk(0, 2).tolist())) > 1)
        return not self._focus.predicates and not any(tables)

    def _guards(self) -> list[str]:
        starts = [
            (b.space, at)
            for b in self._focus.guarded
            for at in (b.offset - GUARD, b.offset + b.nbytes)
        ]
        return [f'view({space}, {start}, "uint8", [{GUARD}])' for space, start in starts]

    # Checks

    def _checks(self) -> list[str]:
        plan, focus, names = self._plan, self._focus, self._names
        lanes: dict[int, list[Node]] = {pe: [] for pe in plan.world}
        for view, pes, values, rule in focus.expectations:
            if rule == "API-1" or not values:  # a call that fails raises an exception
                continue
            for pe in pes:
                wanted = self._values(values(pe), view)
                lanes[pe].append(
                    Node(f'expect("{names[view.buffer]}", {self._seen(view)}, {wanted})')
                )
        for predicate in focus.predicates:
            for pe in predicate.pes:
                lanes[pe] += self._judged(predicate)
        for buffer in filter(self._has_data, focus.unchanged):
            whole, name = View(buffer, 0, (buffer.count,), (1,)), names[buffer]
            for pe in plan.world:
                named = (
                    e.view for e in plan.expectations if e.view.buffer is buffer and pe in e.pes
                )
                places = hole(f"[{', '.join(map(_places, named))}]")
                lanes[pe].append(
                    Node(f'unchanged("{name}", {self._seen(whole)}, {name}_of(me), {places})')
                )
        guards = [f'expect("a guard", read({guard}), 0x5A)' for guard in self._guards()]
        return merged(lanes, plan.pes) + guards

    def _seen(self, view: View) -> str:
        buffer, name = view.buffer, self._names[view.buffer]
        if buffer in self._names.objects:
            raise Unprintable("it checks an address or a handle, which Python does not show")
        if self._names.is_scalar(buffer):
            return f"np.array([{name}], {type_text(buffer.dtype.name)})"
        if buffer.space != "cells":
            name = f"read({name}).view({type_text(buffer.dtype.name)})"
        return name + _part(view)

    def _values(self, values: Values, view: View) -> str:
        if isinstance(values, Initial):
            return f"{self._names[values.view.buffer]}_of({hole(values.pe)}){_part(values.view)}"
        if isinstance(values, Fold):
            parts = ", ".join(self._values(part, view) for part in values.parts)
            dtype = type_text(view.dtype.name)
            return f"np.{COMBINE[values.op].__name__}.reduce([{parts}], dtype={dtype})"
        return hole(_data(values.chunk(0, view.size), view.dtype))

    def _judged(self, predicate: Predicate) -> list[Node]:
        judge, views = predicate.judge, predicate.views
        if isinstance(judge, Each | Among) and _can_judge(predicate):
            seen = self._seen(views[0])
            right = (
                f"np.isin({seen}, {list(judge.values)})"
                if isinstance(judge, Among)
                else f"{seen} {OPERATORS[judge.cmp]} {judge.value}"
            )
            return [Node(f"expect({f'whether {judge.what} is {judge.wanted}'!r}, {right}, True)")]
        shown = (view for view in views if view.buffer not in self._names.objects)
        return [Node(f'print("PE", me, "{self._names[v.buffer]}", {self._seen(v)})') for v in shown]


def _can_judge(predicate: Predicate) -> bool:
    judge = predicate.judge
    return isinstance(judge, Each) or (isinstance(judge, Among) and not judge.all_occur)


def _part(view: View) -> str:
    """Return the subscript that picks a view's elements from its buffer's."""
    if not view.contiguous:
        return f"[{hole(_places(view))}]"
    span = f"[{hole(view.offset)}:{hole(view.offset + view.size)}]"
    return "" if view.size == view.buffer.count else span


def _places(view: View) -> str:
    shape: Sequence[int] = view.shape or (1,)
    return f"at({view.offset}, {list(shape)}, {list(view.strides or (1,))})"


def _data(values: Array, dtype: DType) -> str:
    """Return an expression that makes this array."""
    name = type_text(dtype.name)
    if len(values) > 1 and values.tobytes() == values[:1].tobytes() * len(values):
        return f"np.full({len(values)}, {literal(values[0])}, {name})"
    if len(values) <= _MOST_LISTED:
        return f"np.array([{', '.join(map(literal, values))}], {name})"
    if values.nbytes > _MOST_BYTES:
        raise Unprintable(f"it needs a table of {values.nbytes:,} bytes")
    return f'np.frombuffer(bytearray.fromhex("{values.tobytes().hex()}"), {name})'
