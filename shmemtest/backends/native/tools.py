"""Finds a library's compiler and launcher, and runs its tools with a deadline."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

from shmemtest.backends.base import Job
from shmemtest.backends.subprocesses import ProcessResult, run_watched
from shmemtest.errors import BadInput, Unavailable, Unusable
from shmemtest.plan.data import Startup
from shmemtest.redaction import redacted

SPARE_HEAP = 64 << 20  # bytes of symmetric heap for the testers that call malloc
QUERY_SECONDS = 120  # the deadline of a short command, such as `cc --version`
PROBE_SECONDS = 20  # the deadline of a query whose answer a run can do without
BUILD_SECONDS = 3600  # for one compilation or link; a GPU's collectives take many minutes
_SHORTAGE = re.compile(
    r"^.*(No space left on device|Disk quota exceeded|Too many open files|Cannot allocate memory"
    r"|out of memory|Resource temporarily unavailable|Killed signal|command: Killed).*",
    re.MULTILINE,
)


def heap_setting(job: Job) -> str:
    """Return a value for the library's heap-size variable, such as `65M`."""
    needed = job.startup.heap_skip + job.startup.heap_room + job.footprint.heap + SPARE_HEAP
    return job.startup.heap_size or f"{(needed >> 20) + 1}M"


def startup_variables(startup: Startup) -> dict[str, str]:
    """Return the variables that tell a runner how to start, where that is not the usual way."""
    names = ("start_pes", "statics", "thread_level", "heap_skip", "mpi_first")
    chosen = {name: getattr(startup, name) for name in names}
    return {f"SHMEMTEST_{name.upper()}": str(value) for name, value in chosen.items() if value}


def unless_set(settings: Mapping[str, str]) -> dict[str, str]:
    """Return the settings that the user's own environment does not already make."""
    return {key: value for key, value in settings.items() if key not in os.environ}


def split_command(text: str, what: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise BadInput(f"{what} {text!r} is not a command line: {error}") from None
    if not words:
        raise BadInput(f"{what} is empty")
    return words


def find_command(text: str, what: str, advice: str, folder: Path | None = None) -> list[str]:
    """Split a command line, and find its program in `folder` or else on the PATH.

    If it is missing, raise `Unavailable` with `what` it is and `advice` on how to get it.
    """
    program, *arguments = split_command(text, what)
    found = shutil.which(program, path=folder)
    if found is None:
        where = f"in {folder}" if folder else "found"
        raise Unavailable(f"no {what} {program!r} {where}; {advice}")
    return [os.path.abspath(found), *arguments]


def needed_command(text: str, what: str, advice: str, folder: Path | None = None) -> list[str]:
    """Like `find_command`, but raise `Unusable`, since the library itself is installed."""
    try:
        return find_command(text, what, advice, folder)
    except Unavailable as reason:
        raise Unusable(*reason.args) from None


def user_launcher(template: str | None, pes: int) -> list[str]:
    """Return the command line of `--launcher` for this many PEs, or [] if none was given."""
    if not template:
        return []
    command = needed_command(template, "launcher", "check --launcher")
    return [word.replace("{pes}", str(pes)) for word in command]


def wrapped(runner: Path | str, wrap: str | None) -> list[str]:
    """Return the runner's command line, with the tool of `--wrap` before it if there is one."""
    return [*(needed_command(wrap, "tool", "check --wrap") if wrap else ()), str(runner)]


def wrap_variables(wrap: str | None) -> dict[str, str]:
    """Return what a `--wrap` of the form `env NAME=VALUE ...` sets, without running it."""
    program, *words = split_command(wrap, "tool") if wrap else [""]
    pairs = takewhile(lambda word: "=" in word and not word.startswith(("-", "=")), words)
    return dict(word.split("=", 1) for word in pairs) if Path(program).name == "env" else {}


class Tools:
    """Runs compilers and other tools from any thread, with these variables added to ours."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = {**os.environ, "LC_ALL": "C", **environment}
        self._interrupted = False

    def attempt(
        self, command: Sequence[str | Path], folder: Path | None, seconds: float
    ) -> ProcessResult:
        """Run a tool in `folder` for at most `seconds`, and return how it ended."""
        if self._interrupted:
            return ProcessResult(None, "", "was interrupted")

        def reason_to_stop(elapsed: float) -> str:
            if self._interrupted:
                return "was interrupted"
            return f"did not end within {seconds:g} s" if elapsed > seconds else ""

        # A compiler's temporary files go where they are removed even if it is killed.
        temporary = {"TMPDIR": str(folder)} if folder else {}
        return run_watched(command, folder, self._environment | temporary, reason_to_stop)

    def run(
        self, command: Sequence[str | Path], folder: Path | None = None, seconds: float = 0
    ) -> tuple[bool, str]:
        """Return whether a tool succeeded, and its output, or else how it ended."""
        ran = self.attempt(command, folder, seconds or QUERY_SECONDS)
        check_machine_sufficed(command[0], ran)
        if ran.status is None or (ran.status and not ran.output.strip()):
            return False, f"{command[0]} {ran.ending}"
        return ran.status == 0, ran.output

    def output(self, command: Sequence[str | Path], fails: str, folder: Path | None = None) -> str:
        """Return a tool's output. If it fails, raise `Unusable` with its name and `fails`."""
        succeeded, text = self.run(command, folder)
        if not succeeded:
            raise Unusable(f"{command[0]} {fails}: {first_error(text)}")
        return text

    @contextmanager
    def pool(self) -> Iterator[ThreadPoolExecutor]:
        """Yield a pool with a thread for each core. An exception stops every tool in it."""
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            try:
                yield pool
            except BaseException:
                self._interrupted = True
                raise


def check_machine_sufficed(tool: str | Path, ran: ProcessResult) -> None:
    """Raise `Unusable` if a tool was killed or lacked a resource: its input is not at fault."""
    if ran.status and ran.status < 0:
        raise Unusable(f"{tool} {ran.ending}")
    if ran.status and (found := _SHORTAGE.search(ran.output)):
        raise Unusable(f"{tool} met a limit of the machine: {found[0].strip()}")


def first_error(output: str) -> str:
    """Pick the line of a tool's output that best says why it failed."""
    lines = [line.strip() for line in redacted(output).splitlines() if line.strip(" -\t")]
    errors = (line for line in lines if "error" in line.lower() or "undefined" in line.lower())
    return next(errors, " ".join(lines[:3]) or "no output")[:300]
