"""Which of the variables that a program inherits its failure depends on."""

import os
import time
from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from shmemtest.backends.variables import NAME, looks_secret
from shmemtest.repro.script import Trial

_BASIC = ("PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "LC_ALL", "PWD")
_SECONDS = 90


class Inheritance(NamedTuple):
    needed: Mapping[str, str | None] = {}
    """Without each of these the program passes. A value that looks like a secret is None."""
    in_doubt: bool = False
    """It did not fail in a cleaned environment, but no variable was shown to be the reason."""

    @property
    def warning(self) -> str:
        if self.in_doubt:
            return (
                "The program did not fail in this way in a cleaned environment, "
                "so it may depend on a variable that run.sh does not set."
            )
        kept = ", ".join(name for name, value in self.needed.items() if value is not None)
        withheld = ", ".join(name for name, value in self.needed.items() if value is None)
        sentences = (
            kept and f"The failure depends on {kept} in the environment, which run.sh sets.",
            withheld
            and f"The failure depends on {withheld} in the environment, "
            "which may be secret: set it before run.sh.",
        )
        return " ".join(filter(None, sentences))


class _OutOfTime(Exception):
    pass


def inheritance(
    run: Callable[[Mapping[str, str]], Trial],
    is_failure: Callable[[Trial], bool],
    settled: Collection[str],
    runs_per_failure: float,
) -> Inheritance:
    """`run` tries the program in an environment. run.sh sets the variables in `settled` itself."""
    names = [
        name
        for name in sorted(os.environ)
        if NAME.fullmatch(name) and name not in (*_BASIC, *settled)
    ]
    cleaned = {name: value for name, value in os.environ.items() if name not in names}
    deadline = time.monotonic() + _SECONDS

    def given(some: Sequence[str]) -> Trial:
        if time.monotonic() > deadline:
            raise _OutOfTime
        return run(cleaned | {name: os.environ[name] for name in some})

    def fails(some: Sequence[str]) -> bool:
        return is_failure(given(some))

    try:
        if any(fails([]) for _ in range(round(3 * runs_per_failure))):
            return Inheritance()
        if runs_per_failure > 1 or not fails(names):  # a search needs a steady failure
            return Inheritance(in_doubt=True)
        enough = _fewest(list(names), fails)
        # Others are only what it takes to start here, such as a batch job's number.
        needed = [n for n in enough if given([e for e in enough if e != n]).outcome == "pass"]
        if not enough or not fails(enough):
            return Inheritance(in_doubt=True)
    except _OutOfTime:
        return Inheritance(in_doubt=True)
    values = {name: os.environ[name] for name in needed}
    return Inheritance({n: None if looks_secret(n, v) else v for n, v in values.items()})


def _fewest(names: list[str], fails: Callable[[Sequence[str]], bool]) -> list[str]:
    """It fails with all and passes with none. The shortest start that fails ends in one needed."""
    found: list[str] = []
    while names:
        last = bisect_left(
            range(len(names) - 1), True, key=lambda n: fails([*found, *names[: n + 1]])
        )
        found.append(names[last])
        del names[last:]
        if fails(found):
            break
    return found
