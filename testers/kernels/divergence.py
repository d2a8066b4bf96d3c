"""Calls that only some lanes of a wave make, each with its own size, target and operand.

A library may merge the calls that its lanes make at once. It must tell which are alike.
"""

import operator
from collections import defaultdict
from collections.abc import Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from shmemtest.api import (
    Axes,
    Axis,
    Callers,
    Case,
    Plan,
    Seen,
    Tester,
    Unsupported,
    View,
    family_types,
)

from ..common import BITWISE, only_pes

_TRANSFERS = ("put", "get", "put_nbi", "get_nbi", "put_signal", "put_signal_nbi")
_NONBLOCKING = ("put_nbi", "get_nbi", "put_signal_nbi")
_SCALARS = ("p", "g", "atomic_add", "atomic_fetch_add", "atomic_swap")
_FETCHING = ("atomic_fetch_add", "atomic_fetch_inc", "atomic_swap", "atomic_compare_swap")
_FURTHER = (
    *("atomic_fetch_inc", "atomic_compare_swap", "atomic_inc", "atomic_set", "atomic_fetch"),
    *(*BITWISE, "test"),
)
_SWAPS = ("atomic_swap", "atomic_compare_swap", "atomic_set")
_OPERATORS = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_ALL_OPERAND_BITS = (1 << 17) - 1
_MIXED = ("put", "get_nbi", "put_signal")
_GETS = ("get", "get_nbi", "g", "atomic_fetch")


def _is_scalar(call: str) -> bool:
    return call in (*_SCALARS, *_FURTHER)


def _one_bit(_: int, noise: Any) -> Any:
    return noise % 2


class Divergent(Tester):
    """Some lanes of a wave, or waves of a workgroup, call, and each call does just what it says."""

    name = "divergent"
    subjects = (*_TRANSFERS, *_SCALARS, *_FURTHER)
    levels = ("thread", "wave")
    beyond_programs = True
    axes = Axes(
        call=Axis(
            (*_TRANSFERS, *_SCALARS, "mixed"),
            full=_FURTHER,
            routine=True,
            meaning="what is called; mixed takes three",
        ),
        active=Axis(
            ("random", "odd", "upper", "last", "all"),
            hard=("random", "odd", "upper", "random"),
            meaning="which lanes or waves call",
        ),
        alike=Axis(
            ("nothing", "target", "size", "both"),
            hard=("nothing", "target", "size", "both"),
            full=("operand",),
            meaning="what the calls share; with their size, they share a signal or a word too, "
            "and with their operand all of these",
        ),
        dtype=Axis(("int", "ulonglong", "mem"), hard=("int", "mem", "ulonglong")),
        count=Axis((17, 4, 130), hard=(17, 130, 4), quick=(17,), low=1, high=4096),
        gaps=Axis(
            ("nowhere",),
            full=("source", "dest"),
            meaning="the side on which the lanes' pieces do not adjoin",
        ),
        threads=Axis((200,), low=64, high=1024),
        pes=only_pes(3, 2),
    )

    def crossings(self, level: str) -> list[dict[str, Any]]:
        """Lanes update one word with one value, or their pieces adjoin on one side only."""
        contending = {"alike": ("operand",), "pes": (2,)}
        adjoining = {"alike": ("both",), "active": ("all",), "pes": (2,)}
        return [
            contending | {"call": _FETCHING, "active": ("random", "odd", "upper")},
            contending | {"call": ("atomic_add", "put_signal")},
            {"call": _FURTHER, "alike": ("nothing", "both", "operand"), "dtype": ("ulonglong",)},
            adjoining | {"call": (*_TRANSFERS, "p", "g"), "gaps": ("nowhere", "source", "dest")},
        ]

    def objection(self, case: Case) -> str | None:
        if _is_scalar(case.call) and (case.level != "thread" or case.dtype == "mem"):
            return f"{case.call} is one thread's call on one typed element"
        if case.call in BITWISE and case.dtype not in family_types(case.call):
            return f"there is no {case.call} of {case.dtype}"
        if case.gaps != "nowhere" and case.call not in (*_TRANSFERS, "p", "g", "mixed"):
            return f"{case.call} has no two sides"
        if case.call in _SWAPS and case.alike in ("size", "both"):
            return "swaps share a word only if they share their operand too"
        return super().objection(case)

    def build(self, plan: Plan, case: Case) -> None:
        calls = _MIXED if case.call == "mixed" else (case.call,)
        if missing := [c for c in calls if not plan.contract.offers(c, case.dtype, case.level)]:
            raise Unsupported(f"the library has no {missing[0]} of its own at {case.level} level")
        lanes = _Lanes(plan, case, len(calls))
        workgroup = plan.group().everyone.at("wg")
        with workgroup.deal(lanes.count, case.level) as (lane, number):
            for choice, call in enumerate(calls, 1):
                with lane.when(lanes.choices[number], "eq", choice):
                    if call == "test":
                        lanes.test(lane, number)
                    elif call.startswith("atomic") and call not in _GETS:
                        lanes.atomic(lane, call, number, choice)
                    else:
                        lanes.transfer(lane, call, number, choice)
                    if case.level == "thread" and call not in _NONBLOCKING:
                        lane.quiet()
        workgroup.at("thread").quiet()


