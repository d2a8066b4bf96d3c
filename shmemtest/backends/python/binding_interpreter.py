"""Takes a program's steps on a `PythonBackend`, whose methods work on the library's own arrays."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from shmemtest.backends import wire
from shmemtest.backends.mailbox import FINISHED, Mailbox
from shmemtest.backends.python.backend import PythonBackend
from shmemtest.backends.python.blocks import BYTE, Blocks
from shmemtest.backends.python.calls import Call, Calls
from shmemtest.backends.python.interpreter import Bound, Interpreter, Lane, Prepared
from shmemtest.plan.dtypes import DTYPES, DType
from shmemtest.plan.routines import Routine
from shmemtest.plan.values import COMBINE

_STREAM = wire.PHASE_KINDS.index("stream")
_READ_AT_THE_CALL = ("value", "team", "ctx", "pointer", "tile")  # these operands may change
_MOST_KEPT = 256


class BindingInterpreter(Interpreter):
    """Runs one lane at a time, and lets each call block it."""

    def __init__(self, backend: PythonBackend, mailbox: Mailbox) -> None:
        self._backend, self.blocks = backend, Blocks(backend, mailbox)
        self._calls = Calls(backend, self.blocks)
        self.words = memoryview(mailbox.memory).cast("q")
        self.load = self.load_for_branch = self.blocks.load
        self.store = self.blocks.store
        self._has_stream, self._on_stream = "stream" in backend.levels, False
        self._marks: list[tuple[int, Callable[[], object]]] = []  # of queued calls that may wait
        self._kept: dict[tuple[Routine, tuple[int, ...]], Call] = {}  # for a loop's later rounds
        super().__init__(mailbox, self.blocks.bases, always_yield=False)

    def bind(self, routine: Routine) -> Bound:
        is_steady = all(param.kind not in _READ_AT_THE_CALL for param in routine.params)

        def act(*operands: int) -> int:
            if not (call := self._kept.get((routine, operands))):
                call = self._prepared_call(routine, operands)
                if is_steady and len(self._kept) < _MOST_KEPT:
                    self._kept[routine, operands] = call
            result = call()
            if routine.level == "stream" and routine.traits.waits:
                self._marks.append((self.positions[0], self._backend.mark()))
            return result

        size = DTYPES[routine.type].size if routine.result == "value" else 8
        return Bound(act, result_size=size if routine.result else 0)

    def _prepared_call(self, routine: Routine, operands: Any) -> Call:
        if routine.family == "free":
            self._kept.clear()
        call = self._calls.prepare(routine, operands)
        if self._has_stream and routine.level == "host":
            return call._replace(method=partial(self._awaited, call.method))
        return call

    def _awaited(self, method: Callable[..., Any], *arguments: Any) -> Any:
        returned = method(*arguments)
        self._backend.mark()()
        return returned

    def barrier(self) -> Lane:
        self._awaited(self._backend.barrier_all)
        yield None

    def copy(self, dest: int, source: int, size: int) -> None:
        self.blocks.copy(dest, source, size)

    def combine(self, dest: int, source: int, count: int, op: str, dtype: DType) -> None:
        if size := count * dtype.size:
            parts = (self.blocks.read(each, size).view(dtype.numpy) for each in (dest, source))
            self.blocks.write(dest, COMBINE[op](*parts).view(BYTE))

    def delay(self, microseconds: int, busy: int) -> None:
        if busy:
            end = time.perf_counter() + microseconds / 1e6
            while time.perf_counter() < end:
                pass
        elif microseconds > 0 and self._on_stream:
            self._backend.delay(microseconds)
        elif microseconds > 0:
            time.sleep(microseconds / 1e6)

    def _lanes(self, phase: wire.WirePhase, prepared: dict[int, Prepared]) -> dict[int, Lane]:
        self._on_stream = phase.kind == _STREAM
        self._kept.clear()
        lanes = super()._lanes(phase, prepared)
        for lane in self._busy(phase).values() if phase.samples and len(lanes) == 1 else ():
            if loop := self._compiled(lane):
                lanes = {0: loop()}
        return {group: self._to_its_end(lane) for group, lane in lanes.items()}

    def _to_its_end(self, lane: Lane) -> Lane:
        """Run a lane, and then follow the stream, so that a hang there names its call."""
        yield from lane
        for position, wait in self._marks:
            self.positions[0] = position
            wait()
            self.control.progress += 1
        self.positions[0] = FINISHED
        self._marks.clear()
        self._backend.mark()()

    def _compiled(self, lane: wire.WireLane) -> Callable[[], Lane] | None:
        """Return a timed lane as the loop that a user would write, with its arrays made before.

        That is possible if it has only counted loops, delays, and calls with fixed operands.
        """
        steps = self.program.steps[lane.first_step : lane.first_step + lane.steps]
        progress = memoryview(self.control).cast("B").cast("q")  # its first word
        names: dict[str, Any] = {"place": self.positions, "progress": progress}
        lines, depth, pairs = ["def loop():"], 1, [(step, self._prepare(step)) for step in steps]
        changing = {operands[-1] for _, (_, operands, _, size) in pairs if size}
        changing |= {ready[1][0] for step, ready in pairs if step.op == wire.Op.REPEAT}
        for at, (step, (act, operands, varying, result_size)) in enumerate(pairs):
            if varying:
                return None
            indent = " " * depth
            if step.op == wire.Op.REPEAT:
                is_once = operands[1] == 1  # as a window of one call is; its loop would cost 5%
                lines.append(indent + ("if 1:" if is_once else f"for _ in range({operands[1]}):"))
                self.words[operands[0] >> 3], depth = operands[1], depth + 1
            elif step.op == wire.Op.NEXT:
                lines.append(f"{indent}progress[0] += 1" if depth == 2 else f"{indent}pass")
                depth -= 1
            elif step.op == wire.Op.DELAY:
                lines.append(f"{indent}{_call_text(names, Call(act, operands))}")
            elif step.op >= wire.FIRST_ROUTINE:
                routine = wire.routine_with_number(step.op)
                if changing.intersection(given := operands[: len(routine.params)]):
                    return None
                if (call := self._prepared_call(routine, given)).finish:
                    call = Call(self._stored, (call, operands[-1], result_size))
                elif result_size:
                    self.store(operands[-1], result_size, 0)
                lines.append(f"{indent}place[0] = {at}; {_call_text(names, call)}")
            else:
                return None
        exec("\n".join([*lines, " yield"]), names)
        loop: Callable[[], Lane] = names["loop"]
        return loop

    def _stored(self, call: Call, address: int, size: int) -> None:
        self.store(address, size, call())


def _call_text(names: dict[str, Any], call: Call) -> str:
    """Add a call's function and arguments to `names`, and return the text that makes it."""
    texts = []
    for value in (call.method, *call.arguments):
        texts.append(f"v{len(names)}")
        names[texts[-1]] = value
    return f"{texts[0]}({', '.join(texts[1:])})"
