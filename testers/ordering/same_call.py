"""A call that is made again with the very same arguments, after memory has changed."""

from typing import Any

import numpy as np

from shmemtest.api import Axes, Axis, Callers, Case, Plan, Tester, View

from ..atomics.operations import EFFECTS, FETCHING, OPS, Inputs, arguments_of, effect_of
from ..collectives.calls import Buffers
from ..collectives.kinds import KINDS, collective_of_kind
from ..common import only_pes
from ..one_sided import CONTEXTS, SCALAR_LEVELS, Flags, context_for, local_space, start_together

_PUTS = ("put", "put_nbi", "iput", "p", "put_signal", "put_signal_nbi")
_GETS = ("get", "get_nbi", "iget", "g")
_SIGNALS = ("signal_set", "signal_op")
_ATOMICS = (*(f"atomic_{op}" for op in OPS), *(f"atomic_{op}_nbi" for op in FETCHING))
_LOOKS = ("test", "test_all", "test_any", "test_some", "signal_fetch")
_DTYPE, _POLLS = "ulonglong", 100
_VALUES, _OPERAND = (0x1100_0000_0066, 0x2200_0000_00CC), 0x3000_0000_005A
"""The word is given these values in turn. Each update with this operand changes both."""


class SameCall(Tester):
    """A call that is repeated with the same arguments acts anew, on what memory then holds.

    Between two calls, the word is changed by another routine of the caller, by a routine of the
    other PE, or by a store of the word's owner. The caller makes no fence or quiet that it can do
    without, since that might clear what a library remembers.
    """

    name = "same_call"
    subjects = (*_PUTS, *_GETS, *_SIGNALS, *_ATOMICS, *_LOOKS)
    levels = SCALAR_LEVELS
    min_pes = 2
    in_quick = False
    axes = Axes(
        call=Axis(subjects, routine=True),
        changed_by=Axis(
            ("peer", "caller", "store"), routine=True, meaning="what changes the word in between"
        ),
        ctx=Axis(("default",), full=("created",), meaning=CONTEXTS.meaning),
        rounds=Axis((2, 5), low=2, high=100, meaning="how often the call is made"),
        pes=only_pes(2),
    )

    def crossings(self, level: str) -> list[dict[str, Any]]:
        blocking = [call for call in self.subjects if not call.endswith("_nbi")]
        return [{"call": blocking, "changed_by": ("caller",), "ctx": ("created",)}]

    def objection(self, case: Case) -> str | None:
        if case.ctx == "created" and (case.level != "host" or case.call in (*_LOOKS, "signal_op")):
            return f"{case.call} is not made on a context here"
        return super().objection(case)

    def build(self, plan: Plan, case: Case) -> None:
        plan.tests(case.call)
        plan.rounds = case.rounds
        start_together(plan)
        group = plan.group()
        caller, peer = group.on(0), group.on(plan.pes - 1)
        with context_for(group.everyone, case) as ctx:
            word = _Word(caller, peer, case.call, ctx)
            for turn in range(case.rounds):
                if turn:
                    word.change(case.changed_by, _VALUES[turn % 2])
                word.make_call()
            caller.quiet(ctx=ctx)
            group.everyone.barrier_all()
        plan.expect(word.view, on=word.home, equals=word.value, rule=word.rule)


