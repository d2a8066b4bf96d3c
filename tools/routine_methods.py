"""Prints shmemtest/plan/routine_methods.py: a typed method for each family of the routine table.

python tools/routine_methods.py > shmemtest/plan/routine_methods.py
"""

import textwrap

from shmemtest.plan.routines import FAMILIES, INTEGER_KINDS, LEVELS, Family

HEAD = '''\
"""Generated from the routine table by tools/routine_methods.py. Do not edit."""

from collections.abc import Callable
from typing import Any, TypedDict, Unpack

import numpy as np

from shmemtest.plan.dtypes import Array
from shmemtest.plan.memory import View
from shmemtest.plan.teams import Team

Integer = int | View | Callable[[int], int | View]
Memory = View | None | Callable[[int], View | None]
Value = complex | np.generic | Array | View | Callable[[int], Any]
Name = str | Callable[[int], str]
Handle = Team | View | str | Callable[[int], Team | View | str]


class Options(TypedDict, total=False):
    """What `call` takes beside a routine's arguments."""

    ctx: View | str | None
    dtype: str | None
    into: View | None
    may_fail: bool
    staging: tuple[int, int] | None
    ping_pong: bool
    psync: View | None


class RoutineMethods:
    """A typed method for each routine family. Each passes its arguments on to `call`."""

    def call(self, family: str, *args: Any, **options: Unpack[Options]) -> View:
        raise NotImplementedError'''

TYPES = {
    **dict.fromkeys(INTEGER_KINDS, "Integer"),
    **dict.fromkeys(("cmp", "sig_op", "options", "hints", "session", "thread"), "Name"),
    **dict.fromkeys(("team", "ctx"), "Handle"),
    "value": "Value",
}
RESULTS = {
    "status": "Gives its status, which must be zero unless `may_fail`.",
    "pointer": "Gives a register that holds the address.",
}


def documentation(family: Family) -> str:
    facts = []
    if family.nbi:
        facts.append("It is complete only after a quiet.")
    if family.vector:
        facts.append("Each variable has its own value to compare with.")
    if family.on_set:
        facts.append("The members are an active set.")
    if family.result:
        facts.append(RESULTS.get(family.result, "Gives its result's register."))
    if family.has_ctx:
        facts.append("It takes `ctx=`.")
    facts.append(f"Levels: {'all' if family.levels == LEVELS else ', '.join(family.levels)}.")
    facts.append(
        f"From OpenSHMEM {family.since}." if family.since else "An extension of OpenSHMEM."
    )
    paragraphs = (family.summary, " ".join(facts))
    indent = " " * 8
    wrapped = (
        textwrap.fill(text, 97, initial_indent=indent, subsequent_indent=indent)
        for text in paragraphs
    )
    return "\n\n".join(wrapped).lstrip()


def method(family: Family) -> str:
    params = [param for param in family.params if param.kind != "tile"]  # the views give that
    typed = "".join(f"{name}: {TYPES.get(kind, 'Memory')}, " for name, kind in params)
    names = "".join(f"{name}, " for name, _ in params)
    return f'''
    def {family.name}(self, {typed}/, **kw: Unpack[Options]) -> View:
        """{documentation(family)}
        """
        return self.call("{family.name}", {names}**kw)'''


if __name__ == "__main__":
    print(HEAD, *map(method, FAMILIES.values()), sep="\n")
