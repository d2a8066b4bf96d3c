"""The process on each PE: it starts the runner, feeds it batches and checks its memory."""

import ctypes
import gc
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from shmemtest.backends import mailbox as protocol
from shmemtest.backends.mailbox import Footprint, Mailbox
from shmemtest.plan.contract import Contract
from shmemtest.run.batch import LoadedBatch, Request
from shmemtest.run.channel import Channel, Record
from shmemtest.suite.registry import testers

RunnerFunction = Callable[[Mailbox, socket.socket], None]
BEAT_SECONDS = 0.1
_UNANSWERED_MS = 30_000  # a worker that is cut off from the supervisor ends after this
_RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID")
_PR_SET_PDEATHSIG = 1


class _RunnerGone(Exception):
    """The runner will take no more commands, and the supervisor has been told why."""


class Worker:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._inbox: deque[Record] = deque()
        self._link, self._runner_end = socket.socketpair()
        self._runner = 0
        self._batch: LoadedBatch | None = None

    def serve(self, contract: Contract | None, function: RunnerFunction | None) -> None:
        job = self._order(watch_runner=False)
        self._mailbox = Mailbox(Footprint(*job["footprint"]), job["rank"], job["ranks"])
        control = self._mailbox.control
        control.threads = job["threads"]
        os.environ.update(job["environment"])
        self._runner = self._fork(function) if function else self._spawn(job["runner"])
        self._runner_end.close()
        signal.signal(signal.SIGTERM, self._terminated)
        threading.Thread(target=self._beat, daemon=True).start()
        contract = contract or Contract.from_record(job["contract"])
        testers()  # load them while the library starts
        try:
            self._await_runner()
            self._channel.send("started", pe=control.pe, pes=control.pes, threads=control.threads)
            while True:
                self._obey(self._order(), contract)
        except _RunnerGone:
            # Stay, so that the launcher does not end the other PEs before they have reported.
            order = self._order(watch_runner=False)
            os._exit(order.get("code", 0))

    def _obey(self, order: Record, contract: Contract) -> None:
        match order["kind"]:
            case "load":
                self._batch = None
                plans = [Request(*request).plan(contract) for request in order["requests"]]
                self._batch = LoadedBatch(self._mailbox, plans, self._mailbox.control.pe)
                self._command(protocol.LOAD)
                self._channel.send("loaded")
            case "execute":
                self._command(protocol.EXECUTE)
                self._channel.send("executed")
            case "check":
                assert self._batch
                self._command(protocol.STORE)
                self._channel.send("checked", inspections=self._batch.inspections())
            case "quit":
                self._command(protocol.QUIT)

    def _command(self, command: bytes) -> None:
        with suppress(BrokenPipeError):
            self._link.send(command)
        self._await_runner()

    def _await_runner(self) -> None:
        control = self._mailbox.control
        while self._answer() == protocol.SHARE_ID:
            self._channel.send("id", id=bytes(control.unique_id).hex())
            control.unique_id[:] = bytes.fromhex(self._order()["id"])
            self._link.send(protocol.SHARE_ID)

    def _answer(self) -> bytes:
        while not self._runner_spoke():
            self._inbox += self._channel.receive()
        try:
            answer = self._link.recv(1)
        except ConnectionResetError:
            answer = b""
        if answer == protocol.REFUSED:
            self._report("refused")
        elif answer == protocol.BROKEN:
            self._report("error", text=self._mailbox.control.text.decode(errors="replace"))
        elif not answer:
            code = os.waitstatus_to_exitcode(os.waitpid(self._runner, 0)[1])
            self._report("ended", code=code)
        else:
            return answer
        raise _RunnerGone

    def _order(self, *, watch_runner: bool = True) -> Record:
        while not self._inbox:
            if watch_runner and self._runner_spoke():
                self._answer()
            else:
                self._inbox += self._channel.receive()
        return self._inbox.popleft()

    def _runner_spoke(self) -> bool:
        """Wait for the runner or the supervisor, and say whether it was the runner."""
        return self._link in select.select([self._link, self._channel.connection], [], [])[0]

    def _report(self, kind: str, **fields: object) -> None:
        positions = batch.positions() if (batch := self._batch) else []
        self._channel.send(kind, positions=positions, **fields)

    def _beat(self) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        try:
            while True:
                time.sleep(BEAT_SECONDS)
                self._report("beat", progress=self._mailbox.control.progress)
        except OSError:
            self.leave()

    def _terminated(self, *_: object) -> None:
        """Launchers end every process when a library aborts: say where this one was."""
        with suppress(OSError):
            self._report("terminated")
        self.leave()

    def leave(self) -> NoReturn:
        if self._runner:
            with suppress(OSError):
                os.killpg(self._runner, signal.SIGKILL)
            with suppress(OSError):
                os.waitpid(self._runner, 0)
        os._exit(1)

    def _spawn(self, command: list[str]) -> int:
        descriptors = (self._runner_end.fileno(), self._mailbox.descriptor)
        for descriptor in descriptors:
            os.set_inheritable(descriptor, True)
        os.environ["SHMEMTEST_LINK"] = ",".join(map(str, descriptors))
        # The launcher's own descriptors must reach the library, so none is closed.
        self._process = subprocess.Popen(command, close_fds=False, preexec_fn=_bind_to_parent)
        return self._process.pid

    def _fork(self, function: RunnerFunction) -> int:
        if pid := os.fork():
            return pid
        try:
            _bind_to_parent()
            self._link.close()
            self._channel.connection.close()
            function(self._mailbox, self._runner_end)
            os._exit(0)
        except BaseException:
            self._mailbox.control.text = traceback.format_exc(-2).encode()[-1000:]
            self._runner_end.send(protocol.BROKEN)
        finally:
            os._exit(1)


def _bind_to_parent() -> None:
    os.setpgid(0, 0)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def serve(
    address: tuple[str, int],
    token: str,
    rank: int | None,
    contract: Contract | None = None,
    function: RunnerFunction | None = None,
) -> NoReturn:
    """Work for the supervisor until it hangs up. A forked worker inherits the last two."""
    gc.freeze()  # a collection would copy every page that a forked worker inherited
    gc.set_threshold(100_000)
    try:
        connection = socket.create_connection(address, timeout=20)
    except OSError as error:
        sys.exit(f"shmemtest worker: cannot reach {address[0]} ({error}); set --listen")
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNANSWERED_MS)
    channel = Channel(connection)
    worker = Worker(channel)
    try:
        channel.send("hello", token=token, rank=rank, host=socket.gethostname())
        worker.serve(contract, function)
    except (EOFError, ConnectionError):
        pass
    except Exception as error:
        traceback.print_exc()
        with suppress(OSError):
            channel.send("error", text=f"{type(error).__name__}: {error}", positions=[])
    worker.leave()


if __name__ == "__main__":
    _host, _port, _token = sys.argv[1:]
    _ranks = [int(os.environ[name]) for name in _RANK_VARIABLES if name in os.environ]
    serve((_host, int(_port)), _token, _ranks[0] if _ranks else None)
