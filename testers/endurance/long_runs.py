"""More calls in a row, and more objects at once, than a small counter or table holds."""

from collections.abc import Sequence
from typing import Any

from shmemtest.api import Axes, Axis, Callers, Case, Plan, Tester

from ..common import BITWISE, only_pes
from ..memory.heap import allocate, granted
from ..one_sided import CONTEXTS, context_for, local_space
from .uses import (
    ALLOCATORS,
    CALLS,
    COLLECTIVES,
    MAKERS,
    ON_CONTEXTS,
    ONE_SIDED,
    SYNCS,
    Round,
    families_of,
    objection_to_context,
)

_PAST_8_BITS, _PAST_10_BITS = 270, 1100
_QUEUEING_MICROSECONDS = 5000
_BYTES_ON_DEVICES = (
    *("put", "put_nbi", "get", "get_nbi", "put_signal", "put_signal_nbi"),
    *("broadcast", "fcollect", "alltoall"),
)
_ON_DEVICES = (*_BYTES_ON_DEVICES, *SYNCS, "sum_reduce")
_UNORDERED = ("atomic_set", "atomic_fetch_add_nbi")  # their outcome would depend on the order
_LEFT_OUT = ("team_sync", "test")
_QUEUED = (
    *("put", "put_nbi", "iput", "get_nbi", "p", "put_signal", "put_signal_nbi"),
    *("atomic_inc", "atomic_add"),
)
_COUNTING = ("atomic_add", "atomic_inc", "atomic_fetch_add", "atomic_fetch_inc", "put_signal")
_PAGE_WORDS = 512
_RESIZED_BYTES = 200  # more than an allocator leaves between two small blocks, so each must move


def affordable_calls(plan: Plan) -> int:
    """Where PEs outnumber cores, each round may cost a time slice. So only two make many."""
    return plan.contract.long_run if plan.pes <= 2 else _PAST_8_BITS


