"""The reference library's init and finalize, which OpenSHMEM 1.6 lets a program nest."""

from shmemtest.backends.reference.collectives import Collectives
from shmemtest.backends.reference.core import CallInfo
from shmemtest.backends.reference.fabric import Blocking, Misuse
from shmemtest.backends.reference.heap import Heap

_THREAD_MULTIPLE = 3


class Lifetime(Collectives, Heap):
    """Counts the calls of init and finalize. The first init happens before any plan runs."""

    starts = 1

    def init_again(self, call: CallInfo) -> None:
        self.starts += 1

    def init_thread_again(self, call: CallInfo, requested: int, provided: int) -> None:
        self.init_again(call)
        self.query_thread(call, provided)

    def inner_finalize(self, call: CallInfo) -> Blocking[None]:
        if self.starts < 2:
            raise Misuse("an inner finalize has no start of its own to undo (GEN-12)")
        self.starts -= 1
        return self.on_job(self.team_barrier, call)

    def finalize(self, call: CallInfo) -> Blocking[None]:
        yield from self.on_job(self.team_barrier, call)
        self.starts -= 1
        self.release_all()

    def release_all(self) -> None:
        for made in (self.blocks, self.teams, self.contexts):
            made.clear()

    def query_initialized(self, call: CallInfo, out: int) -> None:
        self.fabric.store(out, 4, self.starts)

    def query_thread(self, call: CallInfo, provided: int) -> None:
        self.fabric.store(provided, 4, _THREAD_MULTIPLE)
