"""The standard suite against a real library's own header."""

import re
import subprocess

from shmemtest.backends.base import Settings
from shmemtest.backends.registry import open_backend
from shmemtest.errors import Unsupported
from shmemtest.suite.selection import Selection, select

DEPRECATED = re.compile(
    r"shmem_([a-z]+_(fetch|set|swap|cswap|fadd|finc|add|inc|wait)|wait|\w*cache\w*|udcflush\w*)"
)
CALLED_BY_THE_RUNNER = {"shmem_init", "shmem_init_thread"}
FEW_CASES = 100


def declared():
    header = subprocess.run(
        ["oshcc", "-E", "-P", "-x", "c", "-"],
        input="#include <shmem.h>",
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    names = set(re.findall(r"\b(shmem_\w+)\s*\(", header))
    return {name for name in names if not DEPRECATED.fullmatch(name)}


def representatives(cases):
    """Planning every case is slow. Some of them give a lower bound on what is called."""
    counts, routines = {}, set()
    for case in cases:
        axes = case.tester.axes_at(case.level)
        routine = (case.tester, *(case.values[name] for name in axes if axes[name].routine))
        counts[case.tester] = counts.get(case.tester, 0) + 1
        if routine not in routines or (len(routine) == 1 and counts[case.tester] < FEW_CASES):
            routines.add(routine)
            yield case


def test_the_standard_suite_calls_95_percent_of_open_mpis_header(ompi4):
    contract = open_backend("openshmem", Settings()).probe().contract
    called = set(CALLED_BY_THE_RUNNER)
    for case in representatives(select(Selection(levels=["host"]))):
        try:
            phases = case.plan(contract, seed=1).phases
        except Unsupported:
            continue
        called |= {contract.names[routine] for phase in phases for routine in phase.routines()}
    names = declared()
    print(f"called {len(names & called)} of {len(names)}; not {sorted(names - called)}")
    assert len(names) > 700
    assert len(names & called) >= 0.95 * len(names)
    assert set(contract.names.values()) <= called
