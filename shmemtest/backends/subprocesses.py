"""Runs other programs so that none can hang us, fill our memory or be left behind.

Compilers, probes, the minimal programs of a diagnosis and a reproducer's run.sh all go through
`run_watched`. The PEs of a test run do not: the supervisor watches those step by step.
"""

import os
import selectors
import signal
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from shmemtest.backends.launch_failure import Ending

MAX_OUTPUT_BYTES = 64 << 20  # enough for a library's preprocessed headers
_GRACE_SECONDS, _POLL_SECONDS = 2, 0.05
_MARKER = "SHMEMTEST_TRIAL"


class ProcessResult(NamedTuple):
    """How a watched program ended, and what it printed."""

    status: int | None  # None if we stopped it, or it never started
    output: str
    stop_reason: str = ""  # why there is no status, such as "did not end within 5 s"

    @property
    def ending(self) -> str:
        """The words that follow the program's name in a message, as in "exited with status 1"."""
        return str(Ending(self.status, self.stop_reason))


def terminate_group(leader: subprocess.Popen[bytes]) -> None:
    """Send SIGTERM to a process group and wait briefly, so that a launcher can end its PEs."""
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(leader.pid, signal.SIGTERM)
        leader.wait(_GRACE_SECONDS)


def end_group(
    leader: subprocess.Popen[bytes],
    terminate: Callable[[subprocess.Popen[bytes]], None] = terminate_group,
) -> None:
    """Kill a process group. If its leader still runs, `terminate` first asks it to end."""
    try:
        if leader.poll() is None:
            terminate(leader)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader.pid, signal.SIGKILL)


def run_watched(
    command: Sequence[str | Path],
    folder: Path | None,
    environment: Mapping[str, str],
    reason_to_stop: Callable[[float], str],
    terminate: Callable[[subprocess.Popen[bytes]], None] = terminate_group,
) -> ProcessResult:
    """Run a program in a process group of its own, collect its output, and then kill the group.

    `reason_to_stop` is called many times a second with the seconds that have passed. The program
    is stopped once that returns any text, or once it has printed more than MAX_OUTPUT_BYTES.
    """
    try:
        process = subprocess.Popen(
            command,
            bufsize=0,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        return ProcessResult(None, "", f"cannot be started: {error.strerror}")
    output = bytearray()
    with process:
        try:
            reason = _read_until_exit(process, output, reason_to_stop)
        finally:
            end_group(process, terminate)
    return ProcessResult(
        None if reason else process.returncode, output.decode(errors="replace"), reason
    )


def _read_until_exit(
    process: subprocess.Popen[bytes], output: bytearray, reason_to_stop: Callable[[float], str]
) -> str:
    """Append what the process prints to `output`. Return why it must be stopped, or "" if it ended.

    We wait for the process and not for the end of its pipe, which a daemon may have inherited.
    """
    assert process.stdout
    started = time.monotonic()
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while True:
            ended = process.poll() is not None
            ready = selector.select(0 if ended else _POLL_SECONDS)
            chunk = process.stdout.read(1 << 20) if ready else b""
            output += chunk
            if len(output) > MAX_OUTPUT_BYTES:
                return f"printed more than {MAX_OUTPUT_BYTES >> 20} MiB"
            if ended and not chunk:
                return ""
            if reason := reason_to_stop(time.monotonic() - started):
                return reason
            if ready and not chunk:  # it has closed its output, so `select` no longer waits
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)


@contextmanager
def cleanup_marker() -> Iterator[dict[str, str]]:
    """Yield a unique environment variable, and afterwards kill every process that has it.

    This reaches a launcher's daemons, which leave their process group.
    """
    marker = uuid.uuid4().hex
    try:
        yield {_MARKER: marker}
    finally:
        import psutil  # only a launch needs it, and it is slow to import

        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get(_MARKER) == marker:
                    process.kill()
