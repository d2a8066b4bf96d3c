"""When nothing starts: two minimal programs tell the compiler, launcher and library apart."""

import re
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from shmemtest.backends.base import Backend, Job, Library
from shmemtest.backends.mailbox import Footprint
from shmemtest.backends.native.cache import temporary_folder
from shmemtest.backends.native.tools import QUERY_SECONDS, Tools, first_error
from shmemtest.backends.recipe import GpuSyntax, PythonSyntax, Recipe, SimulatorSyntax
from shmemtest.backends.subprocesses import ProcessResult, cleanup_marker
from shmemtest.execute.machine_limits import limit_met, scarce_resources
from shmemtest.plan.data import Startup
from shmemtest.redaction import redacted
from shmemtest.templates import render
from shmemtest.text import counted

Party = Literal["compiler", "launcher", "machine", "library", "shmemtest"]

_MARK = "minimal program: reached"
_PLAIN = f"#!/bin/sh\necho '{_MARK} main' >&2\n"
_SECONDS, _SECONDS_PER_PE, _GPU_FACTOR = 10, 0.25, 3
_MOST_OUTPUT_CHARACTERS = 4000


class Diagnosis(NamedTuple):
    """What the minimal programs have shown."""

    party: Party
    """Who is at fault: `shmemtest` if the minimal programs work. `--wrap` is the launcher."""
    text: str
    output: str


def diagnose(
    backend: Backend, library: Library, pes: int, *, seconds: float = 0
) -> Diagnosis | None:
    """Finds who is at fault when a job cannot start.

    It gives None for a backend that has no stand-alone programs. Each launch gets `seconds`.
    """
    recipe = backend.recipe(Job(pes, Footprint(0, 0, 0, 0), Startup(), Path(), 0))
    if recipe is None or recipe.foreign:
        return None
    recipe = recipe._replace(environment=backend.with_env(recipe.environment, Startup()))
    slowness = _GPU_FACTOR if recipe.syntax.starts_slowly else 1
    with temporary_folder() as folder:  # in the cache, which other hosts see too
        prober = _Prober(
            recipe, pes, folder, seconds or slowness * _SECONDS + _SECONDS_PER_PE * pes
        )
        return prober.diagnosis(f"{library.name} {library.version}".strip(), backend.settings.wrap)


def _verdict(party: Party, text: str, ran: ProcessResult) -> Diagnosis:
    start = redacted(ran.output)[: 4 * _MOST_OUTPUT_CHARACTERS]
    lines = (line for line in start.splitlines() if _MARK not in line)
    return Diagnosis(party, text, "\n".join(lines).strip()[:_MOST_OUTPUT_CHARACTERS])


def _reached(ran: ProcessResult, stage: str) -> int:
    return ran.output.count(f"{_MARK} {stage}")


