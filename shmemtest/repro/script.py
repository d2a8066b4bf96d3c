"""run.sh, and what happens when it is run."""

import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from shmemtest.backends.recipe import GpuSyntax, Recipe
from shmemtest.plan.data import PlanData
from shmemtest.repro.text import TEMPLATES
from shmemtest.suite.result import Result
from shmemtest.templates import render
from shmemtest.text import counted

_STATUSES = {"pass": 0, "fail": 1, "skipped": 77, "timeout": 124, "unbuilt": 125}
"""Of run.sh. Any other is a crash."""
_START_SECONDS = 5
_OUTPUT_READ = 1 << 20


class Trial(NamedTuple):
    outcome: str  # pass, fail, crash or timeout as for a case; or unbuilt, or skipped
    status: int
    output: str
    seconds: float  # without the build

    def matches(self, result: Result) -> bool:
        return self.outcome == ("unbuilt" if result.unbuilt else result.status)


def source_name(recipe: Recipe) -> str:
    return f"repro.{recipe.syntax.suffix}"


def script(recipe: Recipe, plan: PlanData, seconds: float) -> str:
    """`seconds` is ample for the program's work; past that and its start, it has hung."""
    start = _START_SECONDS * (6 if isinstance(recipe.syntax, GpuSyntax) else 1)
    return render(
        TEMPLATES / "run.sh.j2",
        source=source_name(recipe),
        pes=counted(plan.pes, "PE"),
        environment={name: shlex.quote(value) for name, value in recipe.environment.items()},
        build=shlex.join(recipe.build),
        launch=shlex.join([*recipe.launcher, *recipe.launch]),
        prelude=recipe.prelude,
        ranks=plan.world if recipe.per_pe else (),
        seconds=round(start + seconds),
        exit_codes=plan.startup.exit_codes,
        status=_STATUSES,
    )


def trials_of(files: dict[str, str]) -> Generator[Trial, None, None]:
    """Builds once and runs again and again, in a folder that takes with it all that is made."""
    with tempfile.TemporaryDirectory(prefix="shmemtest-", ignore_cleanup_errors=True) as name:
        folder, program = Path(name), Path(name, "repro")
        for filename, text in files.items():
            (folder / filename).write_text(text, encoding="utf-8")
        while True:
            started = time.time()
            status, output = _run(folder, ["--no-build"] * program.exists())
            started = max(started, program.stat().st_mtime if program.exists() else 0)
            outcome = next((name for name, code in _STATUSES.items() if code == status), "crash")
            yield Trial(outcome, status, output.strip(), time.time() - started)


def _run(folder: Path, arguments: list[str]) -> tuple[int, str]:
    with (folder / "output").open("w+", errors="replace") as log:
        shell = subprocess.Popen(
            ["sh", "run.sh", *arguments],
            cwd=folder,
            env=os.environ | {"TMPDIR": str(folder), "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            shell.wait()
        except KeyboardInterrupt:
            _stop(shell)
            raise
        finally:
            with suppress(ProcessLookupError):  # what a wrapper script has left running
                os.killpg(shell.pid, signal.SIGTERM)
        log.seek(0)
        return shell.returncode, log.read(_OUTPUT_READ)


def _stop(shell: "subprocess.Popen[bytes]") -> None:
    """A launcher must get one SIGTERM, from `timeout`: at a second it abandons its PEs."""
    import psutil  # only an interrupt needs it, and it is slow to import

    shell.terminate()  # first, so that it starts nothing more
    with suppress(psutil.Error):
        for child in psutil.Process(shell.pid).children():
            with suppress(psutil.Error):
                child.terminate()
    shell.wait()
