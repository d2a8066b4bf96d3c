"""Keeps track of the names in a printed program, and of what must be defined above `main`."""

import re
from collections import Counter

from shmemtest.backends.recipe import Syntax
from shmemtest.plan.data import PlanData
from shmemtest.plan.routines import PROCESS_CALLS

# Names that testers may give their buffers, and that the language or our own text has taken.
_TAKEN = """
    auto break case char class const continue default delete do double else enum extern float for
    goto half if int long new operator private public register return short signed static struct
    switch template this union unsigned void volatile while
    and and_eq bitand bitor compl not not_eq or or_eq xor xor_eq
    all calloc check config derive expect fill free group i j k l main me mix noise npes odd
    provided returns show skip start stream thread wrong
    argv attempt copy corner demand launch matches n pair pattern spin store
    graphs streams tensor tile
"""
# Only a variable outside `main` clashes with these.
_LIBRARY = """
    abs access clock close exit index link log max min puts read remove round select signal sleep
    sync time wait write y0 y1
"""


class ProgramScope:
    """Hands out C names that clash with nothing, and collects the helpers that are called.

    `shares` says that variables are declared outside `main`, where more names are taken.
    """

    def __init__(self, plan: PlanData, syntax: Syntax, *, shares: bool) -> None:
        self.plan, self.syntax = plan, syntax
        self.helpers: set[str] = set()
        """The parts of templates/helpers.c.j2 that the text calls."""
        self.definitions: list[list[str]] = []
        """Tables and functions, each after those that it uses."""
        self._taken = [*_TAKEN.split(), *PROCESS_CALLS, *syntax.reserved]
        if shares:
            self._taken += _LIBRARY.split()
        self._names: Counter[str] = Counter()

    def unique(self, wish: str) -> str:
        name = re.sub(r"[\W_]+|^(?=\d)", "_", wish, flags=re.ASCII) or "buffer"
        if name in self._taken:
            name = f"the_{name}"
        self._names[name] += 1
        return name if self._names[name] == 1 else self.unique(f"{name}_{self._names[name]}")

    def helper(self, name: str) -> str:
        self.helpers.add(name)
        return name
