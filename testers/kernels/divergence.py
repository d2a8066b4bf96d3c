"""Calls that only some lanes of a wave make, each with its own size, target and operand.

A library may merge the calls that its lanes make at once. It must tell which are alike.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from shmemtest.api import Axes, Axis, Callers, Case, Plan, Seen, Tester, Unsupported, View

from ..common import only_pes

_TRANSFERS = ("put", "get", "put_nbi", "get_nbi", "put_signal", "put_signal_nbi")
_SCALARS = ("p", "g", "atomic_add", "atomic_fetch_add", "atomic_swap")
_FETCHING = ("atomic_fetch_add", "atomic_fetch_inc", "atomic_swap", "atomic_compare_swap")
_ONLY_CONTENDING = ("atomic_fetch_inc", "atomic_compare_swap")
_SWAPS = ("atomic_swap", "atomic_compare_swap")
_MIXED = ("put", "get_nbi", "put_signal")
_GETS = ("get", "get_nbi", "g")


def _is_scalar(call: str) -> bool:
    return call in (*_SCALARS, *_ONLY_CONTENDING)


class Divergent(Tester):
    """Some lanes of a wave, or waves of a workgroup, call, and each call does just what it says."""

    name = "divergent"
    subjects = (*_TRANSFERS, *_SCALARS, *_ONLY_CONTENDING)
    levels = ("thread", "wave")
    beyond_programs = True
    axes = Axes(
        call=Axis(
            (*_TRANSFERS, *_SCALARS, "mixed"),
            full=_ONLY_CONTENDING,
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
        threads=Axis((200,), low=64, high=1024),
        pes=only_pes(3, 2),
    )

    def crossings(self, level: str) -> list[dict[str, Any]]:
        """Lanes contend: they update one word with one value."""
        contending = {"alike": ("operand",), "pes": (2,)}
        return [
            contending | {"call": _FETCHING, "active": ("random", "odd", "upper")},
            contending | {"call": ("atomic_add", "put_signal")},
        ]

    def objection(self, case: Case) -> str | None:
        if _is_scalar(case.call) and (case.level != "thread" or case.dtype == "mem"):
            return f"{case.call} is one thread's call on one typed element"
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
                    write = lanes.atomic if call.startswith("atomic") else lanes.transfer
                    write(lane, call, number, choice)
                    if case.level == "thread":
                        lane.quiet()
        workgroup.at("thread").quiet()


class _Lanes:
    """What each lane of each PE does. Its choice is the number of its call from 1, or else 0."""

    def __init__(self, plan: Plan, case: Case, calls: int) -> None:
        self.plan, self.dtype, wave_size = plan, case.dtype, plan.contract.wave_size
        self.count = case.threads // (wave_size if case.level == "wave" else 1)
        self.width = 1 if _is_scalar(case.call) else case.count
        self.call, self.share_an_operand = case.call, case.alike == "operand"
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
        source = plan.source(self.dtype, (self.count, self.width))
        dest = plan.dest(self.dtype, (1 if gets else plan.pes, *source.shape))

        def row(pe: int) -> View:
            return dest[0 if gets else pe][number]

        if call == "p":
            lane.p(row, source[number][0], target)
        elif call == "g":
            lane.g(source[number], target, into=dest[0][number][0])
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

    def _signal(self, number: View, choice: int) -> tuple[Any, ...]:
        word, operands = self._words(self.plan.contract.signal_type, number, choice)
        return word, operands[number], "add" if self.share_a_word else "set"

    def atomic(self, lane: Callers, call: str, number: View, choice: int) -> None:
        word, operands = self._words(self.dtype, number, choice)
        if call == "atomic_add":
            lane.atomic_add(word, operands[number], self.targets[number])
            return
        fetched = self.plan.register(self.dtype, self.count, name="fetched", fill=1)
        compared = (0,) if call == "atomic_compare_swap" else ()
        given = () if call == "atomic_fetch_inc" else (*compared, operands[number])
        lane.call(call, word, *given, self.targets[number], into=fetched[number])
        if self.share_a_word:
            judge = partial(self._fetched_in_turn, operands, choice)
            self.plan.expect_that(judge, fetched, on=self.plan.world, rule="LEVEL-6")
            return

        def expected(pe: int) -> Any:
            return np.where(self.choices.of(pe).array() == choice, 0, 1)

        self.plan.expect(fetched, on=self.plan.world, equals=expected, rule="LEVEL-6")

    def _operands(self, _: int, noise: Any) -> Any:
        if self.call == "atomic_fetch_inc":
            return np.ones_like(noise)
        return np.full_like(noise, 1 + noise[0]) if self.share_an_operand else 1 + noise

    def _updated(self, word: int, operand: int) -> int:
        """Swaps that share a word have one operand, so even a refused one leaves that there."""
        return operand if self.call in _SWAPS else word + operand

    def _words(self, dtype: str, number: View, choice: int) -> tuple[Any, View]:
        """Return each PE's word for a lane to update, and the operands. Expect what comes of it."""
        plan = self.plan
        words = plan.buffer("words", dtype, (plan.pes, self.count), fill=0)
        operands = self._table("operands", dtype, self._operands)

        def expected(holder: int) -> Any:
            totals = np.zeros(words.shape, np.int64)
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
        totals: dict[tuple[int, int], int] = {}
        given = [operands.of(pe).array().tolist() for pe in self.plan.world]
        for pe, own, peer, _ in sorted(self._calls(choice), key=lambda c: fetched[c[0]][c[1]]):
            if (got := int(fetched[pe][own])) != (before := totals.get((pe, peer), 0)):
                return f"lane {own} of PE {pe} fetched {got} from PE {peer}, expected {before}"
            totals[pe, peer] = self._updated(before, given[pe][own])
        return None
