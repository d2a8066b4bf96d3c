"""A private daemon of CUDA's Multi-Process Service, which lets PEs share a GPU at once."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from shmemtest.backends.native.sources import RUNNER
from shmemtest.backends.native.tools import find_command, first_error
from shmemtest.errors import Unavailable


def control_program() -> str:
    advice = "it comes with the driver's compute utilities; or leave out --option mps=on"
    return find_command("nvidia-cuda-mps-control", "program", advice)[0]


@contextmanager
def private_daemon(folder: Path) -> Iterator[dict[str, str]]:
    """Yields the environment of its clients. A killed client spoils it, so use one per launch."""
    environment = {}
    for part in ("PIPE", "LOG"):
        path = folder / f"mps-{part.lower()}"
        path.mkdir()
        environment[f"CUDA_MPS_{part}_DIRECTORY"] = str(path)
    output = folder / "mps-output"
    with output.open("w") as log:
        keeper = subprocess.Popen(
            ["sh", RUNNER / "mps.sh", control_program()],
            env=os.environ | environment,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
    assert keeper.stdin and keeper.stdout
    with keeper:
        try:
            if not keeper.stdout.readline():
                reason = first_error(output.read_text(errors="replace"))
                raise Unavailable(f"the MPS daemon does not start: {reason}")
            yield environment
        finally:
            with suppress(BrokenPipeError):
                keeper.stdin.write(b"\n")
