"""Runs a private daemon of CUDA's Multi-Process Service (MPS), so that PEs can share a GPU."""

import os
import select
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import ceil
from pathlib import Path

from shmemtest.backends.base import Backend, Settings
from shmemtest.backends.native.tools import first_error, needed_command
from shmemtest.backends.subprocesses import end_group
from shmemtest.errors import Unusable

START_SECONDS, STOP_SECONDS = 60, 30
_MOST_LAUNCHES = 6  # of up to 8 PEs each, since an MPS server takes 48 clients


def control_program() -> str:
    advice = "it comes with the driver's compute utilities; or leave out --option mps=on"
    return needed_command("nvidia-cuda-mps-control", "program", advice)[0]


def equal_shares(pes: int, gpus: int) -> dict[str, str]:
    """Return the variable that gives the PEs on one GPU equal shares of its threads."""
    on_one_gpu = ceil(pes / max(1, gpus))
    return {"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": str(max(1, 100 // on_one_gpu))}


class PrivateDaemon:
    """An MPS daemon that is restarted for each launch, unless the last launch ended well.

    A client that is killed can leave the MPS server unusable. A forked process uses the daemon of
    its parent, which alone restarts it.
    """

    def __init__(self) -> None:
        self._script: subprocess.Popen[bytes] | None = None  # mps.sh, which owns the daemon
        self._environment: dict[str, str] = {}
        self._reusable = False
        self._owner = os.getpid()

    def for_launch(self) -> dict[str, str]:
        """Start the daemon if needed, and return the variables that its clients need."""
        if not self._reusable and os.getpid() == self._owner:
            self.stop()
            self._start()
        self._reusable = False
        return self._environment

    def keep(self) -> None:
        """Note that the launch ended well, so that the next one may reuse the daemon."""
        self._reusable = self._script is not None

    def stop(self) -> None:
        script, self._script, self._reusable = self._script, None, False
        if script:
            with script:
                with suppress(subprocess.TimeoutExpired):
                    script.communicate(b"\n", STOP_SECONDS)
                end_group(script)

    def _start(self) -> None:
        control = control_program()
        folder = tempfile.mkdtemp(prefix="shmemtest-mps-")
        for part in ("PIPE", "LOG"):
            path = Path(folder, part.lower())
            path.mkdir()
            self._environment[f"CUDA_MPS_{part}_DIRECTORY"] = str(path)
        script = subprocess.Popen(
            ["sh", Path(__file__).with_name("mps.sh"), control, folder],
            env=os.environ | self._environment,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            assert script.stdout
            if not select.select([script.stdout], [], [], START_SECONDS)[0]:
                raise Unusable(f"the MPS daemon does not start within {START_SECONDS} s")
            if (said := script.stdout.read(4000).decode(errors="replace")) != "ready\n":
                raise Unusable(f"the MPS daemon does not start: {first_error(said)}")
        except BaseException:
            with script:
                end_group(script)
            shutil.rmtree(folder, ignore_errors=True)
            raise
        self._script = script


class MpsBackend(Backend):
    """A backend whose option `mps` lets PEs share a GPU. With `mps=on` it runs the daemon."""

    mps_choices: tuple[str, ...] = ("off", "on")

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._daemon = PrivateDaemon()

    @property
    def _mps(self) -> str:
        return self.choice("mps", self.mps_choices)

    def _client_variables(self) -> dict[str, str]:
        """Return the variables that a launch needs to find our daemon, if we run one."""
        return self._daemon.for_launch() if self._mps == "on" else {}

    @property
    def launches_at_once(self) -> int:
        """Only under MPS do kernels of several processes run at once."""
        return _MOST_LAUNCHES if self._mps == "on" and not self.settings.launcher else 1

    @property
    def launches_fail_together(self) -> bool:
        return self._mps != "off"

    @property
    def can_isolate(self) -> bool:
        return self._mps == "on"

    @contextmanager
    def isolated(self) -> Iterator[None]:
        """Clients of different daemons take turns on the GPU, and survive each other's faults."""
        shared, self._daemon = self._daemon, PrivateDaemon()
        try:
            yield
        finally:
            self._daemon.stop()
            self._daemon = shared

    def before_side_by_side(self) -> None:
        self._client_variables()

    def ended_well(self) -> None:
        self._daemon.keep()

    def close(self) -> None:
        self._daemon.stop()