class _Lanes:
    """What each lane of each PE does. Its choice is the number of its call from 1, or else 0."""

    def __init__(self, plan: Plan, case: Case, calls: int) -> None:
        self.plan, self.dtype, wave_size = plan, case.dtype, plan.contract.wave_size
        self.count = case.threads // (wave_size if case.level == "wave" else 1)
        self.width = 1 if _is_scalar(case.call) else case.count
        self.call, self.share_an_operand = case.call, case.alike == "operand"
        self.gaps = case.gaps
        self.first = _ALL_OPERAND_BITS if case.call.endswith("_and") else 0  # in every word
        self.share_a_word = case.alike in ("size", "both", "operand")
        together = min(wave_size, self.count)
        place = np.arange(self.count) % together
        active = {
            "odd": place % 2 == 1,
            "upper": place >= together // 2,
            "last": place == together - 1,
            "all": place >= 0,
        }.get(case.active)

        def choices(_: int, noise: Any) -> Any:
            return (1 + noise % calls) * (noise // 8 % 3 > 0 if active is None else active)

        def targets(pe: int, noise: Any) -> Any:
            return (pe + 1 + noise * (case.alike not in ("target", "both", "operand"))) % plan.pes

        def sizes(_: int, noise: Any) -> Any:
            return self.width - noise % self.width * (not self.share_a_word)

        self.choices = self._table("choices", "int64", choices)
        self.targets = self._table("targets", "int64", targets)
        self.sizes = self._table("sizes", "int64", sizes)

    def _table(self, name: str, dtype: str, values: Any) -> View:
        """Return a register for each lane, with `values` of the PE and of the lanes' noise."""
        noise = self.plan.inputs("uint16", self.count)
        by_pe = [values(pe, noise.of(pe).array().astype(np.int64)) for pe in self.plan.world]
        return self.plan.register(dtype, self.count, name=name, fill=by_pe.__getitem__)

    def _calls(self, choice: int) -> Iterator[tuple[int, ...]]:
        """Yield the PE, lane, target and size of each call of this choice."""
        for pe in self.plan.world:
            tables = (self.choices, self.targets, self.sizes)
            rows = zip(*(table.of(pe).array().tolist() for table in tables), strict=True)
            yield from ((pe, lane, *row[1:]) for lane, row in enumerate(rows) if row[0] == choice)

    def transfer(self, lane: Callers, call: str, number: View, choice: int) -> None:
        """Each lane moves the start of its own row. A put's rows lie by sender."""
        plan, gets, target = self.plan, call in _GETS, self.targets[number]
        widths = {side: self.width + int(side == self.gaps) for side in ("source", "dest")}
        source = plan.source(self.dtype, (self.count, widths["source"]))
        dest = plan.dest(self.dtype, (1 if gets else plan.pes, self.count, widths["dest"]))

        def row(pe: int) -> View:
            return dest[0 if gets else pe][number]

        if call == "p":
            lane.p(row, source[number][0], target)
        elif call in ("g", "atomic_fetch"):
            lane.call(call, source[number], target, into=dest[0][number][0])
        else:
            signal = self._signal(number, choice) if "signal" in call else ()
            lane.call(call, row, source[number], self.sizes[number], *signal, target)

        def expected(holder: int) -> Any:
            rows, sources = dest.of(holder).array(), [source.of(pe).array() for pe in plan.world]
            for pe, own, peer, size in self._calls(choice):
                if holder == (pe if gets else peer):
                    rows[0 if gets else pe, own, :size] = sources[peer if gets else pe][own, :size]
            return rows

        plan.expect(dest, on=plan.world, equals=expected, rule="LEVEL-6")
        if call in _NONBLOCKING and plan.level == "thread":
            lane.quiet()  # which must complete this lane's call, whichever others call too
            if gets:
                seen = plan.buffer(
                    "seen", self.dtype, dest.shape, fill=lambda pe: dest.of(pe).array()
                )
                lane.snapshot(dest[0][number], into=seen[0][number])
                plan.expect(seen, on=plan.world, equals=expected, rule="ORD-3")
            else:
                lane.overwrite(
                    source[number], plan.buffer("zeros", self.dtype, widths["source"], fill=0)
                )
                plan.ignore(source)

    def _signal(self, number: View, choice: int) -> tuple[Any, ...]:
        word, operands = self._words(self.plan.contract.signal_type, number, choice)
        return word, operands[number], "add" if self.share_a_word else "set"

    def atomic(self, lane: Callers, call: str, number: View, choice: int) -> None:
        word, operands = self._words(self.dtype, number, choice)
        compared = (0,) if call == "atomic_compare_swap" else ()
        given = () if call.endswith("_inc") else (*compared, operands[number])
        if "fetch" not in call and "swap" not in call:
            lane.call(call, word, *given, self.targets[number])
            return
        fetched = self.plan.register(self.dtype, self.count, name="fetched", fill=1)
        lane.call(call, word, *given, self.targets[number], into=fetched[number])
        if self.share_a_word:
            judge = partial(self._fetched_in_turn, operands, choice)
            self.plan.expect_that(judge, fetched, on=self.plan.world, rule="LEVEL-6")
            return

        def expected(pe: int) -> Any:
            return np.where(self.choices.of(pe).array() == choice, self.first, 1)

        self.plan.expect(fetched, on=self.plan.world, equals=expected, rule="LEVEL-6")

    def test(self, lane: Callers, number: View) -> None:
        """Each lane compares a variable of its own with a value of its own."""
        plan = self.plan
        held, wanted = (self._table(name, self.dtype, _one_bit) for name in ("held", "wanted"))
        words = plan.buffer("words", self.dtype, self.count, fill=lambda pe: held.of(pe).array())
        answers = plan.register("int64", self.count, name="answer", fill=-1)
        lane.test(words[number], "eq", wanted[number], into=answers[number])

        def expected(pe: int) -> Any:
            equal = held.of(pe).array() == wanted.of(pe).array()
            return np.where(self.choices.of(pe).array() > 0, equal, -1)

        plan.expect(answers, on=plan.world, equals=expected, rule="LEVEL-6")

    def _operands(self, _: int, noise: Any) -> Any:
        if self.call.endswith("_inc"):
            return np.ones_like(noise)
        return np.full_like(noise, 1 + noise[0]) if self.share_an_operand else 1 + noise

    def _updated(self, word: int, operand: int) -> int:
        """Swaps that share a word have one operand, so even a refused one leaves that there."""
        if self.call in _SWAPS:
            return operand
        return int(_OPERATORS.get(self.call.rpartition("_")[2], operator.add)(word, operand))

    def _words(self, dtype: str, number: View, choice: int) -> tuple[Any, View]:
        """Return each PE's word for a lane to update, and the operands. Expect what comes of it."""
        plan = self.plan
        words = plan.buffer("words", dtype, (plan.pes, self.count), fill=self.first)
        operands = self._table("operands", dtype, self._operands)

        def expected(holder: int) -> Any:
            totals = np.full(words.shape, self.first, np.int64)
            given = [operands.of(pe).array().tolist() for pe in plan.world]
            for pe, own, peer, _ in self._calls(choice):
                if peer == holder:
                    place = pe, 0 if self.share_a_word else own
                    totals[place] = self._updated(totals[place], given[pe][own])
            return totals

        plan.expect(words, on=plan.world, equals=expected, rule="LEVEL-6")
        return lambda pe: words[pe][0 if self.share_a_word else number], operands

    def _fetched_in_turn(self, operands: View, choice: int, fetched: Seen) -> str | None:
        """On each word, every lane must have fetched what those before it had left."""
        given = [operands.of(pe).array().tolist() for pe in self.plan.world]
        updates: defaultdict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        for pe, own, peer, _ in self._calls(choice):
            updates[pe, peer].append((int(fetched[pe][own]), given[pe][own]))
        for (pe, peer), on_word in updates.items():
            last = reduce(self._updated, (operand for _, operand in on_word), self.first)
            found = sorted([*(old for old, _ in on_word), last])
            left = sorted([self.first, *(self._updated(*update) for update in on_word)])
            for got, wanted in zip(found, left, strict=True):
                if got != wanted:
                    return f"a lane of PE {pe} fetched {got} from PE {peer}, expected {wanted}"
        return None
