"""Finds the call in which a case failed, by reading its plan.

After a crash or a hang, that is a call in progress. After wrong data, it is the call that wrote the
first wrong element, or should have. Where the evidence fits several calls, all are given.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from math import ceil, inf
from typing import NamedTuple, TypeVar

from shmemtest.backends import wire
from shmemtest.execute.execution import Execution
from shmemtest.plan.contract import Contract
from shmemtest.plan.data import PlanData
from shmemtest.plan.facts import CallReader, Facts, Site, routine_facts
from shmemtest.plan.memory import Buffer, View
from shmemtest.plan.routines import Routine
from shmemtest.plan.steps import Call, Capture, Copy, Replay, Require, accesses
from shmemtest.results.records import FAILURES

T = TypeVar("T")

_MOST_CALLS = 32  # of one case, with different facts
_MOST_PES = 16  # whose memory is traced to its writers, since each costs a pass over all steps


class FailingCalls(NamedTuple):
    """The facts of the calls that a failure implicates, and of those that it clears."""

    suspects: tuple[Facts, ...]  # the likeliest first
    earlier: tuple[Facts, ...] = ()  # calls of the same families that came before, and went well


class _Memory(NamedTuple):
    """Some elements of a buffer on one PE. Without `elements`, it is the whole buffer."""

    buffer: Buffer
    pe: int
    elements: range | None = None
    read_in_epoch: float = inf  # a write in a later epoch was not meant to be there yet


def with_failing_calls(execution: Execution, contract: Contract) -> tuple[Execution, FailingCalls]:
    """Completes the record of a case that has failed, or that the library has refused."""
    result, failure = execution.result, execution.result.failure
    failed_in_case = failure and failure.during == "case" and result.status in FAILURES
    is_refused = result.status == "unsupported" and execution.evidence.positions
    if not (execution.outline and (failed_in_case or is_refused)):
        return execution, FailingCalls(())
    calls = _failing_calls(execution, execution.case.plan(contract, execution.seed))
    if not failure:
        routine = calls.suspects[0]["routine"] if calls.suspects else ""
        return execution._replace(refused=routine), calls
    result = replace(
        result, failure=replace(failure, calls=calls.suspects), good_calls=calls.earlier
    )
    return execution._replace(result=result), calls


def _failing_calls(execution: Execution, plan: PlanData) -> FailingCalls:
    failure = execution.result.failure
    if plan.snippet:
        return FailingCalls(snippet_facts(plan, execution.case.values.get("dtype", "")))
    if failure and failure.kind == "unbuilt":
        names = plan.contract.names
        routines = {call.routine for call in plan.calls() if names[call.routine] == failure.routine}
        return FailingCalls(tuple(routine_facts(each, names[each]) for each in sorted(routines)))
    search = _Search(execution, plan)
    if not failure:
        sites = search.refused()
    elif failure.kind in ("crash", "timeout"):
        sites = search.in_progress(is_hang=failure.kind == "timeout")
    else:
        sites = search.behind_wrong_data()
    sites = sites or search.under_test
    reader = search.reader
    return FailingCalls(
        sample(reader.distinct(sites)), sample(reader.distinct(search.before(sites)))
    )


def snippet_facts(plan: PlanData, dtype: str) -> tuple[Facts, ...]:
    """For a case that only compiles: the facts of each name that it uses."""
    assert plan.snippet
    routine = Routine(plan.snippet.family, dtype, spelling=plan.spelling)
    return tuple(routine_facts(routine, name) for name in plan.snippet.names)


def sample(calls: list[Facts]) -> tuple[Facts, ...]:
    """A sweep makes hundreds of calls, which are too many for a record."""
    return tuple(_evenly(calls, _MOST_CALLS))


def _evenly(items: list[T], most: int) -> list[T]:
    """The first item and others at even distances, `most` in all or fewer."""
    return items[:: max(1, ceil(len(items) / most))]


def _routine(site: Site) -> Routine:
    assert isinstance(site.step, Call)
    return site.step.routine


class _Search:
    def __init__(self, execution: Execution, plan: PlanData) -> None:
        assert execution.outline
        self._execution, self._plan, self._subjects = execution, plan, execution.outline.subjects
        self.reader = CallReader(plan)
        self._calls = [site for site, _ in self.reader.calls]
        self.under_test = [site for site in self._calls if _routine(site) in self._subjects]

    def _stopped_at(self) -> list[Site]:
        by_step = {(site.pe, id(site.step)): site for site in self.reader.sites}
        found = []
        for pe, position in self._execution.evidence.positions:
            lane = self._plan.phases[position.phase].lanes.get((pe, position.group), [])
            found.append(by_step.get((pe, id(wire.step_at(lane, position.step)))))
        return [site for site in found if site]

    def refused(self) -> list[Site]:
        """The call whose result a `require` did not accept."""
        requirements = (each for each in self._stopped_at() if isinstance(each.step, Require))
        asked = [_of(view, site.pe) for site in requirements for view in accesses(site.step)[0]]
        return [site for site in self._writers(asked) if isinstance(site.step, Call)]

    def in_progress(self, *, is_hang: bool) -> list[Site]:
        stopped = self._stopped_at()
        sites = [site for site in stopped if isinstance(site.step, Call)]
        for graph in (site for site in stopped if isinstance(site.step, Capture | Replay)):
            sites += [s for s in self._captured(graph) if not is_hang or _routine(s).traits.waits]
        sites.sort(key=lambda site: _routine(site) not in self._subjects)
        if is_hang:
            # PEs wait for one that is stuck, most of all in barriers. They are not to blame.
            never_wait = [each for each in sites if not _may_wait_for_others(_routine(each))]
            no_barrier = [each for each in sites if _routine(each).traits.kind != "sync"]
            sites = never_wait or no_barrier or sites
            awaited = [_of(view, site.pe) for site in sites for view in _awaited(site)]
            sites += [site for site in self._writers(awaited) if isinstance(site.step, Call)]
        if any(site.phase.kind == "stream" for site in sites):  # an earlier call may be running
            sites += self.under_test
        return sites

    def _captured(self, graph: Site) -> Iterator[Site]:
        """The calls that a PE's graphs hold. A runner cannot tell which of them a replay is in."""
        for site in self._calls:
            if site.pe == graph.pe and any(isinstance(each, Capture) for each in site.loops):
                yield site

    def behind_wrong_data(self) -> list[Site]:
        failure, evidence = self._execution.result.failure, self._execution.evidence
        assert failure
        wrong = self._wrong_memory()
        steps = self._writers(wrong)
        sites = [site for site in steps if isinstance(site.step, Call)]
        if not sites and failure.symptom == "stray":  # a call has written what it should only read
            sites = [site for site in self._calls if _reads(site, wrong[0].buffer)]
        sites.sort(key=lambda site: _routine(site) not in self._subjects)
        if sites and evidence.not_just_late:
            return sites
        # Data that is right in the end was looked at too early, so a sync may be at fault.
        if failure.symptom in ("stale", "unwritten") and not evidence.writers:
            sites += [each for site in steps for each in self._vouching_for(site)]
        if not any(_routine(site) in self._subjects for site in sites):
            sites = self.under_test + sites  # such as the locks around a counter that is wrong
        return sites

    def _wrong_memory(self) -> list[_Memory]:
        failure, plan = self._execution.result.failure, self._plan
        if not failure or failure.check is None:
            return []
        if failure.kind == "judged":
            predicate = plan.predicates[failure.check]
            return [_of(view, pe) for view in predicate.views for pe in predicate.pes]
        assert failure.pe is not None
        if failure.kind != "wrong" or failure.element is None:
            return [_Memory(plan.buffers[failure.check], failure.pe)]
        buffer = plan.expectations[failure.check].view.buffer
        return [_Memory(buffer, failure.pe, range(failure.element, failure.element + 1))]

    def _writers(self, memories: list[_Memory]) -> list[Site]:
        """The steps that write this memory. Behind a copy or a calculation, it looks further."""
        found: dict[int, Site] = {}
        left, seen = deque(_of_some_pes(memories)), set(memories)
        by_buffer: dict[object, list[tuple[Site, View]]] = {}
        for site in self.reader.sites:
            for view in _written(site):
                by_buffer.setdefault(_owner(view.buffer), []).append((site, view))
        while left:
            memory = left.popleft()
            of_buffer = [
                (site, view)
                for site, view in by_buffer.get(_owner(memory.buffer), [])
                if self._epochs[id(site)] <= memory.read_in_epoch
            ]
            there = [(site, view) for site, view in of_buffer if _lands_on(site, view, memory.pe)]
            exact = [(site, view) for site, view in there if _overlaps(view, memory.elements)]
            further: list[_Memory] = []
            for site, view in exact or there or of_buffer:
                found[id(site)] = site
                if not isinstance(site.step, Call):
                    epoch = self._epoch_of_read(site)
                    read = _sources(site, view, memory)
                    further += (each._replace(read_in_epoch=epoch) for each in read)
            if pointer := memory.buffer.pointer:  # its allocation may have spoilt a block
                further.append(_of(pointer, memory.pe))
            left += [each for each in dict.fromkeys(further) if each not in seen]
            seen.update(further)
        return list(found.values())

    @cached_property
    def _epochs(self) -> dict[int, int]:
        """For each step, how often its PE has called `barrier_all` before it, outside any loop."""
        epochs, barriers = {}, Counter[int]()
        for site in self.reader.sites:
            epochs[id(site)] = barriers[site.pe]
            is_barrier = isinstance(site.step, Call) and _routine(site).family == "barrier_all"
            if is_barrier and site.phase.groups == 1 and not site.loops:
                barriers[site.pe] += 1
        return epochs

    def _epoch_of_read(self, site: Site) -> float:
        """Data that never came is no fault of a later write. Other wrong data may be that write's,
        if it came too early."""
        failure = self._execution.result.failure
        if failure and failure.symptom == "unwritten":
            return self._epochs[id(site)]
        return inf

    @cached_property
    def _sites_by_lane(self) -> dict[tuple[int, int], list[Site]]:
        lanes = defaultdict(list)
        for site in self.reader.sites:
            lanes[site.pe, site.group].append(site)
        return lanes

    def _vouching_for(self, site: Site) -> Iterator[Site]:
        """The call that should have completed a write, or the last wait or poll before a look."""
        own = self._sites_by_lane[site.pe, site.group]
        place = next(number for number, each in enumerate(own) if each is site)
        is_look = not isinstance(site.step, Call)
        for each in reversed(own[:place]) if is_look else own[place + 1 :]:
            if isinstance(each.step, Call):
                family = each.step.routine.traits
                is_poll = is_look and each.is_polling
                if is_poll or family.waits or family.kind in ("ordering", "wait", "lock"):
                    yield each
                    return

    def before(self, suspects: list[Site]) -> list[Site]:
        """Calls of their families that their PEs had already made."""
        families, pes = {_routine(each).family for each in suspects}, {each.pe for each in suspects}
        blamed, earlier = set(map(id, suspects)), []
        for site in self._calls:
            if id(site) in blamed:
                pes.discard(site.pe)
            elif site.pe in pes and _routine(site).family in families and not site.loops:
                earlier.append(site)
        return earlier


