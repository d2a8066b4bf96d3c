"""The names of one program, and what its text has come to need above `main`."""

import re
from collections import Counter

from shmemtest.backends.dialect import Dialect
from shmemtest.plan.plan import Plan

# Names that testers give their buffers, and that C, its library or our own text has taken.
_TAKEN = """
    auto break case char class const continue default delete do double else enum extern float for
    goto half if int long new operator private public register return short signed static struct
    switch template this union unsigned void volatile while
    abs access clock close exit free index link log malloc max min printf puts read remove round
    select signal sleep sync time wait write y0 y1
    all check config derive expect fill group i j k l main me mix noise npes odd provided
    show skip start stream succeeds thread wrong
"""


class Scope:
    def __init__(self, plan: Plan, dialect: Dialect) -> None:
        self.plan, self.dialect = plan, dialect
        self.helpers: set[str] = set()
        """The parts of templates/helpers.c.j2 that the text calls."""
        self.definitions: list[list[str]] = []
        """Tables and functions, each after those that it uses."""
        self._names = Counter(_TAKEN.split())

    def unique(self, wish: str) -> str:
        name = re.sub(r"\W+|^(?=\d)", "_", wish, flags=re.ASCII) or "buffer"
        if name in _TAKEN.split():
            name = f"the_{name}"
        self._names[name] += 1
        return name if self._names[name] == 1 else self.unique(f"{name}_{self._names[name]}")

    def helper(self, name: str) -> str:
        self.helpers.add(name)
        return name
