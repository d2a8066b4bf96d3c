"""The runner of a `PythonBackend`: the program that each PE's worker starts."""

import json
import os
import select
import signal
import socket
import sys
from pathlib import Path

from shmemtest.backends import mailbox as protocol
from shmemtest.backends.base import Settings
from shmemtest.backends.mailbox import Mailbox
from shmemtest.backends.python import blame
from shmemtest.backends.python.backend import ORDERS, PythonBackend
from shmemtest.backends.python.binding_interpreter import BindingInterpreter
from shmemtest.backends.python.interpreter import Lane
from shmemtest.backends.python.runner import Runner
from shmemtest.backends.registry import open_backend
from shmemtest.errors import Unsupported

_SETTLING_TURNS = 1000


class BindingRunner(Runner):
    """Starts the library through its backend, and keeps it progressing between batches."""

    def __init__(self, backend: PythonBackend, mailbox: Mailbox, worker: socket.socket) -> None:
        super().__init__(mailbox, worker)
        self._backend = backend
        self._needs_progress = type(backend).progress is not PythonBackend.progress

    def start(self) -> BindingInterpreter:
        backend, control = self._backend, self.control
        backend.pe, backend.pes, backend.share = control.rank, control.ranks, self._share
        backend.start()
        control.pe, control.pes = backend.pe, backend.pes
        interpreter = BindingInterpreter(backend, self.mailbox)
        self._blocks = interpreter.blocks
        return interpreter

    def _share(self, data: bytes) -> bytes:
        place = self.control.unique_id
        place[: 1 + len(data)] = bytes([len(data)]) + data
        self.worker.sendall(protocol.SHARE_ID)
        self.worker.recv(1)
        return bytes(place[1 : 1 + place[0]])

    def stop(self) -> None:
        self._backend.stop()

    def drive(self, lanes: dict[int, Lane]) -> None:
        for lane in lanes.values():
            for _ in lane:
                os.sched_yield()  # it is polling, and the PE that it waits for may need this core

    def idle(self, after: bytes) -> None:
        while self._needs_progress and after == protocol.EXECUTE:
            if select.select([self.worker], [], [], 0)[0]:
                return
            self._backend.progress()
            os.sched_yield()

    def transfer(self, *, inwards: bool) -> None:
        for _ in range(_SETTLING_TURNS if self._needs_progress and not inwards else 0):
            self._backend.progress()  # a target may have to enter the library to see what has come
            self.control.progress += 1
        self._blocks.transfer(inwards=inwards)

    def explain(self, error: Exception) -> tuple[bytes, str]:
        if isinstance(error, Unsupported):
            return protocol.REFUSED, str(error) or "the backend does not support the call"
        if not blame.is_librarys(error, self._backend):
            return protocol.BROKEN, blame.mistake(error, self._backend)
        blame.print_traceback(error, self._backend)
        self.control.text = f"raised {blame.described(error)}".encode(errors="replace")[:300]
        sys.stderr.flush()
        os._exit(1)  # a library that finalizes at exit would wait for its peers there


def main() -> None:
    link, descriptor = map(int, os.environ["SHMEMTEST_LINK"].split(","))
    name, options, scratch = json.loads(os.environ[ORDERS])
    backend, mailbox = open_backend(name, Settings(options)), Mailbox.attached(descriptor)
    assert isinstance(backend, PythonBackend)
    backend.scratch, mailbox.control.reached = Path(scratch), protocol.REACHED.index("main")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    runner = BindingRunner(backend, mailbox, socket.socket(fileno=link))
    if not runner.serve():
        os._exit(1)
    mailbox.control.reached = protocol.REACHED.index("end")


if __name__ == "__main__":
    main()
