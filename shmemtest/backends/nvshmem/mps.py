"""A private daemon of CUDA's Multi-Process Service, which lets PEs share a GPU at once."""

import os
import subprocess
import tempfile
from pathlib import Path

from shmemtest.backends.native.tools import find_command, first_error
from shmemtest.errors import Unavailable


def control_program() -> str:
    advice = "it comes with the driver's compute utilities; or leave out --option mps=on"
    return find_command("nvidia-cuda-mps-control", "program", advice)[0]


class PrivateDaemon:
    """A killed client spoils its server, so a launch gets a new one unless the last ended well."""

    def __init__(self) -> None:
        self._keeper: subprocess.Popen[bytes] | None = None
        self._environment: dict[str, str] = {}
        self._sound = False

    def for_launch(self) -> dict[str, str]:
        """The environment of its clients."""
        if not self._sound:
            self.stop()
            self._start()
        self._sound = False
        return self._environment

    def keep(self) -> None:
        self._sound = self._keeper is not None

    def stop(self) -> str:
        """Returns what the keeper has printed."""
        keeper, self._keeper, self._sound = self._keeper, None, False
        return keeper.communicate(b"\n")[0].decode(errors="replace") if keeper else ""

    def _start(self) -> None:
        control = control_program()
        folder = tempfile.mkdtemp(prefix="shmemtest-mps-")
        for part in ("PIPE", "LOG"):
            path = Path(folder, part.lower())
            path.mkdir()
            self._environment[f"CUDA_MPS_{part}_DIRECTORY"] = str(path)
        self._keeper = subprocess.Popen(
            ["sh", Path(__file__).with_name("mps.sh"), control, folder],
            env=os.environ | self._environment,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert self._keeper.stdout
        if (line := self._keeper.stdout.readline().decode(errors="replace")) != "ready\n":
            raise Unavailable(f"the MPS daemon does not start: {first_error(line + self.stop())}")