def _of_some_pes(memories: list[_Memory]) -> list[_Memory]:
    """If they are of many PEs, those of the first and of others at even distances."""
    pes = list(dict.fromkeys(memory.pe for memory in memories))
    some = set(_evenly(pes, _MOST_PES))
    return [memory for memory in memories if memory.pe in some]


def _may_wait_for_others(routine: Routine) -> bool:
    return routine.traits.waits or routine.traits.kind == "ordering"


def _awaited(site: Site) -> list[View]:
    assert isinstance(site.step, Call)
    names = ("ivar", "ivars") + (("sig_addr",) if site.step.routine.traits.waits else ())
    return [arg for name, _, arg in site.step.arguments() if name in names and arg is not None]


def _written(site: Site) -> list[View]:
    """A wait takes its variable as if it wrote it, but writes only its result."""
    written = accesses(site.step)[1]
    if isinstance(site.step, Call):
        return [view for view in written if not any(view is each for each in _awaited(site))]
    return written


def _reads(site: Site, buffer: Buffer) -> bool:
    return any(view.buffer is buffer for view in accesses(site.step)[0])


def _owner(buffer: Buffer) -> object:
    """Each view of a block from malloc has a buffer of its own, but they share their pointer."""
    return (buffer.pointer.buffer, buffer.pointer.offset) if buffer.pointer else buffer


def _of(view: View, pe: int) -> _Memory:
    elements = None if view.index else range(view.offset, view.offset + view.span)
    return _Memory(view.buffer, pe, elements)


def _overlaps(view: View, elements: range | None) -> bool:
    if elements is None or view.index:
        return True
    return view.offset < elements.stop and elements.start < view.offset + view.span


def _lands_on(site: Site, view: View, pe: int) -> bool:
    """Whether the step may write this view on that PE."""
    call = site.step
    if not isinstance(call, Call) or view.buffer.space in ("cells", "private"):
        return site.pe == pe
    target = next((arg for name, _, arg in call.arguments() if name == "pe"), None)
    if target is None or "get" in call.routine.family:
        return site.pe == pe
    return target == pe or not isinstance(target, int)


def _sources(site: Site, written: View, memory: _Memory) -> list[_Memory]:
    """What a step that is no call has read, to write this memory."""
    step = site.step
    if isinstance(step, Copy) and memory.elements and not (written.index or step.source.index):
        shift = step.source.offset - written.offset
        elements = range(memory.elements.start + shift, memory.elements.stop + shift)
        return [_Memory(step.source.buffer, site.pe, elements)]
    return [_of(view, site.pe) for view in accesses(step)[0]]
