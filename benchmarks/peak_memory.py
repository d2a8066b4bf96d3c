"""The most memory that any supervisor, worker and runner holds in a run.

python benchmarks/peak_memory.py [ARGUMENTS OF `shmemtest run`]

A launcher's children are not ours to wait for, so this reads the kernel's high-water mark of each
process while it lives. The mark includes the shared pages that the process has touched.
"""

import re
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil
from harness import SHMEMTEST


def role(process: psutil.Process, supervisor: psutil.Process) -> str | None:
    if process == supervisor:
        return "supervisor"
    parent, command = process.parent(), process.cmdline()
    if parent and parent != supervisor and role(parent, supervisor) == "worker":
        return "runner"
    launched = command[2:4] == ["-m", "shmemtest.execute.worker"]
    return "worker" if launched or command == supervisor.cmdline() else None


def main(*arguments: str) -> None:
    run = psutil.Popen([*SHMEMTEST, "run", *arguments], stdin=subprocess.DEVNULL)
    supervisor = psutil.Process(run.pid)
    peaks: defaultdict[str, dict[psutil.Process, int]] = defaultdict(dict)
    while run.poll() is None:
        for process in (supervisor, *supervisor.children(recursive=True)):
            with suppress(psutil.Error, OSError):
                mark = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
                if mark and (name := role(process, supervisor)):
                    peaks[name][process] = int(mark[1]) * 1024
        time.sleep(0.1)
    for name, sizes in peaks.items():
        print(f"{name}: at most {max(sizes.values()) / 1e6:.0f} MB, of {len(sizes)} seen")


if __name__ == "__main__":
    main(*sys.argv[1:])
