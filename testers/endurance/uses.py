"""One round of each kind of call, as the body of a long loop on every PE."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shmemtest.api import REDUCE_OPS, Callers, Case, Operands, Plan, Team, Unsupported, View, fold

from ..common import BITWISE
from ..memory.heap import allocate, granted
from ..one_sided import local_space

TRANSFERS = ("put", "put_nbi", "iput", "get", "get_nbi", "iget", "put_signal", "put_signal_nbi")
ATOMICS = tuple(
    f"atomic_{op}"
    for op in ("fetch_add", "add", "inc", "fetch_inc", "swap", "compare_swap", "set", "fetch")
)
ONE_SIDED = (*TRANSFERS, "p", "g", *ATOMICS, "atomic_fetch_add_nbi", *BITWISE)
WAITS = ("wait_until", "test", "signal_wait_until")
SEARCHES = tuple(
    f"{verb}_{form}" for verb in ("wait_until", "test") for form in ("all", "any", "some")
)
QUERIES = ("addr_accessible", "team_translate_pe")
ON_CONTEXTS = ("put", "put_nbi", "get", "atomic_fetch_add")
"""The calls that suites also make on a context of the program's own."""
SYNCS = ("barrier_all", "sync_all", "team_barrier", "team_sync")
COLLECTIVES = (
    *("broadcast", "collect", "fcollect", "alltoall", "alltoalls", "sum_inscan"),
    *(f"{op}_reduce" for op in REDUCE_OPS),
)
LOCKS = ("set_lock", "test_lock")
ALLOCATORS = ("malloc", "calloc", "align", "realloc", "malloc_with_hints")
MAKERS = ("ctx_create", "team_create_ctx", "team_split_strided", "team_split_2d")
"""The calls that make an object which costs far more than a message."""
CALLS = (
    *(*ONE_SIDED, *WAITS, *SEARCHES, *QUERIES),
    *(*SYNCS, *COLLECTIVES, *LOCKS, *ALLOCATORS, *MAKERS),
)
_PARTNERS = {
    **dict.fromkeys(ONE_SIDED, ("quiet",)),
    **dict.fromkeys(WAITS, ("fence",)),
    **dict.fromkeys(LOCKS, ("clear_lock",)),
    **dict.fromkeys(ALLOCATORS, ("free",)),
    **dict.fromkeys(MAKERS, ("ctx_destroy", "team_destroy")),
}
_FIRST_COUNT = 1 << 40  # so that a counter needs all of its width


def families_of(call: str) -> tuple[str, ...]:
    """The families that a round of this call tests."""
    return call, f"set_{call.removeprefix('team_')}", *_PARTNERS.get(call, ())


def objection_to_context(case: Case) -> str | None:
    if case.ctx == "created" and case.call not in ONE_SIDED:
        return f"{case.call} is not made on a context here"
    return None


