"""Runs launches side by side, each under a child process of the supervisor.

A child only drives launches. It sends each execution to its parent, and asks the parent's advisor,
so that all judging stays in one process.

Launches that share an MPS daemon fail together: after a crash in one, nothing that the others find
can be trusted. So there a launch's results count only once it has ended well. If one does not, all
that were running are ended, and are run again in turn. Cases that are expected to crash are kept
out of that: their launches are isolated, each under a daemon of its own.
"""

import os
import shutil
import signal
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from itertools import islice
from multiprocessing import get_context
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NamedTuple

from shmemtest.backends.launch_failure import LaunchFailure
from shmemtest.execute.driver import Driver
from shmemtest.execute.execution import Advisor, Execution, Setup, Skip, Totals
from shmemtest.execute.interrupts import catch_interrupts, uninterrupted
from shmemtest.execute.launch import Launch
from shmemtest.execute.outline import Outline
from shmemtest.execute.room import Room, needs_isolation
from shmemtest.execute.verification import Verifier
from shmemtest.execute.worker import BEAT_SECONDS, die_with_parent
from shmemtest.results.records import Failure

_ADVICE_AT_ONCE = 256  # cases about which a child asks in one message
_MOST_RETURNED = 3  # once so many cases of a launch must run alone, so must the rest
_MOST_BREAKDOWNS = 3  # once launches have failed together so often, the rest run in turn
_ENDING_SECONDS = 6


@dataclass(eq=False)
class _Child:
    """A child process, and the launch that it is driving."""

    process: Any
    connection: Connection
    launch: Sequence[Outline] = ()
    left: set[int] = field(default_factory=set)  # the cases that it has not yet sent
    scratch: Path | None = None  # its latest launch's folder, which it leaves if it is killed


class Breakdown(NamedTuple):
    """A crash that ended all the launches that were running."""

    outline: Outline  # a case of the launch that reported it
    ending: LaunchFailure
    suspects: frozenset[str]  # the cases of all those launches that were not isolated


