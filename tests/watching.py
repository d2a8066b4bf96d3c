"""Starts shmemtest in the background, and finds whatever it leaves behind."""

import json
import os
import subprocess
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
from support import SHMEMTEST


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


class Watched:
    def __init__(self, folder, *arguments, prefix=(), env=None):
        self.temporary, self.path = Path(folder, "tmp"), Path(folder, "report.json")
        self.temporary.mkdir(parents=True)
        self.mark = uuid.uuid4().hex
        self.process = subprocess.Popen(
            [*prefix, *SHMEMTEST, *arguments, "--json", self.path],
            env={
                **os.environ,
                "TMPDIR": str(self.temporary),
                "WATCHED_RUN": self.mark,
                **(env or {}),
            },
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def processes(self):
        """All that it started, found by their environment, so that orphans count."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("WATCHED_RUN") == self.mark:
                    found.append(process)
        return [process for process in found if process.pid != self.process.pid]

    def runners(self):
        """The processes that hold a mailbox and whose parent, a worker, does too."""
        mailed = {}
        for process in self.processes():
            with suppress(psutil.Error, OSError):
                if "shmemtest-mailbox" in Path(f"/proc/{process.pid}/maps").read_text():
                    mailed[process] = process.parent()
        return [process for process, parent in mailed.items() if parent in mailed]

    def segments(self):
        """The files under /dev/shm that its processes have mapped."""
        paths = set()
        for process in self.processes():
            with suppress(psutil.Error):
                paths.update(m.path for m in process.memory_maps() if "/dev/shm/" in m.path)
        return paths

    def finish(self, seconds=120):
        self.output = self.process.communicate(timeout=seconds)[0]
        return self.process.returncode

    def report(self):
        return json.loads(self.path.read_text())

    def leftovers(self):
        return [*self.processes(), *self.temporary.iterdir()]