@dataclass
class Round:
    """Writes the steps of one round. Each PE aims at the next.

    With a `turn`, each of the loop's `rows` rounds has its own data, and all of it is checked.
    Without one, all rounds use the same buffers, and their number need not be known.
    """

    everyone: Callers
    call: str
    dtype: str = "long"
    count: int = 1
    turn: View | None = None
    rows: int = 1
    completes: bool = True
    """Whether a one-sided call is followed by a quiet. If not, one must follow the loop."""
    ctx: View | None = None
    """The context of a one-sided call."""
    options: str = "none"
    """The option of a context that is made."""
    team: Team | None = None
    """The team of a collective, if several loops are to share one."""
    operands: str = "heap"
    """Where the buffers lie: `heap` or `static`. With `in_place`, a reduction has only one."""

    def __post_init__(self) -> None:
        self.plan: Plan = self.everyone.plan
        self.row = self.turn or 0

    def write(self) -> None:
        call = self.call
        if call in ONE_SIDED:
            if call in BITWISE:
                self._bitwise()
            elif call.startswith("atomic"):
                self._atomic()
            else:
                self._transfer()
            if self.completes:
                self.everyone.quiet(ctx=self.ctx)
        elif call in COLLECTIVES:
            team = self.team or self.plan.team()
            for _ in range(2):  # each has its own pSync, which is free once the other has ended
                self._collective(team)
            if call in ("broadcast", "sum_inscan") or not self.count:
                self.everyone.sync(team)  # since in those a member need not wait for the others
        elif call in WAITS:
            self._wait()
        elif call in SEARCHES:
            self._search()
        elif call in QUERIES:
            self._query()
        elif call in SYNCS:
            self._sync()
        elif call in LOCKS:
            self._lock()
        elif call in ALLOCATORS:
            self._block()
        elif "ctx" in call:
            self._context()
        else:
            self._team()

    def _buffer(self, name: str, *shape: int, **placement: Any) -> View:
        if self.operands == "static":
            placement.setdefault("space", "static")
        return self.plan.buffer(name, self.dtype, (self.rows, *shape), **placement)

    def _seen(self, view: View) -> View:
        """What the view holds at this moment of each round, if the rounds have their own rows."""
        if not self.turn:
            return view
        seen = self.plan.record(view.dtype.name, view.shape, name=f"seen_{view.buffer.name}")
        self.everyone.snapshot(view[self.row], into=seen[self.row])
        self.plan.ignore(view)
        return seen

    def _expect_from_previous(self, view: View, source: View, rule: str) -> None:
        plan = self.plan
        plan.expect(
            view, on=plan.world, equals=lambda pe: source.of(self.plan.previous_pe(pe)), rule=rule
        )

    def _put(self, ctx: View | None = None) -> tuple[View, View]:
        """Put this round's word, as bytes, which every library can. Return dest and source."""
        dest, source = self._buffer("dest"), self._buffer("source")
        size, row = dest.dtype.size, self.row
        self.everyone.put(dest[row], source[row], size, self.plan.next_pe, dtype="mem", ctx=ctx)
        return dest, source

    def _transfer(self) -> None:
        plan, everyone, call, row, count = self.plan, self.everyone, self.call, self.row, self.count
        gets = call.startswith(("g", "iget"))
        stride = 2 if call.startswith("i") else 1  # a library may pack only what has gaps
        remote = self._buffer("remote", count * stride)[:, ::stride]
        if call in ("p", "g"):
            local = (plan.register if gets else plan.inputs)(self.dtype, remote.shape)
        else:
            local = self._buffer("local", count * stride, space=local_space(plan))[:, ::stride]
        dest, source = (local, remote) if gets else (remote, local)
        if call == "p":
            everyone.p(dest[row], source[row], self.plan.next_pe, ctx=self.ctx)
        elif call == "g":
            everyone.g(source[row], self.plan.next_pe, into=dest[row], ctx=self.ctx)
        else:
            strides = (stride, stride) if call.startswith("i") else ()
            update = (self._counter(plan.contract.signal_type), 1, "add") if "sig" in call else ()
            arguments = (dest[row], source[row], *strides, count, *update, self.plan.next_pe)
            everyone.call(call, *arguments, ctx=self.ctx)
        sender = self.plan.next_pe if gets else self.plan.previous_pe
        plan.expect(dest, on=plan.world, equals=lambda pe: source.of(sender(pe)), rule="ORD-3")

    def _counter(self, dtype: str, first: int = 0, step: int = 1) -> View:
        """A word that the previous PE raises by `step` in each round."""
        plan, word = self.plan, self.plan.buffer("counter", dtype, (), fill=first)
        if self.turn:
            plan.expect(word, on=plan.world, equals=first + step * self.rows, rule="ORD-3")
        else:
            plan.ignore(word)
        return word

    def _atomic(self) -> None:
        """Each call but a fetch raises a counter by one, whatever its operator."""
        plan, everyone, op = self.plan, self.everyone, self.call.removeprefix("atomic_")
        step = int(op != "fetch")
        word, fetched = self._counter("long", _FIRST_COUNT, step), plan.register("long", self.rows)
        arguments: list[Any] = [word, 1] if "add" in op else [word]
        if op in ("swap", "compare_swap", "set"):
            for ahead in (0, 1) if op == "compare_swap" else (1,):
                value = plan.register("long", name="value")
                arguments.append(everyone.calc(self.row, "add", _FIRST_COUNT + ahead, into=value))
        if op.endswith("nbi"):
            everyone.call(self.call, fetched[self.row], *arguments, self.plan.next_pe, ctx=self.ctx)
        elif op in ("add", "inc", "set"):
            everyone.call(self.call, *arguments, self.plan.next_pe, ctx=self.ctx)
            return
        else:
            everyone.call(
                self.call, *arguments, self.plan.next_pe, ctx=self.ctx, into=fetched[self.row]
            )
        if self.turn:
            counts = _FIRST_COUNT + step * np.arange(self.rows)
            plan.expect(fetched, on=plan.world, equals=counts, rule="AMO-2")

    def _bitwise(self) -> None:
        """Each round has a word of its own, since one word would soon stop changing."""
        plan, op, fetches = self.plan, self.call.rpartition("_")[2], "fetch" in self.call
        words, operands = (
            plan.buffer("words", "ulonglong", self.rows),
            plan.inputs("ulonglong", self.rows),
        )
        fetched = plan.register("ulonglong", self.rows, name="fetched") if fetches else None
        arguments = (words[self.row], operands[self.row], self.plan.next_pe)
        into = fetched[self.row] if fetched else None
        self.everyone.call(self.call, *arguments, ctx=self.ctx, into=into)
        if not self.turn:
            plan.ignore(words)
            return

        def updated(pe: int) -> Any:
            return fold(op, [words.of(pe), operands.of(self.plan.previous_pe(pe))])

        plan.expect(words, on=plan.world, equals=updated, rule="AMO-2")
        if fetched:
            plan.expect(
                fetched,
                on=plan.world,
                equals=lambda pe: words.of(self.plan.next_pe(pe)),
                rule="AMO-2",
            )

    def _wait(self) -> None:
        plan, everyone, by_signal = self.plan, self.everyone, self.call == "signal_wait_until"
        dtype = plan.contract.signal_type if by_signal else "long"
        flag, posted = self._counter(dtype), plan.register(dtype, name="posted", fill=0)
        everyone.calc(posted, "add", 1, into=posted)
        if by_signal:
            dest, source = self._buffer("dest"), self._buffer("source")
            everyone.put_signal(
                dest[self.row], source[self.row], 1, flag, 1, "add", self.plan.next_pe
            )
            everyone.fence()  # or the next round's signal could overtake this one's data
        else:
            dest, source = self._put()
            everyone.fence()
            everyone.atomic_inc(flag, self.plan.next_pe)
        if self.call == "test":
            everyone.quiet()  # a loop of test need not send what is still queued
            with everyone.until():
                everyone.leave_if(everyone.test(flag, "ge", posted), "ne", 0)
        else:
            everyone.call(self.call, flag, "ge", posted)
        self._expect_from_previous(self._seen(dest), source, "SIG-1" if by_signal else "ORD-1")

    def _answer(self, arguments: tuple[Any, ...]) -> View:
        """Make the call, and return its result in each round."""
        answers = self.plan.register("int64", self.rows, name="answer")
        self.everyone.call(self.call, *arguments, into=answers[self.row])
        return answers

    def _search(self) -> None:
        """Of three variables, all are as wanted, or else only the last."""
        plan, form = self.plan, self.call.rpartition("_")[2]
        flags = plan.buffer("flags", "long", 3, fill=1 if form == "all" else [0, 0, 1])
        indices = (plan.register("size", 3, name="indices"),) if form == "some" else ()
        arguments = (flags, 3, *indices, None, "eq", 1)
        if self.call == "wait_until_all":
            self.everyone.call(self.call, *arguments)
            plan.expect(flags, on=plan.world, equals=1, rule="WAIT-3")
        else:
            right = 2 if form == "any" else 1
            plan.expect(self._answer(arguments), on=plan.world, equals=right, rule="WAIT-5")

    def _query(self) -> None:
        plan = self.plan
        if self.call == "team_translate_pe":
            answers = self._answer(("world", self.plan.next_pe, "world"))
            plan.expect(answers, on=plan.world, equals=self.plan.next_pe, rule="TEAM-8")
        else:
            answers = self._answer((plan.source("long", 1), self.plan.next_pe))
            plan.expect(answers, on=plan.world, equals=1, rule="API-4")

    def _sync(self) -> None:
        dest, source = self._put()
        is_barrier = "barrier" in self.call
        if not is_barrier:
            self.everyone.quiet()
        teams = [self.team or self.plan.team()] if "team" in self.call else []
        self.everyone.call(self.call, *teams)
        self._expect_from_previous(self._seen(dest), source, "ORD-6" if is_barrier else "ORD-8")

    def _collective(self, team: Team) -> None:
        plan, call, count, row, world = self.plan, self.call, self.count, self.row, self.plan.world
        op = call.partition("_")[0] if "_" in call else ""
        blocks = (plan.pes,) if call.startswith("alltoall") else ()
        source = self._buffer(
            "source", *blocks, count, **({"fill": Operands(op, world)} if op else {})
        )
        dest = self._buffer("dest", *(() if op or call == "broadcast" else (plan.pes,)), count)
        sizes = {"broadcast": (count, 0), "alltoalls": (1, 1, count)}.get(call, (count,))
        given = source[row]
        if self.operands == "in_place":
            self.everyone.overwrite(dest[row], given)
            self.everyone.sync(team)
            given = dest[row]
        self.everyone.call(call, team, dest[row], given, *sizes)
        seen = self._seen(dest)
        if call == "broadcast":
            plan.expect(seen, on=world[1:], equals=source.of(0), rule="COL-5")
            plan.ignore(dest, on=0)
        elif op:

            def folded(pe: int) -> Any:
                return fold(
                    op, [source.of(each) for each in world[: pe + 1 if "scan" in call else None]]
                )

            plan.expect(seen, on=world, equals=folded, rule="COL-5")
        else:
            for sender in world:

                def sent(pe: int, sender: int = sender) -> Any:
                    return (source[:, pe] if blocks else source).of(sender)

                plan.expect(seen[:, sender], on=world, equals=sent, rule="COL-5")

    def _lock(self) -> None:
        """Each PE takes a lock of its own, so that no round waits for a sleeping holder."""
        plan, everyone = self.plan, self.everyone
        locks = plan.buffer("lock", "long", (plan.pes, 1), fill=0)
        plan.ignore(locks)
        if self.call == "set_lock":
            everyone.set_lock(locks.__getitem__)
        else:
            refused = plan.register("int64", self.rows, name="refused")
            everyone.test_lock(locks.__getitem__, into=refused[self.row])
            plan.expect(refused, on=plan.world, equals=0, rule="LOCK-2")
        self._expect_from_previous(*self._put(), "LOCK-3")
        everyone.clear_lock(locks.__getitem__)

    def _block(self) -> None:
        everyone, size = self.everyone, 8 * self.count
        block = granted(everyone, allocate(everyone, self.call, size))
        if self.call == "realloc":
            block = granted(everyone, everyone.realloc(block, 2 * size))
        self._expect_from_previous(*self._put(), "MEM-2")
        everyone.free(block)

    def _context(self) -> None:
        team = Team(self.plan.world, "world") if self.call == "team_create_ctx" else None
        with self.everyone.context(self.options, team) as ctx:
            self._expect_from_previous(*self._put(ctx), "CTX-4")

    def _team(self) -> None:
        plan, everyone = self.plan, self.everyone
        if not everyone.offers(self.call):
            raise Unsupported(f"the library has no {self.call}")
        team, column = Team(plan.world, handle := plan.handle()), plan.handle("column")
        flat = self.call == "team_split_strided"
        shape = (0, 1, plan.pes, -1, handle) if flat else (plan.pes, -1, handle, -1, column)
        status = everyone.call(self.call, "world", *shape, may_fail=True)
        everyone.require(status, "eq", 0, "the library refused a team, as it may")
        dest, source = self._put()
        everyone.quiet()
        everyone.sync(team)
        self._expect_from_previous(self._seen(dest), source, "TEAM-7")
        for made in (team,) if flat else (team, column):
            everyone.team_destroy(made)