class SideBySide:
    """A few child processes that drive launches. Closing it ends them, and all their PEs."""

    def __init__(
        self,
        setup: Setup,
        outlines: Sequence[Outline],
        room: Room,
        advisor: Advisor,
        totals: Totals,
    ) -> None:
        self._setup, self._room, self._advisor, self._totals = setup, room, advisor, totals
        self._cases = _Cases(outlines)
        self._children: list[_Child] = []
        self.returned: list[Outline] = []
        """Cases that hung or met a limit of the machine, perhaps for the load of other launches.
        They have no result yet, and must run again alone."""
        self.crashes: list[Breakdown] = []
        self._breakdowns = 0

    @property
    def has_given_up(self) -> bool:
        return self._breakdowns >= _MOST_BREAKDOWNS

    def run(
        self, launches: Iterator[list[Outline]], tick: Callable[[], None]
    ) -> Iterator[Execution]:
        """Starts the launches in their order, each as soon as there is room for it."""
        waiting = deque(islice(launches, 1))
        while waiting or self._busy():
            while waiting and self._room.has_place(waiting[0], [c.launch for c in self._busy()]):
                self._start(waiting.popleft())
                waiting += islice(launches, 1)
            by_connection = {child.connection: child for child in self._busy()}
            for connection in wait(list(by_connection), BEAT_SECONDS):
                assert isinstance(connection, Connection)
                if not connection.closed:
                    yield from self._hear(by_connection[connection])
            tick()

    def _busy(self) -> list[_Child]:
        return [child for child in self._children if child.launch]

    def _start(self, launch: list[Outline]) -> None:
        child = next((each for each in self._children if not each.launch), None) or self._fork()
        child.launch, child.left = launch, set(map(self._cases.number, launch))
        child.connection.send(list(map(self._cases.number, launch)))

    def _fork(self) -> _Child:
        if not self._children:
            self._setup.backend.before_side_by_side()
        ours, theirs = get_context("fork").Pipe()
        others = [ours, *(child.connection for child in self._children)]
        driver = _ChildDriver(self._setup, self._cases, theirs, self._totals, self._room.is_crowded)
        process = get_context("fork").Process(target=driver.serve, args=(others,))
        with uninterrupted(), theirs:
            process.start()
            self._children.append(_Child(process, ours))
        return self._children[-1]

    def _hear(self, child: _Child) -> Iterator[Execution]:
        try:
            kind, content = child.connection.recv()
        except (EOFError, OSError):
            yield from self._lost(child)
            return
        if kind == "executions":
            for execution in map(self._cases.restored, content):
                if not execution.result.of_launch and execution.outline:
                    child.left.discard(self._cases.number(execution.outline))
                self._totals.has_started |= execution.ran
                yield execution
        elif kind == "skips":
            outlines = (self._cases.outlines[number] for number in content)
            child.connection.send(list(map(self._advisor.reason_to_skip, outlines)))
        elif kind == "ask":
            question, execution = content
            child.connection.send(getattr(self._advisor, question)(self._cases.restored(execution)))
        elif kind == "slow start":
            self._advisor.note_slow_start(self._cases.outlines[content])
        elif kind == "scratch":
            child.scratch = content
        elif kind == "broke down":
            self._breakdowns += 1
            left = [self._cases.outlines[n] for each in self._busy() for n in sorted(each.left)]
            self.returned += left
            if (ending := LaunchFailure(**content)).kind == "crash" and ending.during != "start":
                backend = self._setup.backend
                suspects = frozenset(o.case.id for o in left if not needs_isolation(o, backend))
                self.crashes.append(Breakdown(child.launch[0], ending, suspects))
            self.close()
        elif kind == "raised":
            raise content
        else:
            returned, totals = content
            self.returned += (self._cases.outlines[number] for number in returned)
            self._totals.hosts = max(self._totals.hosts, totals.hosts)
            self._totals.hangs += totals.hangs
            child.launch = ()

    def _lost(self, child: _Child) -> Iterator[Execution]:
        """Something has killed a child, and with it its PEs."""
        self._children.remove(child)
        _end(child)
        verifier, told = Verifier(self._setup), "the process that drove its launch was killed"
        for number in sorted(child.left):
            yield verifier.failed(self._cases.outlines[number], Failure("error"), told)

    def close(self) -> None:
        if self._children and not self._busy():
            self._setup.backend.ended_well()
        with uninterrupted():
            for child in self._children:
                if child.launch:
                    child.process.terminate()
                child.connection.close()
            while self._children:
                _end(self._children.pop())


def _end(child: _Child) -> None:
    child.connection.close()
    child.process.join(_ENDING_SECONDS)
    child.process.kill()
    child.process.join()
    if child.scratch:
        shutil.rmtree(child.scratch, ignore_errors=True)


class _Cases:
    """Parent and children have the same outlines, which cannot be pickled. They send numbers."""

    def __init__(self, outlines: Sequence[Outline]) -> None:
        self.outlines = outlines
        self._numbers = {id(outline): number for number, outline in enumerate(outlines)}

    def number(self, outline: Outline) -> int:
        return self._numbers[id(outline)]

    def portable(self, execution: Execution) -> tuple[Any, ...]:
        assert execution.outline
        return execution._replace(case=None, outline=self.number(execution.outline))  # type: ignore[arg-type]

    def restored(self, execution: Any) -> Execution:
        outline = self.outlines[execution.outline]
        restored: Execution = execution._replace(case=outline.case, outline=outline)
        return restored


class _BrokeDown(Exception):
    """A launch has failed, and may have broken those beside it. It carries the `LaunchFailure`."""


class _FragileLaunch(Launch):
    """A launch whose failure is not looked into here, since it may be another launch's."""

    def start(self, on_slow_start: Callable[[], None]) -> None:
        """Under one MPS daemon, a start now and then fails while another launch starts or ends."""
        try:
            self.workers(on_slow_start)
        except LaunchFailure as ending:
            if ending.waited:
                raise _BrokeDown(ending) from None

    def close(self, ending: LaunchFailure | None = None) -> None:
        if ending:
            raise _BrokeDown(ending)
        super().close()


