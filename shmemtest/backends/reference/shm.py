"""Backend `shm`: the reference library with a process per PE, over shared memory."""

import fcntl
import os
import resource
import select
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NoReturn

from shmemtest.backends import mailbox as protocol
from shmemtest.backends.base import Job, Processes
from shmemtest.backends.mailbox import Mailbox
from shmemtest.backends.python.interpreter import Lane, polling
from shmemtest.backends.python.runner import Runner
from shmemtest.backends.reference.backend import FAULT_HELP, ReferenceBackend
from shmemtest.backends.reference.core import sync_area_bytes
from shmemtest.backends.reference.fabric import Fabric, Misuse, Ready, Update, explain
from shmemtest.backends.reference.interpreter import ReferenceInterpreter
from shmemtest.backends.reference.library import GlobalExitCalled, Reference
from shmemtest.backends.reference.memory import AddressSpace, Crash

_YIELDS = 40  # how often a waiting PE offers its core before it starts to sleep
_SLEEP_STEP, _LONGEST_SLEEP = 2e-5, 2e-3
_PES_PER_CORE = 4
_EXIT_WORD = 0  # holds global_exit's status plus 1; no routine touches this page


class Shm(ReferenceBackend):
    """Forks a process for each PE. Every operation completes at once."""

    name = "shm"
    summary = "the built-in reference library: a process per PE over shared memory"
    options = {"fault": FAULT_HELP}
    harmless_options = ("fault",)
    defers = False

    def cores_needed(self, pes: int) -> float:
        """Its PEs sleep while they wait. Only an injected fault gives them a race to show."""
        return pes if self.fault else max(2, pes) / _PES_PER_CORE

    @contextmanager
    def launch(self, job: Job) -> Iterator[Processes]:
        with ExitStack() as stack:
            memory = AddressSpace(job, sync_area_bytes(job.pes))
            stack.callback(memory.close)
            exit_event = os.eventfd(0)
            stack.callback(os.close, exit_event)

            def runner(mailbox: Mailbox, worker: socket.socket) -> None:
                pe = mailbox.control.rank
                library = self.implementation(_SharedFabric(memory, job.seed + pe), pe)
                _ShmRunner(library, mailbox, worker, exit_event).serve()

            yield Processes(runner, spaces=memory.spaces)


class _SharedFabric(Fabric):
    """Adds the memory barriers and locks that concurrent processes need."""

    _mutex = threading.Lock()

    def _order(self, *_: object, **__: object) -> None:
        """Unlock and then lock a mutex, which is the nearest that Python has to a memory
        barrier."""
        with self._mutex:
            pass
        with self._mutex:
            pass

    fence = quiet = heard = watched = _order

    def announce(self, address: int, count: int) -> None:
        self._order()
        super().announce(address, count)

    def atomic(self, ctx: int, update: Update) -> int:
        """Update under the target PE's file lock, which the kernel frees if its holder dies."""
        descriptor, pe = self.memory.descriptor, update.region.address // self.memory.segment
        fcntl.lockf(descriptor, fcntl.LOCK_EX, 1, pe)
        try:
            return update.apply()
        finally:
            fcntl.lockf(descriptor, fcntl.LOCK_UN, 1, pe)


class _ShmRunner(Runner):
    """Takes the lanes in turns. The worker fills and checks the library's memory in place."""

    def __init__(
        self, library: Reference, mailbox: Mailbox, worker: socket.socket, exit_event: int
    ) -> None:
        super().__init__(mailbox, worker)
        self._library, self._words, self._exit_event = library, library.memory.words, exit_event
        self._events = select.poll()
        self._events.register(worker, select.POLLIN)
        self._events.register(exit_event, select.POLLIN)

    def start(self) -> ReferenceInterpreter:
        self.control.pe, self.control.pes = self._library.pe, self._library.pes
        return ReferenceInterpreter(self._library, self.mailbox)

    def stop(self) -> None:
        self.drive({0: self._library.barrier()})

    def idle(self, after: bytes) -> None:
        self._events.poll()
        self._follow_exit()

    def explain(self, error: Exception) -> tuple[bytes, str]:
        if isinstance(error, GlobalExitCalled):
            self._words[_EXIT_WORD] = error.code + 1
            os.eventfd_write(self._exit_event, 1)
            os._exit(error.code)
        if isinstance(error, Crash):
            _die(error.signal)
        if isinstance(error, ConnectionError):
            raise error
        if isinstance(error, Misuse) and type(self._library) is not Reference:
            _die(signal.SIGABRT)  # the injected fault misled a legal plan
        return protocol.BROKEN, explain(error)

    def drive(self, lanes: dict[int, Lane]) -> None:
        """Give each lane a step in turn, until all have ended."""
        waiting: dict[Lane, Ready | None] = dict.fromkeys(lanes.values())
        idle = 0
        while waiting:
            idle += 1
            progress = self.control.progress
            for lane, ready in list(waiting.items()):
                if ready is None or ready():
                    try:
                        waiting[lane] = next(lane)
                    except StopIteration:
                        del waiting[lane]
                    if ready is not None and ready is not polling:
                        idle = min(idle, 1)
            if progress != self.control.progress:
                idle = 0
            elif waiting and None not in waiting.values():
                self._back_off(idle)

    def _back_off(self, idle: int) -> None:
        self._follow_exit()
        if idle < _YIELDS:
            os.sched_yield()
            return
        time.sleep(min(_SLEEP_STEP * (idle - _YIELDS), _LONGEST_SLEEP))
        if any(events & select.POLLHUP for _, events in self._events.poll(0)):
            raise ConnectionResetError

    def _follow_exit(self) -> None:
        if self._words[_EXIT_WORD]:
            os._exit(self._words[_EXIT_WORD] - 1)


def _die(number: signal.Signals) -> NoReturn:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)
