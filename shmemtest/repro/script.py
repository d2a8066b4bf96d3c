"""Writes run.sh, which builds and launches a printed program, and runs it for a trial."""

import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from shmemtest.backends import subprocesses
from shmemtest.backends.native import tools
from shmemtest.backends.recipe import Recipe
from shmemtest.plan.data import PlanData
from shmemtest.redaction import redacted
from shmemtest.repro.installation import Commands
from shmemtest.repro.text import TEMPLATES
from shmemtest.results.records import Result
from shmemtest.templates import render
from shmemtest.text import counted

UNJUDGED_STATUS = 78
_STATUSES = {
    "pass": 0,
    "fail": 1,
    "skipped": 77,
    "unjudged": UNJUDGED_STATUS,
    "timeout": 124,
    "unbuilt": 125,
    "unlaunched": 126,
}
"""The exit statuses of run.sh. Any other is a crash."""
_START_SECONDS = 5
_LAUNCHER_SECONDS = 10  # beyond its PEs' own deadline
_STOP_SECONDS = 6
_OUTPUT_READ = 1 << 20


class ScriptRun(NamedTuple):
    """How one run of run.sh ended."""

    outcome: str  # a key of `_STATUSES`, or crash, or cut
    status: int | None  # None if we stopped it
    output: str
    seconds: float  # without the build

    def matches(self, result: Result) -> bool:
        return self.outcome == ("unbuilt" if result.unbuilt else result.status)


def source_name(recipe: Recipe) -> str:
    return f"repro.{recipe.syntax.suffix}"


def script(
    recipe: Recipe,
    plan: PlanData,
    seconds: float,
    inherited: Mapping[str, str | None],
    typed: Collection[str] = (),
    *,
    unjudged: bool = False,
) -> str:
    """Returns the text of run.sh. The program has hung once its start and `seconds` have passed."""
    start = _START_SECONDS * (6 if recipe.syntax.starts_slowly else 1)
    return render(
        TEMPLATES / "run.sh.j2",
        source=source_name(recipe),
        pes=counted(plan.pes, "PE"),
        quote=shlex.quote,
        commands=Commands(recipe, typed),
        inherited={n: v if v is None else shlex.quote(v) for n, v in inherited.items()},
        prelude=recipe.prelude,
        ranks=plan.world if recipe.per_pe else (),
        world=plan.pes,
        processes=plan.pes if recipe.per_pe or recipe.launcher else 1,
        spare=_LAUNCHER_SECONDS,
        seconds=round(start + seconds),
        exit_codes=plan.startup.exit_codes,
        status=_STATUSES,
        unjudged=unjudged,
    )


def by_hand(
    recipe: Recipe, pes: int, variables: Mapping[str, str | None], typed: Collection[str]
) -> str:
    """Returns the environment, the build line and the launch line, for a reader to type."""
    commands = Commands(recipe, typed)
    given = {name: "..." if v is None else shlex.quote(v) for name, v in variables.items()}
    lines = [f"export {name}={value}" for name, value in (commands.environment | given).items()]
    launch = f"{commands.launcher} {commands.launch}".strip()
    if recipe.per_pe:
        launch = f"for pe in {' '.join(map(str, range(pes)))}; do {launch} $pe & done; wait"
    text = "\n".join([*lines, commands.build, *recipe.prelude, launch])
    for name, tool in commands.tools.items():
        text = text.replace(f'"${name}"', shlex.quote(tool))
    return text


@contextmanager
def staged(files: Mapping[str, str]) -> Iterator[Callable[[Mapping[str, str]], ScriptRun]]:
    """Gives a function that runs run.sh in an environment. The program is built only once."""
    with tempfile.TemporaryDirectory(prefix="shmemtest-", ignore_cleanup_errors=True) as name:
        for filename, text in files.items():
            Path(name, filename).write_text(text, encoding="utf-8")
        yield partial(_trial, Path(name))


def _trial(folder: Path, environment: Mapping[str, str]) -> ScriptRun:
    program, log, started = folder / "repro", folder / "repro.log", time.time()

    def reason_to_stop(elapsed: float) -> str:
        """run.sh makes its log once it has built the program, and has its own deadline after."""
        if not log.exists():
            return "did not finish building" if elapsed > tools.BUILD_SECONDS else ""
        return "flooded its log" if log.stat().st_size > subprocesses.MAX_OUTPUT_BYTES else ""

    command = ["sh", "run.sh", "--no-build"] if program.exists() else ["sh", "run.sh"]
    with subprocesses.cleanup_marker() as marker:
        variables = {**environment, "TMPDIR": str(folder), "LC_ALL": "C", **marker}
        ran = subprocesses.run_watched(command, folder, variables, reason_to_stop, _terminate)
    log.unlink(missing_ok=True)
    started = max(started, program.stat().st_mtime if program.exists() else 0)
    named = (name for name, code in _STATUSES.items() if code == ran.status)
    outcome = "cut" if ran.status is None else next(named, "crash")
    output = redacted(ran.output)[:_OUTPUT_READ].strip()
    return ScriptRun(outcome, ran.status, output, time.time() - started)


def _terminate(shell: subprocess.Popen[bytes]) -> None:
    """Send SIGTERM to run.sh and its direct children, but not to its whole process group.

    `timeout` passes the signal on to the launcher, which at a second one would abandon its PEs.
    """
    import psutil  # only an interrupt needs it, and it is slow to import

    with suppress(psutil.Error):
        children = psutil.Process(shell.pid).children
        shell.terminate()  # first, so that it starts nothing more
        for child in children():
            with suppress(psutil.Error):
                child.terminate()
    with suppress(subprocess.TimeoutExpired):
        shell.wait(_STOP_SECONDS)
