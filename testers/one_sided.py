"""Axes and steps that the testers of one-sided calls share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from shmemtest.api import Array, Axis, Callers, Case, Plan, Tester, View, family_types

CONTEXTS = Axis(("default", "created"), routine=True)
REMOTE_MEMORY = Axis(("heap", "static"))
LOCAL_MEMORY = Axis(("heap", "private", "static"))


def types_of(family: str, *first: str) -> Axis:
    """A family's element types, with the most widely offered ones first."""
    return Axis(tuple(dict.fromkeys((*first, *family_types(family)))), routine=True)


def rounds(usual: int, full: int) -> Axis:
    return Axis((usual,), full=(full,), low=1, high=1_000_000)


class OneSided(Tester):
    """A tester with a `ctx` axis."""

    concurrent = True

    def objection(self, case: Case) -> str | None:
        if case.ctx != "default":
            if case.level == "stream" or case.values.get("callers", 1) > 1:
                return "a context belongs to the host or to a whole workgroup"
            if case.timed:
                return "only the default context is timed"
        return super().objection(case)


@contextmanager
def context_for(callers: Callers, case: Case) -> Iterator[View | None]:
    """The context that the case's `ctx` axis asks for; None is the default one."""
    if case.ctx == "default":
        yield None
    else:
        with callers.context() as ctx:
            yield ctx


def noise(plan: Plan, dtype: str, shape: int | tuple[int, ...]) -> Callable[[int], Array]:
    """Seeded values for each PE, for a tester to make scalar arguments of."""
    view = plan.buffer("inputs", dtype, shape)
    return cache(lambda pe: view.of(pe).array().copy())


def local_space(plan: Plan) -> str:
    return "private" if "private" in plan.contract.spaces else "heap"