class _Word:
    """The word that the calls aim at, and the value that it holds once they have taken effect."""

    def __init__(self, caller: Callers, peer: Callers, call: str, ctx: View | None) -> None:
        plan = self._plan = caller.plan
        self._caller, self._peer, self._call, self._ctx = caller, peer, call, ctx
        self._owner = caller if call in _LOOKS else peer
        self._op = call.removeprefix("atomic_").removesuffix("_nbi")
        self._is_signal = call.startswith("signal")
        self._dtype = plan.contract.signal_type if self._is_signal else _DTYPE
        self.home, self.value = self._owner.pes[0], _VALUES[0]
        self.view = plan.buffer("word", self._dtype, (), fill=self.value)
        self.rule = self._rule()
        self._local = plan.buffer("local", self._dtype, (), fill=_OPERAND, space=local_space(plan))
        self._signal, self._indices = plan.signal(), plan.register("size", 1, name="indices")
        self._flags, self._changes = Flags(plan), 0
        plan.ignore(self._signal)

    def _rule(self) -> str:
        if self._call in _ATOMICS:
            return "AMO-2"
        if self._is_signal:
            return "SIG-4"
        return "WAIT-1" if self._call in _LOOKS else "RMA-1" if self._call in _PUTS else "RMA-4"

    def make_call(self) -> None:
        if self._call in _ATOMICS:
            self._atomic()
        elif self._call in _LOOKS:
            self._look()
        elif self._call in _GETS:
            self._get()
        else:
            self._put()

    def _expect(self, result: View, value: int) -> None:
        self._plan.expect(result, on=self._caller.pes, equals=value, rule=self.rule)

    def _expect_in_local(self) -> None:
        """Check what the call has stored, and undo that, so that the next must store it too."""
        if self._call.endswith("_nbi"):
            self._caller.quiet(ctx=self._ctx)
        self._expect(self._caller.snapshot(self._local, final=False), self.value)
        self._caller.overwrite(self._local, self._holding(_OPERAND))

    def _holding(self, value: int) -> View:
        return self._plan.buffer("value", self._dtype, (), fill=value)

    def _transfer(self, dest: View, source: View, *signal: Any) -> None:
        """Move the word as bytes, which every library can, unless the call is a strided one."""
        shape, dtype = ((1, 1, 1), _DTYPE) if self._call.startswith("i") else ((8,), "mem")
        arguments = (dest, source, *shape, *signal, self.home)
        self._caller.call(self._call, *arguments, dtype=dtype, ctx=self._ctx)

    def _put(self) -> None:
        if self._call == "signal_op":
            self._caller.signal_op(self.view, _OPERAND, "set", self.home)
        elif self._call in ("p", "signal_set"):
            self._caller.call(self._call, self.view, _OPERAND, self.home, ctx=self._ctx)
        else:
            signal = (self._signal, 1, "set") if "signal" in self._call else ()
            self._transfer(self.view, self._local, *signal)
        self.value = _OPERAND

    def _get(self) -> None:
        if self._call == "g":
            self._expect(self._caller.g(self.view, self.home, ctx=self._ctx), self.value)
        else:
            self._transfer(self._local, self.view)
            self._expect_in_local()

    def _atomic(self) -> None:
        given = {"cond": _VALUES[0], "value": _OPERAND}
        arguments = (self.view, *(given[name] for name in arguments_of(self._op)), self.home)
        if self._call.endswith("_nbi"):
            self._caller.call(self._call, self._local, *arguments, ctx=self._ctx)
            self._expect_in_local()
        else:
            fetched = self._caller.call(self._call, *arguments, ctx=self._ctx)
            if self._op in FETCHING:
                self._expect(fetched, self.value)
        inputs = Inputs(*map(np.array, (self.value, given["cond"], given["value"])))
        self.value = int(EFFECTS[effect_of(self._op)](inputs))

    def _look(self) -> None:
        """Each test asks whether the word has its first value."""
        if self._call == "signal_fetch":
            self._expect(self._caller.signal_fetch(self.view), self.value)
            return
        listed = {"test": (), "test_some": (1, self._indices, None)}.get(self._call, (1, None))
        answer = self._caller.call(self._call, self.view, *listed, "eq", _VALUES[0])
        yes, no = (0, (1 << 64) - 1) if self._call == "test_any" else (1, 0)
        self._expect(answer, yes if self.value == _VALUES[0] else no)

    def change(self, by: str, value: int) -> None:
        """Give the word a new value, after the last call and before the next."""
        changer = {"caller": self._caller, "peer": self._peer, "store": self._owner}[by]
        if changer is self._caller:
            self._change_as_caller(by, value)
        else:
            self._hand_over()
            self._write(self._peer, by, value)
            self._peer.quiet()
            self._flags.post(self._peer, self._caller.pes[0])
            self._peer.quiet()
            self._flags.wait(self._caller, self._peer.pes[0], self._changes)
        self.value, self._changes = value, self._changes + 1

    @property
    def _may_be_under_way(self) -> bool:
        """Whether the call is an atomic or a signal that may take effect after it has returned."""
        return self._call in _SIGNALS or (self._call in _ATOMICS and self._op not in FETCHING)

    def _change_as_caller(self, by: str, value: int) -> None:
        caller, ctx = self._caller, self._ctx
        if self._call in (*_PUTS, *_SIGNALS):
            caller.fence(ctx=ctx)
            self._write(caller, by, value, ctx)
            caller.fence(ctx=ctx)
        elif self._call in _ATOMICS:
            if self._may_be_under_way:
                with caller.repeat(_POLLS):
                    found = caller.atomic_fetch(self.view, self.home, ctx=ctx)
                    caller.leave_if(found, "eq", self.value)
                with caller.when(found, "ne", self.value):  # a fetch need not send what is queued
                    caller.quiet(ctx=ctx)
            self._write(caller, by, value, ctx)
        else:
            self._write(caller, by, value, ctx)
            if by != "store":
                caller.quiet(ctx=ctx)

    def _hand_over(self) -> None:
        """Hold the peer until the last call is over.

        The caller's wait need not send what a context of its own has queued, so that gets a quiet.
        """
        if self._may_be_under_way:
            wait = self._peer.signal_wait_until if self._is_signal else self._peer.wait_until
            wait(self.view, "eq", self.value)
        else:
            if self._call in _PUTS:
                self._caller.fence(ctx=self._ctx)
            self._flags.post(self._caller, self._peer.pes[0], self._ctx)
            self._flags.wait(self._peer, self._caller.pes[0], self._changes)
        if self._ctx:
            self._caller.quiet(ctx=self._ctx)

    def _write(self, changer: Callers, by: str, value: int, ctx: View | None = None) -> None:
        """Write the word by a store, or by a routine other than the case's own."""
        if by == "store":
            changer.overwrite(self.view, self._holding(value))
        elif self._is_signal:
            data = (self._plan.scratch("mem", 1), self._plan.source("mem", 1), 1)
            changer.put_signal(*data, self.view, value, "set", self.home, ctx=ctx)
        elif self._op == "swap":
            changer.atomic_compare_swap(self.view, self.value, value, self.home, ctx=ctx)
        elif self._call in (*_ATOMICS, *_LOOKS):
            changer.atomic_swap(self.view, value, self.home, ctx=ctx)
        elif self._call == "put":
            changer.p(self.view, value, self.home, ctx=ctx)
        else:
            changer.put(self.view, self._holding(value), 8, self.home, dtype="mem", ctx=ctx)