class LongRun(Tester):
    """A call still works when it has been made more often than a counter of 16 bits can count.

    A stream or kernel makes fewer calls. The stream starts late, so that many of them are queued.
    """

    name = "long_run"
    subjects = tuple(family for call in CALLS for family in families_of(call))
    levels = ("host", "stream", "wg")
    in_quick = False
    axes = Axes(
        call=Axis(CALLS, routine=True),
        quiet=Axis(("each", "last"), routine=True, meaning="which one-sided calls a quiet follows"),
        ctx=CONTEXTS,
        calls=Axis(
            (0,),
            full=(1_100_000,),
            high=1 << 26,
            meaning="how often it is made; with 0, as often as the backend can afford",
        ),
        pes=only_pes(2),
    )

    def crossings(self, level: str) -> list[dict[str, Sequence[Any]]]:
        """Over many calls a signal lands inside one. Those that count show if it is made twice."""
        if level != "host":
            return []
        return [{"call": _COUNTING, "amid": ("signals",), "calls": (2000,)}]

    def objection(self, case: Case) -> str | None:
        if case.quiet == "last" and (case.call not in ONE_SIDED or case.call in _UNORDERED):
            return f"each {case.call} is complete before the next"
        if case.level != "host" and (case.call not in _ON_DEVICES or case.ctx == "created"):
            return f"only the host repeats {case.call} in this form"
        return objection_to_context(case) or super().objection(case)

    def listed(self, case: Case) -> bool:
        """Leave out the calls that are costly, and share most of their code with another."""
        if case.level != "host":
            completes = case.call not in ONE_SIDED
            return bool(
                case.values.get("threads", 64) == 64 and (case.quiet == "each") == completes
            )
        if case.ctx == "created":
            return bool(case.call in ON_CONTEXTS and case.quiet == "each")
        if case.call in ("sum_reduce", "malloc"):
            return True
        if case.call.endswith("_reduce") or case.call in (*ALLOCATORS, *_LEFT_OUT):
            return False
        if case.call in BITWISE:
            return bool(case.quiet == ("each" if "fetch" in case.call else "last"))
        return case.quiet == "each" or case.call in _QUEUED

    def build(self, plan: Plan, case: Case) -> None:
        affordable = _PAST_8_BITS if case.call in MAKERS else affordable_calls(plan)
        if case.level != "host":
            affordable = min(affordable, _PAST_10_BITS)
        plan.rounds = case.calls or affordable
        plan.tests(*families_of(case.call))
        rows = -(-plan.rounds // 2) if case.call in COLLECTIVES else plan.rounds  # two a round
        everyone = plan.group().everyone
        if case.level == "stream":
            everyone.delay(_QUEUEING_MICROSECONDS)
        as_bytes = ("put", "get") if case.level == "host" else _BYTES_ON_DEVICES
        dtype = "mem" if case.call in as_bytes else "long"  # some libraries have no other
        count, completes = 8 if dtype == "mem" else 1, case.quiet == "each"
        with context_for(everyone, case) as ctx:
            with everyone.repeat(rows) as turn:
                Round(
                    everyone, case.call, dtype, count, turn, rows, completes, ctx, "private"
                ).write()
            if not completes:
                everyone.quiet(ctx=ctx)
        everyone.quiet()


class ManyBytes(Tester):
    """A transfer still completes when more bytes have moved in all than 32 bits can count.

    Each round changes the last word of the source, and looks for it once the call is complete.
    """

    name = "many_bytes"
    subjects = ("put", "put_nbi", "get", "get_nbi")
    levels = ("host",)
    min_pes = 2
    in_quick = False
    axes = Axes(call=Axis(subjects, routine=True), pes=only_pes(2))
    _WORDS = (1 << 17) + 1  # a little over 1 MiB, so that a counter wraps within a call

    def build(self, plan: Plan, case: Case) -> None:
        plan.tests(case.call, "quiet")
        plan.rounds = affordable_calls(plan) // 15
        caller, peer = plan.group().on(0), plan.world[-1]
        local = plan.buffer("local", "long", self._WORDS, space=local_space(plan))
        plan.ignore(local)
        remote = plan.scratch("long", self._WORDS, name="remote")
        stamps, seen = plan.source("long", plan.rounds), plan.record("long", plan.rounds)
        with caller.repeat(plan.rounds) as turn:
            if case.call.startswith("put"):
                caller.overwrite(local[-1], stamps[turn])
                caller.call(case.call, remote, local, 8 * self._WORDS, peer, dtype="mem")
                caller.quiet()
                caller.get(seen[turn], remote[-1], 8, peer, dtype="mem")
            else:
                caller.put(remote[-1], stamps[turn], 8, peer, dtype="mem")
                caller.quiet()
                caller.call(case.call, local, remote, 8 * self._WORDS, peer, dtype="mem")
                if case.call == "get_nbi":
                    caller.quiet()
                caller.snapshot(local[-1], into=seen[turn])
        plan.expect(seen, on=0, equals=stamps.of(0), rule="ORD-3")


class ManyObjects(Tester):
    """Thousands of heap blocks, held locks or local buffers stay apart."""

    name = "many_objects"
    subjects = ("malloc", "align", "realloc", "free", "set_lock", "clear_lock", "put", "get")
    levels = ("host",)
    in_quick = False
    axes = Axes(
        objects=Axis(
            ("blocks", "resized_blocks", "aligned_blocks", "locks", "buffers"),
            meaning="what there are many of",
        ),
        number=Axis(
            (0,),
            full=(70_000,),
            high=1 << 20,
            meaning="how many there are; with 0, as many as the backend can afford",
        ),
        pes=only_pes(2),
    )

    def build(self, plan: Plan, case: Case) -> None:
        plan.rounds = case.number or max(affordable_calls(plan) // 15, _PAST_8_BITS)
        everyone = plan.group().everyone
        if case.objects == "locks":
            self._locks(everyone, plan.rounds)
        elif case.objects == "buffers":
            self._buffers(everyone, plan.rounds)
        else:
            self._blocks(everyone, plan.rounds, case.objects)

    def _blocks(self, everyone: Callers, number: int, kind: str) -> None:
        """All are filled while all are alive, and then checked and freed, the oldest first."""
        plan, resizes = everyone.plan, kind == "resized_blocks"
        call = "align" if kind == "aligned_blocks" else "malloc"
        plan.tests(*(("realloc",) if resizes else (call, "free")))
        blocks = plan.register("int64", number, name="blocks")
        source, seen = plan.source("mem", (number, 8)), plan.record("mem", (number, 8))
        with everyone.repeat(number) as turn:
            block = granted(everyone, allocate(everyone, call, 8, alignment=256))
            everyone.calc(block, "add", 0, into=blocks[turn])
            everyone.put(block.pointee("mem", 8), source[turn], 8, plan.next_pe)
        everyone.barrier_all()
        if resizes:
            with everyone.repeat(number) as turn:
                block = everyone.realloc(everyone.calc(blocks[turn], "add", 0), _RESIZED_BYTES)
                everyone.calc(granted(everyone, block), "add", 0, into=blocks[turn])
        with everyone.repeat(number) as turn:
            block = everyone.calc(blocks[turn], "add", 0)
            everyone.snapshot(block.pointee("mem", 8), into=seen[turn])
            everyone.free(block)
        rule = "MEM-5" if resizes else "MEM-2"
        plan.expect(
            seen, on=plan.world, equals=lambda pe: source.of(plan.previous_pe(pe)), rule=rule
        )

    def _locks(self, everyone: Callers, number: int) -> None:
        """The first PE holds them all, and the last finds each of them held, and then free."""
        plan = everyone.plan
        plan.tests("set_lock", "clear_lock")
        locks = plan.buffer("lock", "long", number, fill=0)
        plan.ignore(locks)
        holder, other = everyone.only(0), everyone.only(plan.world[1:][-1:])
        for call, held in (("set_lock", 1), ("clear_lock", 0)):
            with holder.repeat(number) as turn:
                holder.call(call, locks[turn])
            everyone.barrier_all()
            refused = plan.register("int64", number, name="refused")
            with other.repeat(number) as turn:
                other.test_lock(locks[turn], into=refused[turn])
                with other.when(refused[turn], "eq", 0):
                    other.clear_lock(locks[turn])
            plan.expect(refused, on=other.pes, equals=held, rule="LOCK-2")
            everyone.barrier_all()

    def _buffers(self, everyone: Callers, number: int) -> None:
        """Each lies in a page of its own, as in a cache of registered memory, and is used twice."""
        plan, number = everyone.plan, min(number, 1100)
        plan.tests("put", "get")
        plan.rounds = number
        pages = plan.buffer("pages", "long", (number, _PAGE_WORDS), space=local_space(plan))
        remote = plan.dest("long", number)
        with everyone.repeat(number) as turn:
            everyone.put(remote[turn], pages[turn], 8, plan.next_pe, dtype="mem")
        everyone.quiet()
        with everyone.repeat(number) as turn:
            everyone.get(pages[turn][1], remote[turn], 8, plan.next_pe, dtype="mem")
        plan.expect(pages[:, 1], on=plan.world, equals=pages[:, 0].of, rule="RMA-4")
        plan.expect(
            remote,
            on=plan.world,
            equals=lambda pe: pages[:, 0].of(plan.previous_pe(pe)),
            rule="RMA-8",
        )
