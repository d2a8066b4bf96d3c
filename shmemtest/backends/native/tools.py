"""Finding and running a library's compiler and launcher."""

import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from shmemtest.backends.base import Job
from shmemtest.errors import BadInput, Unavailable

SPARE_HEAP = 64 << 20  # for the testers that allocate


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


def user_launcher(template: str, pes: int) -> list[str]:
    command = find_command(template, "launcher", "check --launcher")
    return [word.replace("{pes}", str(pes)) for word in command]


def wrapped(runner: Path | str, wrap: str | None) -> list[str]:
    return [*(find_command(wrap, "tool", "check --wrap") if wrap else ()), str(runner)]


class Tools:
    """Runs tools from any thread, and can end them all."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = {**os.environ, "LC_ALL": "C", **environment}
        self._running: set[int] = set()
        self._stopped = False

    def run(self, command: Sequence[str | Path], folder: Path | None = None) -> tuple[bool, str]:
        """Whether it succeeded, and what it printed."""
        if self._stopped:
            return False, "interrupted"
        # A compiler's temporary files go where they are removed even if it is killed.
        temporary = {"TMPDIR": str(folder)} if folder else {}
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=self._environment | temporary,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            return False, f"{command[0]}: {error.strerror}"
        self._running.add(process.pid)
        try:
            output = process.communicate()[0]
        except BaseException:
            self.stop()
            raise
        finally:
            self._running.discard(process.pid)
        return process.returncode == 0, output

    def stop(self) -> None:
        self._stopped = True
        for pid in list(self._running):
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)


def first_error(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip(" -\t")]
    errors = (line for line in lines if "error" in line.lower() or "undefined" in line.lower())
    return next(errors, " ".join(lines[:3]) or "no output")[:300]
