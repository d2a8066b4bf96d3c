"""Which routines a run called, which rules it checked, and what the library lacked."""

from functools import lru_cache

from shmemtest.execute.execution import Execution
from shmemtest.plan.contract import Contract
from shmemtest.plan.routines import FAMILIES, LEVELS, Routine
from shmemtest.plan.rules import RULES


class Coverage:
    """It is given each execution of a run."""

    def __init__(self, contract: Contract) -> None:
        self._contract = contract
        self._called: set[Routine] = set()
        self._checked: set[str] = set()
        self._starts: set[str] = set()
        self._refused: set[str] = set()
        self._granted: set[str] = set()

    def add(self, execution: Execution) -> None:
        outline = execution.outline
        if execution.refused:
            self._refused.add(execution.refused)
        if not (execution.ran and outline):
            return
        self._granted |= outline.refusable
        self._called |= outline.calls
        self._checked |= outline.rules
        if not outline.snippet:
            self._checked.add("API-2")  # guards and sources are checked in every case
            start = "shmem_init_thread" if outline.startup.threads else "shmem_init"
            self._starts.add("start_pes" if outline.startup.start_pes else start)

    def to_record(self) -> dict[str, list[str]]:
        starts = frozenset(self._starts if self._contract.c_headers else ())
        calls, checked = frozenset(self._called), frozenset(self._checked)
        refusals = {"refused": sorted(self._refused), "granted": sorted(self._granted)}
        return _record(self._contract, calls, starts, checked) | refusals


def _lacked(contract: Contract) -> list[str]:
    """Whole levels; families that no level has; and `level:family` for the rest.

    What the backend withholds under these options is no loss of the library's.
    """
    offered = {(routine.level, routine.family) for routine in contract.own_names}
    names = [level for level in LEVELS if level not in contract.levels]
    for name, family in FAMILIES.items():
        if family.kind in ("binding", "process"):  # these are no routines of a library
            continue
        levels = [level for level in family.levels if level in contract.levels]
        missing = [level for level in levels if (level, name) not in offered]
        missing = [each for each in missing if not contract.why_withheld(Routine(name, level=each))]
        if missing and missing == levels:
            names.append(name)
        else:
            names += (f"{level}:{name}" for level in missing)
    return names if contract.threads else [*names, "threads"]


@lru_cache(maxsize=16)  # the setups of a sweep have the same, and a contract has 10,000 names
def _record(
    contract: Contract, calls: frozenset[Routine], starts: frozenset[str], checked: frozenset[str]
) -> dict[str, list[str]]:
    called = {name for routine, name in contract.own_names.items() if routine in calls} | starts
    declared = {*contract.own_names.values(), *contract.beyond_table} - {*contract.undeclared}
    offered = {routine.family for routine in contract.own_names} | {"", *contract.levels}
    offered |= {"headers"} if contract.c_headers else set()
    offered |= {n for n in ("several_streams", "graphs", "shared_bytes") if getattr(contract, n)}
    binding = {
        name
        for name, rule in RULES.items()
        if rule.since <= contract.version
        and rule.binding
        and rule.needs in offered
        and name not in contract.waived_rules
    }
    return ({"routines_missing": [*contract.undeclared]} if contract.undeclared else {}) | {
        "routines_called": sorted(called),
        "routines_not_called": sorted(declared - called),
        "rules_checked": sorted(checked),
        "rules_not_checked": sorted(binding - checked),
        "lacked": _lacked(contract),
    }