class SameCollective(Tester):
    """A collective that is repeated with the same arguments uses what its source then holds."""

    name = "same_collective"
    size_per_pe = True
    subjects = ("broadcast", "*collect", "*alltoall*", "sum_reduce", "set_broadcast", "set_sum_*")
    levels = ("host", "stream", "wg")
    min_pes = 2
    in_quick = False
    axes = Axes(
        call=Axis(KINDS, routine=True),
        count=Axis((3, 200), hard=(3, 200), low=1, high=1 << 24),
        pes=only_pes(2),
    )

    def build(self, plan: Plan, case: Case) -> None:
        team = plan.team()
        members = plan.group().on(team)
        collective = collective_of_kind(case.call, Buffers(plan, "int"), team, case.count)
        source, dest = collective.source, collective.dest
        family = {"allgather": "fcollect", "reduce": "sum_reduce"}.get(case.call, case.call)
        options = {"psync": plan.psync(f"set_{family}")} if team.is_active_set else {}
        fresh, unwritten = (members.snapshot(view, final=False) for view in (source, dest))
        members.overwrite(source, plan.buffer("zeros", "int", source.span, fill=0))
        members.sync(team)
        collective.call(members, **options)
        members.overwrite(source, fresh)
        members.overwrite(dest, unwritten)
        members.sync(team)
        collective.call(members, **options)
        collective.expect(plan, members.snapshot(dest))
