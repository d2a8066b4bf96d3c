"""The chapters of the API. Each is a folder of `testers/`, a selector, and a row in reports."""

from shmemtest.suite import factory
from shmemtest.suite.tester import Tester

CHAPTERS = {
    "setup": "start, end, queries",
    "memory": "heap, statics, pointers",
    "teams": "splits and queries",
    "contexts": "contexts, host threads",
    "rma": "put and get",
    "atomics": "atomic operations",
    "signals": "put-with-signal",
    "collectives": "barriers, data, reductions",
    "waits": "wait and test",
    "ordering": "fence, quiet, litmus",
    "locks": "distributed locks",
    "tiles": "blocks of tensors",
    "streams": "GPU streams and graphs",
    "kernels": "waves and workgroups",
    "headers": "declarations, constants",
    "bindings": "arrays and streams in Python",
    "endurance": "long runs and leaks",
    "workloads": "as applications call",
}
"""Each chapter with what it covers, in the order of reports."""
OTHER = "other"
"""Stands for the chapter of a user's own testers, and of random programs."""
_SYNONYMS = {"amo": "atomics", "amos": "atomics", "coll": "collectives"}


def chapter_of(tester: Tester | None) -> str:
    package, _, rest = type(tester).__module__.partition(".")
    folder = rest.partition(".")[0]
    return folder if package == "shmemtest_testers" and folder in CHAPTERS else OTHER


def chapter_named(name: str) -> str | None:
    """The chapter that a selector's first word means. A tester of the same name comes first."""
    chapter = _SYNONYMS.get(name.lower(), name.lower())
    return chapter if chapter in CHAPTERS and not factory.is_tester_name(name) else None


def testers_in(chapter: str) -> list[str]:
    return [name for name, each in factory.testers().items() if chapter_of(each) == chapter]
