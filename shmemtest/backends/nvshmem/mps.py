"""A private daemon of CUDA's Multi-Process Service, which lets PEs share a GPU at once."""

import os
import select
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from shmemtest.backends.native.tools import end_group, first_error, needed_command
from shmemtest.errors import Unusable

START_SECONDS, STOP_SECONDS = 60, 30


def control_program() -> str:
    advice = "it comes with the driver's compute utilities; or leave out --option mps=on"
    return needed_command("nvidia-cuda-mps-control", "program", advice)[0]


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

    def stop(self) -> None:
        keeper, self._keeper, self._sound = self._keeper, None, False
        if keeper:
            with keeper:
                with suppress(subprocess.TimeoutExpired):
                    keeper.communicate(b"\n", STOP_SECONDS)
                end_group(keeper)

    def _start(self) -> None:
        control = control_program()
        folder = tempfile.mkdtemp(prefix="shmemtest-mps-")
        for part in ("PIPE", "LOG"):
            path = Path(folder, part.lower())
            path.mkdir()
            self._environment[f"CUDA_MPS_{part}_DIRECTORY"] = str(path)
        keeper = subprocess.Popen(
            ["sh", Path(__file__).with_name("mps.sh"), control, folder],
            env=os.environ | self._environment,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            assert keeper.stdout
            if not select.select([keeper.stdout], [], [], START_SECONDS)[0]:
                raise Unusable(f"the MPS daemon does not start within {START_SECONDS} s")
            if (said := keeper.stdout.read(4000).decode(errors="replace")) != "ready\n":
                raise Unusable(f"the MPS daemon does not start: {first_error(said)}")
        except BaseException:
            with keeper:
                end_group(keeper)
            shutil.rmtree(folder, ignore_errors=True)
            raise
        self._keeper = keeper
