"""Generates the random program that a number stands for.

This is swarm testing: each program uses only a few kinds of operation, one band of sizes and some
habits, such as misaligned starts, and so uses them densely. A program depends neither on the
library nor on the number of PEs.

A change that makes any number stand for another program must raise `GENERATION` in tester.py.
"""

from collections.abc import Callable
from functools import lru_cache

from shmemtest.fuzz.histories import Histories
from shmemtest.fuzz.kinds import MOST_BYTES
from shmemtest.fuzz.program import GROUP_NUMBERS, Operation


@lru_cache(2048)  # a program is needed again when it is planned, and once it has passed
def generate(program: int, groups: int) -> tuple[Operation, ...]:
    """Returns the operations of `groups` threads or workgroups, which all have the same habits."""
    return tuple(op for group in range(groups) for op in _Generator(program, group).operations())


class _Generator(Histories):
    """Draws one group's operations, of the kinds that its program has chosen."""

    def operations(self) -> list[Operation]:
        rng = self.rng
        while len(self.ops) < self.length and self.nbytes < MOST_BYTES:
            if rng.chance(self.late):
                self.add("late", rng.pick(("sleep", "poll")), rounds=rng.near(rng.between(6, 10)))
            if rng.chance(self.syncs):
                self.sync()
            if rng.chance(self.contexts / 12):
                self.add("retire", "ctx_destroy", ctx=rng.between(1, 3))
            draw: Callable[[], None] = getattr(self, rng.pick(self.kinds))
            first = len(self.ops)
            draw()
            if rng.chance(self.echoes):
                self.echo_any(self.ops[first:], rng.between(1, 4))
            while self.unseen and rng.chance(0.6):
                self.watch(self.unseen.pop(rng.between(0, len(self.unseen) - 1)))
        for written in self.unseen[-8:]:
            self.watch(written)
        return self.ops[:GROUP_NUMBERS]
