"""Puts a finished case amid what else goes on in an application, as its axis `amid` says.

No surrounding changes what the case's own calls must do, so its expectations stay as they are.
"""

from collections.abc import Callable
from functools import partial

from shmemtest.errors import Unsupported
from shmemtest.plan.memory import View
from shmemtest.plan.plan import Callers, Group, Plan
from shmemtest.plan.steps import Call, Phase

_FAR = 4 << 30  # an offset that fits no 32-bit integer
_ALARM_MICROSECONDS, _LATE_MICROSECONDS = 100, 1000
_BLOCK_SIZES, _BLOCKS_OF_A_SIZE = (1 << 28, 1 << 24, 1 << 20, 1 << 16, 1 << 12), 16
_SIBLING_ROUNDS = 8
_BYTES = 24
_FIRST_MESSAGE = 7001  # unlike a token that a library might send


def surround(plan: Plan, amid: str) -> None:
    """Add the steps and the start-up of one of `SURROUNDINGS` to what a tester has written."""
    data = plan._data
    if data.snippet or data.startup.alone:
        raise Unsupported("a case that only compiles, or has a launch to itself, has no company")
    data.amid = amid
    data.tested = data.tested or {call.routine.family for call in _own_calls(plan)}
    SURROUNDINGS[amid](plan)


def _before_and_after(plan: Plan) -> tuple[Callers, Callers]:
    """Open a host phase before the case's first phase, and one after its last."""
    before, after = plan.host().everyone, plan.host().everyone
    plan._body.insert(0, plan._body.pop(-2))
    return before, after


def _own_calls(plan: Plan) -> list[Call]:
    return [step for phase in plan._body for step in phase.steps() if isinstance(step, Call)]


def _put_to_next(everyone: Callers, ctx: View | None) -> None:
    """Start a put that something later must complete."""
    plan = everyone.plan
    source, dest = (plan.buffer(name, "mem", _BYTES) for name in ("other_source", "other_dest"))
    call = "put_nbi" if everyone.offers("put_nbi", "mem", ctx=bool(ctx)) else "put"
    everyone.call(call, dest, source, _BYTES, plan.next_pe, ctx=ctx)
    plan.expect(
        dest, on=plan.world, equals=lambda pe: source.of(plan.previous_pe(pe)), rule="ORD-3"
    )


def _far_heap(plan: Plan) -> None:
    """The case's buffers lie 4 GiB into the symmetric heap."""
    if not plan.contract.large_heap:
        raise Unsupported("the backend does not start the library with a large heap")
    plan._data.startup = plan._data.startup._replace(heap_skip=_FAR)


def _live_objects(plan: Plan) -> None:
    """A team, contexts with a put under way, a held lock and heap blocks stay alive throughout."""
    before, after = _before_and_after(plan)
    team = plan.team("copy", contexts=1) if before.offers("team_split_strided") else None
    if team:
        before.sync(team)
    contexts = [before.new_context()] if before.offers("ctx_create") else []
    if team and before.offers("team_create_ctx"):
        contexts.append(before.new_context(team=team))
    for ctx in contexts:
        _put_to_next(before, ctx)
        before.quiet(ctx=ctx)
    if before.offers("malloc"):
        hole, block = before.malloc(4099), before.malloc(_BYTES)
        before.free(hole)  # a barrier too: no PE goes on while a peer's new context connects
    if before.offers("set_lock"):
        locks = plan.buffer("held_lock", "long", plan.pes, fill=0)
        plan.ignore(locks)
        before.set_lock(locks.__getitem__)
        after.clear_lock(locks.__getitem__)
    for ctx in contexts:
        _put_to_next(before, ctx)
        after.quiet(ctx=ctx)
        after.ctx_destroy(ctx)
    if before.offers("malloc"):
        after.free(block)


def _exhaustion(plan: Plan) -> None:
    """Heap blocks, teams and contexts are taken until the library refuses one.

    What the case itself asks for is given back before it, and the rest only after it. Contexts
    are slow to make, so only a case that makes one has them run out.
    """
    contract, own = plan.contract, [call.routine.traits for call in _own_calls(plan)]
    if contract.version < "1.4" or not contract.offers("malloc"):
        raise Unsupported("the library does not promise to go on after it has refused something")
    before, after = _before_and_after(plan)
    makes = {kind for family in own for kind in (*family.kinds, family.result)}
    may_run_out = before.offers("ctx_create") and "host:CTX-3" not in contract.waived_rules
    if "ctx_out" in makes and may_run_out:
        create = partial(before.ctx_create, "private", may_fail=True)
        _take_all(before, before, create, "ctx_destroy", contract.max_contexts + 1)
    if contract.version >= "1.5" and before.offers("team_split_strided"):
        split = partial(before.team_split_strided, "world", 0, 1, plan.pes, -1, may_fail=True)
        most = 2 * contract.max_teams + 1
        _take_all(before, before if "team_out" in makes else after, split, "team_destroy", most)
    _fill_heap(before, before if "pointer" in makes else after)


