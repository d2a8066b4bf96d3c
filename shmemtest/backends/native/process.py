"""The C of the calls that a program makes beside the library's: gauges, fork, alarms and MPI."""

from collections.abc import Collection
from pathlib import Path

from shmemtest.templates import render

HEADERS = {
    r"\bMPI_\w+\(": "mpi.h",
    r"\bopendir\(": "dirent.h",
    r"\bmallinfo": "malloc.h",
    r"SIGKILL|SIGALRM": "signal.h",
    r"printf\(|\bfopen\(": "stdio.h",
    r"\bmalloc\(": "stdlib.h",
    r"\bprctl\(": "sys/prctl.h",
    r"\bsetitimer\(": "sys/time.h",
    r"WEXITSTATUS|\bwaitpid\(": "sys/wait.h",
    r"\b(usleep|_exit|sysconf)\(": "unistd.h",
}
"""The headers that this C may need, by a pattern that shows the need."""


def process_functions(names: Collection[str], gpu: str = "") -> str:
    """Return the functions with these names. `gpu` is the runtime's prefix, such as `cuda`.

    A runner needs none, since it has a macro for that.
    """
    template = Path(__file__).with_name("runner") / "process.c.j2"
    return render(template, helpers=names, runtime=f"{gpu}%s" if gpu else "GPU(%s)")