class _Prober:
    def __init__(self, recipe: Recipe, pes: int, folder: Path, seconds: float) -> None:
        self._recipe, self._folder, self._seconds = recipe, folder, seconds
        self._simulated = isinstance(recipe.syntax, SimulatorSyntax)
        self._pes = 1 if self._simulated else pes

    def diagnosis(self, library: str, wrap: str | None) -> Diagnosis:
        recipe, pes = self._recipe, counted(self._pes, "PE")
        launcher = shlex.join(recipe.launcher)
        if launcher and (found := self._plain(["./repro"], f"The launcher ({launcher})")):
            return found
        built = self._build()
        if built.status != 0:
            why = first_error(built.output) if built.status and built.output else built.ending
            text = f"The compiler ({recipe.build[0]}) cannot build a minimal program: {why}"
            return _verdict("compiler", text, built)
        ran = self._launch(recipe.launch)
        sizes = {int(size) for size in re.findall(rf"{_MARK} init (\d+)", ran.output)}
        if launcher and sizes == {1} != {self._pes}:
            text = (
                f"The launcher ({launcher}) starts {self._pes} jobs of 1 PE, not one of {pes}. "
                f"It is probably not the one that belongs to {library}."
            )
            return _verdict("launcher", text, ran)
        ended = _reached(ran, "finalize") == self._pes
        if ran.status == 0 and ended and sizes == {self._pes}:
            return _verdict("shmemtest", f"A minimal program builds, and runs well on {pes}.", ran)
        if limit := limit_met(scarce_resources(self._pes), f"{ran.output}\n{ran.ending}"):
            return _verdict("machine", f"A minimal program on {pes} fails: {limit.text}.", ran)
        # A tool that got the program as far as the library has done its part.
        suspect = wrap and (ended or not _reached(ran, "main"))
        if suspect and (found := self._plain(recipe.launch, f"The tool of --wrap ({wrap})")):
            return found
        text = (
            f"A minimal program on {pes} fails {self._place(ran, sizes)}: the job {ran.ending}. "
            f"The compiler and the launcher work, so the fault lies in {library} or beneath it."
        )
        return _verdict("library", text, ran)

    def _place(self, ran: ProcessResult, sizes: set[int]) -> str:
        name = self._recipe.syntax.name
        if not _reached(ran, "main"):
            return "before main"
        if sizes - {self._pes}:
            return f"in {name('n_pes')}, which gives {min(sizes - {self._pes})}"
        # A PE that dies takes its peers along, wherever they are: trust the one that came furthest.
        if not sizes or (_reached(ran, "init") < self._pes and ran.status is None):
            return f"in {name('init')}"
        return "at exit" if _reached(ran, "finalize") == self._pes else f"in {name('finalize')}"

    def _plain(self, command: Sequence[str], suspect: str) -> Diagnosis | None:
        """What is wrong when a program that calls no library is started so."""
        program = self._folder / "repro"
        program.unlink(missing_ok=True)
        program.write_text(_PLAIN)
        program.chmod(0o755)
        ran = self._launch(command)
        program.unlink()
        started = _reached(ran, "main")
        if ran.status == 0 and started == self._pes:
            return None
        text = (
            f"{suspect} fails even with a program that uses no SHMEM: "
            f"it ran {started} of {counted(self._pes, 'PE')}, and the job {ran.ending}."
        )
        return _verdict("launcher", text, ran)

    def _build(self) -> ProcessResult:
        recipe = self._recipe
        (self._folder / f"repro.{recipe.syntax.suffix}").write_text(self._source())
        return Tools(recipe.environment).attempt(recipe.build, self._folder, QUERY_SECONDS)

    def _source(self) -> str:
        syntax, start = self._recipe.syntax, ""
        if isinstance(syntax, PythonSyntax):
            code = f'print(f"{_MARK} init {{lib.pes}}")\nlib.stop()\nprint("{_MARK} finalize")'
            first = ["import sys", "sys.stdout.reconfigure(line_buffering=True)"]
            return "\n".join([*first, f'print("{_MARK} main")', *syntax.opening(code), code])
        if isinstance(syntax, GpuSyntax):
            start = render(syntax.support, syntax=syntax, helpers=(), pes=self._pes)
        template = Path(__file__).with_name("minimal.c.j2")
        return render(template, syntax=syntax, start=start, simulated=self._simulated, mark=_MARK)

    def _launch(self, command: Sequence[str]) -> ProcessResult:
        recipe, program = self._recipe, str(self._folder / "repro")
        line = shlex.join([*recipe.launcher, *(program if w == "./repro" else w for w in command)])
        if recipe.per_pe:
            starts = [f'{line} {pe} & jobs="$jobs $!"' for pe in range(self._pes)]
            line = "\n".join(
                ["jobs= s=0", *starts, "for job in $jobs; do wait $job || s=$?; done; exit $s"]
            )
        with (
            tempfile.TemporaryDirectory(prefix="shmemtest-", ignore_cleanup_errors=True) as scratch,
            cleanup_marker() as mark,
        ):
            opening = ["trap 'wait; exit 130' TERM", f"export TMPDIR={shlex.quote(scratch)}"]
            script = "\n".join([*opening, *recipe.prelude, line])
            tools = Tools({**recipe.environment, **mark})
            return tools.attempt(["sh", "-c", script], self._folder, self._seconds)
