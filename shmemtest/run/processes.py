"""Starts the workers of a launch, and makes sure that they all end."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from shmemtest.backends.base import Processes
from shmemtest.plan.contract import Contract
from shmemtest.run import worker
from shmemtest.run.interrupts import SIGNALS

_CLUSTER_LAUNCHERS = {"srun", "aprun", "jsrun", "flux", "ibrun", "lrun"}
_HOST_FLAGS = {"H", "host", "hosts", "hostfile", "machinefile", "f", "rankfile"}
_ALLOCATIONS = ("SLURM_JOB_NODELIST", "PBS_NODEFILE", "LSB_HOSTS", "PE_HOSTFILE")
_OUTPUT_BYTES = 4000
_GRACE_SECONDS = 0.3


def spans_hosts(launcher: Sequence[str]) -> bool:
    """Whether workers may start on other hosts, so that loopback will not do."""
    flags = {word.lstrip("-").partition("=")[0] for word in launcher if word.startswith("-")}
    return bool(launcher) and (
        Path(launcher[0]).name in _CLUSTER_LAUNCHERS
        or not flags.isdisjoint(_HOST_FLAGS)
        or any(name in os.environ for name in _ALLOCATIONS)
    )


class WorkerProcesses:
    def __init__(self, scratch: Path) -> None:
        self._scratch, self._log = scratch, scratch / "output"
        self._forked: list[int] = []
        self._launcher: subprocess.Popen[bytes] | None = None

    def launch(self, processes: Processes, address: tuple[str, int], token: str) -> None:
        module = [sys.executable, "-P", "-m", worker.__name__, *map(str, address), token]
        temporary = {} if spans_hosts(processes.launcher) else {"TMPDIR": str(self._scratch)}
        with self._log.open("ab") as log:
            self._launcher = subprocess.Popen(
                [*processes.launcher, *module],
                env={**os.environ, **temporary, **processes.environment},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def fork(
        self,
        processes: Processes,
        contract: Contract,
        listener: socket.socket,
        token: str,
        pes: int,
    ) -> None:
        """Forking spares each worker the import of numpy."""
        function = processes.runner if callable(processes.runner) else None
        address = listener.getsockname()[:2]
        for rank in range(pes):
            if pid := os.fork():
                self._forked.append(pid)
                continue
            try:
                os.setsid()
                listener.close()
                for number in SIGNALS:
                    signal.signal(number, signal.SIG_DFL)
                log = os.open(self._log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
                for stream, source in enumerate((os.open(os.devnull, os.O_RDONLY), log, log)):
                    os.dup2(source, stream)
                worker.serve(address, token, rank, contract, function)
            finally:
                os._exit(1)

    def launcher_status(self, wait: float = 0) -> int | None:
        if self._launcher is None:
            return None
        with suppress(subprocess.TimeoutExpired):
            self._launcher.wait(wait)
        return self._launcher.returncode

    def any_ended(self) -> bool:
        options = os.WEXITED | os.WNOHANG | os.WNOWAIT
        ended = (os.waitid(os.P_PID, pid, options) for pid in self._forked)
        return self.launcher_status() is not None or any(ended)

    def output(self) -> str:
        """The start and the end of what the library and the launcher printed."""
        with suppress(FileNotFoundError), self._log.open("rb") as log:
            head = log.read(_OUTPUT_BYTES // 2)
            skip = log.seek(0, os.SEEK_END) > _OUTPUT_BYTES
            log.seek(-_OUTPUT_BYTES // 2, os.SEEK_END) if skip else log.seek(len(head))
            return (head + b"\n[...]\n" * skip + log.read()).decode(errors="replace").strip()
        return ""

    def forget_output(self) -> None:
        with suppress(FileNotFoundError):
            os.truncate(self._log, 0)

    def stop(self) -> None:
        """Call it once their connections are closed: a worker then ends its runner and itself."""
        deadline = time.monotonic() + _GRACE_SECONDS
        for pid in self._forked:
            while not os.waitpid(pid, os.WNOHANG)[0]:
                if time.monotonic() > deadline:
                    os.kill(pid, signal.SIGKILL)
                time.sleep(0.001)
        self._forked.clear()
        if self._launcher:
            self._stop_launcher(self._launcher)
            self._launcher = None

    @staticmethod
    def _stop_launcher(launcher: "subprocess.Popen[bytes]") -> None:
        import psutil  # only a launcher needs it, and it is slow to import

        family = []
        if launcher.poll() is None:
            family = psutil.Process(launcher.pid).children(recursive=True)
            launcher.terminate()  # first, so that it can reach its other hosts
            with suppress(subprocess.TimeoutExpired):
                launcher.wait(_GRACE_SECONDS if spans_hosts(launcher.args) else 0.02)  # type: ignore[arg-type]
        for pid in psutil.pids():  # orphans of a launcher that has ended keep its session
            with suppress(OSError, psutil.Error):
                if os.getsid(pid) == launcher.pid and pid != launcher.pid:
                    family.append(psutil.Process(pid))
        launcher.kill()
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        launcher.wait()
        deadline = time.monotonic() + 1
        for process in family:  # the scratch folder can go only once nobody writes to it
            with suppress(psutil.Error):
                while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                    time.sleep(0.001)