class _ChildDriver(Advisor):
    """Drives launches in a child process. As an advisor, it passes each question to the parent."""

    def __init__(
        self, setup: Setup, cases: _Cases, parent: Connection, totals: Totals, is_crowded: bool
    ) -> None:
        self._totals = totals  # this process's own copy
        self._setup, self._cases, self._parent, self._is_crowded = setup, cases, parent, is_crowded
        self._is_fragile = False  # whether a crash elsewhere may spoil the present launch
        self._unsent: list[tuple[Any, ...]] = []
        self._left: dict[int, None] = {}  # the launch's cases that have no result yet, in order
        self._skips: dict[int, Skip | None] = {}

    def serve(self, inherited: Sequence[Connection]) -> None:
        die_with_parent()
        os.setpgid(0, 0)  # Ctrl-C reaches the parent alone, which then ends us
        for connection in inherited:
            connection.close()
        with suppress(KeyboardInterrupt, EOFError, ConnectionError):
            catch_interrupts()
            try:
                while True:
                    self._drive(self._parent.recv())
            except _BrokeDown as broke_down:
                self._parent.send(("broke down", vars(broke_down.args[0])))
            except (EOFError, ConnectionError):
                raise
            except Exception as error:
                self._parent.send(("raised", error))
        signal.signal(signal.SIGTERM, signal.SIG_IGN)

    def _drive(self, numbers: list[int]) -> None:
        self._left, self._skips, totals = dict.fromkeys(numbers), {}, self._totals
        totals.hangs, returned = [], list[int]()
        outlines = [self._cases.outlines[number] for number in numbers]
        backend = self._setup.backend
        is_isolated = needs_isolation(outlines[0], backend)
        self._is_fragile = backend.launches_fail_together and not is_isolated
        kind = _FragileLaunch if self._is_fragile else Launch
        with (
            backend.isolated() if is_isolated else nullcontext(),
            closing(kind(self._setup, outlines, lambda _: self._flush(), totals)) as launch,
        ):
            launch.on_new_scratch = lambda folder: self._parent.send(("scratch", folder))
            if isinstance(launch, _FragileLaunch):
                # If this fails, the driver makes a second try.
                launch.start(lambda: self.note_slow_start(outlines[0]))
            for execution in Driver(launch, self).run():
                assert execution.outline
                number = self._cases.number(execution.outline)
                if self._left and self._may_be_our_load(execution):
                    if execution.result.of_launch or len(returned) >= _MOST_RETURNED:
                        returned += self._left
                        break
                    returned.append(number)
                else:
                    self._unsent.append(self._cases.portable(execution))
                    if execution.result.status not in ("pass", "not_run"):
                        self._skips.clear()  # the advisor may now think otherwise
                if not execution.result.of_launch:
                    del self._left[number]
        self._flush(has_ended=True)
        self._parent.send(("done", (returned, totals)))

    def _may_be_our_load(self, execution: Execution) -> bool:
        result = execution.result
        if result.failure and result.failure.machine_limit:
            return True
        hung = result.status == "timeout" and not execution.evidence.deadline_shortened
        return hung and self._is_crowded and not self.is_listed(execution)

    def _flush(self, *, has_ended: bool = False) -> None:
        if self._unsent and (has_ended or not self._is_fragile):
            self._parent.send(("executions", self._unsent))
            self._unsent = []

    def _asked(self, kind: str, content: object) -> Any:
        self._flush()
        self._parent.send((kind, content))
        return self._parent.recv()

    def reason_to_skip(self, outline: Outline) -> Skip | None:
        if (number := self._cases.number(outline)) not in self._skips:
            coming = (each for each in self._left if each not in self._skips and each != number)
            numbers = [number, *islice(coming, _ADVICE_AT_ONCE)]
            self._skips |= zip(numbers, self._asked("skips", numbers), strict=True)
        return self._skips[number]

    def is_known_hang(self, stalled: Execution) -> bool:
        return bool(self._asked("ask", ("is_known_hang", self._cases.portable(stalled))))

    def note_slow_start(self, outline: Outline) -> None:
        self._parent.send(("slow start", self._cases.number(outline)))

    def is_listed(self, failed: Execution) -> bool:
        return bool(self._asked("ask", ("is_listed", self._cases.portable(failed))))

    def is_known_to_come_late(self, failed: Execution) -> bool:
        return bool(self._asked("ask", ("is_known_to_come_late", self._cases.portable(failed))))
