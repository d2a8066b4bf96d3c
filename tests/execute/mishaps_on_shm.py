"""Loaded as a plug-in, it does to backend `shm` what data/mishap.c does to a real library."""

import os
import signal
from pathlib import Path

import psutil

from shmemtest.backends.mailbox import LOAD, STORE
from shmemtest.backends.reference.library import Reference
from shmemtest.backends.reference.shm import _ShmRunner


def meet(mishap):
    if mishap == "crash":
        signal.raise_signal(signal.SIGSEGV)
    if mishap == "early exit":
        os._exit(0)
    worker = psutil.Process().parent()
    if mishap == "lost worker":
        worker.kill()
    if mishap == "failed launcher":  # shm has none; this is what the end of one does
        for each in sorted(worker.parent().children(), key=worker.__eq__):
            each.kill()
    for _ in range(16 * (mishap == "flood")):
        os.write(1, b"!" * (1 << 20))
    signal.pause()


def hook(owner, name, pe_of):
    real = getattr(owner, name)

    def hooked(self, *arguments):
        met = Path(os.environ["MISHAP_MET"])
        if pe_of(self, *arguments) == 1 and not met.exists():
            met.touch()
            meet(os.environ["MISHAP"])
        return real(self, *arguments)

    setattr(owner, name, hooked)


def pe_told(wanted):
    return lambda runner, command: runner._library.pe if command == wanted else None


hook(
    *{
        "start": (Reference, "__init__", lambda library, fabric, pe: pe),
        "load": (_ShmRunner, "_answer", pe_told(LOAD)),
        "case": (Reference, "put", lambda library, *_: library.pe),
        "check": (_ShmRunner, "_answer", pe_told(STORE)),
        "stop": (Reference, "barrier", lambda library: library.pe),
    }[os.environ["MISHAP_DURING"]]
)
