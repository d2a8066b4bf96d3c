"""run.sh, and what happens when it is run."""

import os
import re
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from shmemtest.backends.dialect import GpuDialect, Recipe
from shmemtest.plan.plan import Plan
from shmemtest.repro.text import render
from shmemtest.suite.result import Result
from shmemtest.text import counted

_HUNG, _UNBUILT = 124, 125
_COMPLAINT = re.compile(r"^(PE \d+: .*|the exit status .*), expected ", re.MULTILINE)
_START_SECONDS = 5
_OUTPUT_READ = 1 << 20


class Trial(NamedTuple):
    outcome: str  # pass, fail, crash or timeout as for a case; or unbuilt, or skipped
    status: int
    output: str

    def matches(self, result: Result) -> bool:
        unbuilt = result.cause.endswith("does not build")
        return self.outcome == ("unbuilt" if unbuilt else result.status)


def source_name(recipe: Recipe) -> str:
    return f"repro.{recipe.dialect.suffix}"


def script(recipe: Recipe, plan: Plan, seconds: float) -> str:
    """`seconds` is ample for the program's work; past that and its start, it has hung."""
    start = _START_SECONDS * (6 if isinstance(recipe.dialect, GpuDialect) else 1)
    return render(
        "run.sh.j2",
        source=source_name(recipe),
        pes=counted(plan.pes, "PE"),
        environment={name: shlex.quote(value) for name, value in recipe.environment.items()},
        build=shlex.join(recipe.build),
        launch=shlex.join(recipe.launch),
        prelude=recipe.prelude,
        ranks=plan.world if recipe.per_pe else (),
        seconds=round(start + seconds),
        exit_codes=plan.startup.exit_codes,
        hung=_HUNG,
        unbuilt=_UNBUILT,
    )


def try_out(files: dict[str, str]) -> Trial:
    """Runs run.sh in a folder of its own, so that nothing that it makes is left behind."""
    with tempfile.TemporaryDirectory(prefix="shmemtest-", ignore_cleanup_errors=True) as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        status, output = _run(Path(folder))
    usual = {0: "pass", _HUNG: "timeout", _UNBUILT: "unbuilt"}.get(status)
    outcome = usual or ("fail" if _COMPLAINT.search(output) else "crash")
    if "nothing was tested" in output:
        outcome = "skipped"
    return Trial(outcome, status, output.strip())


def _run(folder: Path) -> tuple[int, str]:
    with (folder / "output").open("w+", errors="replace") as log:
        shell = subprocess.Popen(
            ["sh", "run.sh"],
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
            os.killpg(shell.pid, signal.SIGTERM)  # not SIGKILL: a launcher must end its PEs
            shell.wait()
            raise
        log.seek(0)
        return shell.returncode, log.read(_OUTPUT_READ)
