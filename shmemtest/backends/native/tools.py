"""Finding and running a library's compiler and launcher."""

import os
import selectors
import shlex
import shutil
import signal
import subprocess
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import IO, NamedTuple

from shmemtest.backends.base import Job
from shmemtest.errors import BadInput, Unavailable, Unusable

SPARE_HEAP = 64 << 20  # for the testers that allocate
QUERY_SECONDS = 120  # for a tool that only tells something
PROBE_SECONDS = 20  # for one whose answer a run can do without
BUILD_SECONDS = 3600  # for one compilation or link; a GPU's collectives take many minutes
MOST_OUTPUT = 64 << 20  # a library's preprocessed headers must fit
_GRACE_SECONDS, _POLL_SECONDS = 2, 0.05
_MARK = "SHMEMTEST_TRIAL"


def heap_setting(job: Job) -> str:
    return job.startup.heap_size or f"{(job.footprint.heap + SPARE_HEAP >> 20) + 1}M"


def unless_set(settings: Mapping[str, str]) -> dict[str, str]:
    """The user's own environment wins."""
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
    """A command line whose program exists, in `folder` if one is given or else on the PATH."""
    program, *arguments = split_command(text, what)
    found = shutil.which(program, path=folder)
    if found is None:
        raise Unavailable(
            f"no {what} {program!r} {f'in {folder}' if folder else 'found'}; {advice}"
        )
    return [os.path.abspath(found), *arguments]


def needed_command(text: str, what: str, advice: str, folder: Path | None = None) -> list[str]:
    """As `find_command`, once the library itself has been found."""
    try:
        return find_command(text, what, advice, folder)
    except Unavailable as reason:
        raise Unusable(*reason.args) from None


def user_launcher(template: str, pes: int) -> list[str]:
    command = needed_command(template, "launcher", "check --launcher")
    return [word.replace("{pes}", str(pes)) for word in command]


def wrapped(runner: Path | str, wrap: str | None) -> list[str]:
    return [*(needed_command(wrap, "tool", "check --wrap") if wrap else ()), str(runner)]


def wrap_variables(wrap: str | None) -> dict[str, str]:
    """What a `--wrap` of the form `env NAME=VALUE ...` sets. The wrapper itself is not run."""
    program, *words = split_command(wrap, "tool") if wrap else [""]
    pairs = takewhile(lambda word: "=" in word and not word.startswith(("-", "=")), words)
    return dict(word.split("=", 1) for word in pairs) if Path(program).name == "env" else {}


class Ran(NamedTuple):
    status: int | None  # None if it was cut short, or never started
    output: str
    mishap: str = ""  # then what it did, such as "did not end within 5 s"

    @property
    def ending(self) -> str:
        if self.status is None:
            return self.mishap
        if self.status < 0:
            return f"was killed by signal {-self.status}"
        return f"exited with status {self.status}"


class Tools:
    """Runs tools from any thread, each with a deadline and a cap on its output."""

    def __init__(self, environment: Mapping[str, str], *, inherit: bool = True) -> None:
        self._environment = {**(os.environ if inherit else {}), "LC_ALL": "C", **environment}
        self._stopped = False

    def run(
        self, command: Sequence[str | Path], folder: Path | None = None, seconds: float = 0
    ) -> tuple[bool, str]:
        """Whether it succeeded, and what it printed; or, if it was cut short, why."""
        ran = self.attempt(command, folder, seconds or QUERY_SECONDS)
        if ran.status is None or (ran.status and not ran.output.strip()):
            return False, f"{command[0]} {ran.ending}"
        return ran.status == 0, ran.output

    def attempt(self, command: Sequence[str | Path], folder: Path | None, seconds: float) -> Ran:
        if self._stopped:
            return Ran(None, "", "was interrupted")
        # A compiler's temporary files go where they are removed even if it is killed.
        temporary = {"TMPDIR": str(folder)} if folder else {}
        try:
            process = subprocess.Popen(
                command,
                bufsize=0,
                cwd=folder,
                env=self._environment | temporary,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            return Ran(None, "", f"cannot be started: {error.strerror}")
        output = bytearray()
        with process:
            try:
                assert process.stdout
                mishap = self._follow(process, process.stdout, output, seconds)
            finally:
                end_group(process)
        return Ran(None if mishap else process.returncode, output.decode(errors="replace"), mishap)

    def _follow(
        self, process: "subprocess.Popen[bytes]", pipe: IO[bytes], output: bytearray, seconds: float
    ) -> str:
        """Reads until the tool ends, which a daemon that it leaves with the pipe cannot delay."""
        deadline = time.monotonic() + seconds
        with selectors.DefaultSelector() as selector:
            selector.register(pipe, selectors.EVENT_READ)
            while not self._stopped:
                ended = process.poll() is not None
                ready = selector.select(0 if ended else _POLL_SECONDS)
                chunk = pipe.read(1 << 20) if ready else b""
                output += chunk
                if len(output) > MOST_OUTPUT:
                    return f"printed more than {MOST_OUTPUT >> 20} MiB"
                if ended and not chunk:
                    return ""
                if time.monotonic() > deadline:
                    return f"did not end within {seconds:g} s"
                if ready and not chunk:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(_POLL_SECONDS)
        return "was interrupted"

    def stop(self) -> None:
        """Ends what other threads are running, and lets them start nothing more."""
        self._stopped = True


def end_group(leader: "subprocess.Popen[bytes]") -> None:
    """Ends a process group. One SIGTERM comes first, so that a launcher can end its PEs."""
    try:
        if leader.poll() is None:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(leader.pid, signal.SIGTERM)
                leader.wait(_GRACE_SECONDS)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader.pid, signal.SIGKILL)


@contextmanager
def marked() -> Iterator[dict[str, str]]:
    """A variable for a launch's environment. Whatever has it is killed at the end, daemons too."""
    mark = uuid.uuid4().hex
    try:
        yield {_MARK: mark}
    finally:
        import psutil  # only a launch needs it, and it is slow to import

        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(_MARK) == mark:
                    process.kill()


def first_error(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip(" -\t")]
    errors = (line for line in lines if "error" in line.lower() or "undefined" in line.lower())
    return next(errors, " ".join(lines[:3]) or "no output")[:300]