def _take_all(
    takers: Callers, givers: Callers, make: Callable[[View], View], destroy: str, most: int
) -> None:
    handles = takers.plan.handle("taken", most)
    with takers.repeat(most) as count:
        takers.leave_if(make(handles[count]), "ne", 0)
    with givers.repeat(count) as number:
        givers.call(destroy, handles[number])


def _fill_heap(takers: Callers, givers: Callers) -> None:
    taken = []
    for size in _BLOCK_SIZES:
        blocks = takers.plan.register("int64", _BLOCKS_OF_A_SIZE, name="taken")
        with takers.repeat(_BLOCKS_OF_A_SIZE) as count:
            takers.malloc(size, into=blocks[count])
            takers.leave_if(blocks[count], "eq", 0)
        taken.append((blocks, count))
    for blocks, count in taken:
        with givers.repeat(count) as number:
            givers.free(blocks[number])


def _fork(plan: Plan) -> None:
    """Each PE has had a child that has ended, and has another that shares its pages."""
    before, after = _before_and_after(plan)
    before.end_child(before.start_child())
    child = before.start_child()
    before.require(child, "gt", 0, "the machine refused a process")
    after.end_child(child)


def _signals(plan: Plan) -> None:
    """A timer keeps interrupting each PE, as a profiler does. One PE is late, so others block."""
    before, after = _before_and_after(plan)
    before.set_alarms(_ALARM_MICROSECONDS)
    before.only(plan.world[-1]).delay(_LATE_MICROSECONDS)
    after.set_alarms(0)


def _mpi(plan: Plan) -> None:
    """MPI was started before the library, and has messages in flight throughout the case.

    The library need not make progress for MPI, so nothing waits for those until the case is over.
    MPI's ranks need not be the PEs' numbers, so only the sum of what arrives is checked.
    """
    plan.mpi_first()
    before, after = _before_and_after(plan)
    after.barrier_all()  # MPI need not make progress for a peer's one-sided calls
    numbers = [_FIRST_MESSAGE + pe for pe in plan.world]
    totals = [before.mpi_total(numbers.__getitem__)]
    before.mpi_start_ring(numbers.__getitem__)
    totals.append(after.mpi_total(after.mpi_finish_ring()))
    for total in totals:
        plan.expect(total, on=plan.world, equals=sum(numbers), rule="MPI-1")


def _start_for_threads(plan: Plan, level: str) -> list[Phase]:
    """Ask for a thread level, and return the case's phases on the host."""
    if not plan.contract.threads:
        raise Unsupported("the library does not support several host threads")
    if plan._data.startup.threads:
        raise Unsupported("the case has threads of its own")
    asked = "" if level == "multiple" else level
    plan._data.startup = plan._data.startup._replace(threads=True, thread_level=asked)
    return [phase for phase in plan._body if phase.kind == "host" and not phase.times]


def _funneled(plan: Plan) -> None:
    """The library was started for the thread level FUNNELED."""
    _start_for_threads(plan, "funneled")


def _second_lanes(plan: Plan, level: str) -> list[Callers]:
    """Give each host phase two threads, neither of which has started the library."""
    phases = _start_for_threads(plan, level)
    words = (arg for call in _own_calls(plan) for arg in call.args if isinstance(arg, str))
    if len(phases) > 1 and "private" in words:
        raise Unsupported("a private context would pass from one thread to another")
    for phase in phases:
        phase.callers = 2
    return [Group(plan, phase, 1).everyone for phase in phases]


def _other_thread(plan: Plan) -> None:
    """At the level SERIALIZED, the caller is not the thread that started the library."""
    _second_lanes(plan, "serialized")


def _busy_thread(plan: Plan) -> None:
    """At the level MULTIPLE, another thread puts and completes meanwhile."""
    for siblings in _second_lanes(plan, "multiple"):
        with siblings.repeat(_SIBLING_ROUNDS):
            _put_to_next(siblings, None)
            siblings.quiet()


SURROUNDINGS: dict[str, Callable[[Plan], None]] = {
    "live_objects": _live_objects,
    "exhaustion": _exhaustion,
    "fork": _fork,
    "signals": _signals,
    "far_heap": _far_heap,
    "mpi": _mpi,
    "funneled": _funneled,
    "other_thread": _other_thread,
    "busy_thread": _busy_thread,
}
