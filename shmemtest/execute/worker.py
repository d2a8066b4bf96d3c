"""The process on each PE: it starts the runner, feeds it batches and checks its memory."""

import ctypes
import encodings.idna  # noqa: F401  # to connect needs it, and forked workers would each import it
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
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

if __name__ == "__main__":
    gc.disable()  # until `serve`: the imports below make many objects, and no garbage

from shmemtest.backends import mailbox as protocol
from shmemtest.backends.mailbox import Footprint, Mailbox
from shmemtest.backends.ranks import launched_local_rank, launched_rank
from shmemtest.errors import BadInput
from shmemtest.execute.batch import LoadedBatch, Request
from shmemtest.execute.channel import Channel, Record, unpacked
from shmemtest.execute.machine_limits import oom_kills, scarce_resources
from shmemtest.plan.contract import Contract
from shmemtest.plan.sites import mistake
from shmemtest.suite.factory import load_only, load_sources

if TYPE_CHECKING:  # a launched worker is spared the import
    from shmemtest.backends.base import Processes

RunnerFunction = Callable[[Mailbox, socket.socket], None]
BEAT_SECONDS = 0.1
_MOST_BEATS_PER_SECOND = 5000  # of all workers together, since one process reads them
_UNANSWERED_MS = 30_000  # a worker that is cut off from the supervisor ends after this
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
# The milliseconds that we wait for our children: until we kill all descendants, and in all.
_TURNS_TO_DIE, _TURNS_TO_LEAVE = 20, 5000


def beat_seconds(pes: int) -> float:
    """How often each worker of a launch reports its runner's position."""
    return max(BEAT_SECONDS, pes / _MOST_BEATS_PER_SECOND)


class _RunnerGone(Exception):
    """The runner will take no more commands, and the supervisor has been told why."""


class Worker:
    """Carries out the supervisor's orders on one PE, through the runner that it starts."""

    def __init__(self, channel: Channel, proxy: socket.socket | None) -> None:
        self._channel, self._proxy = channel, proxy
        self._inbox: deque[Record] = deque()
        self._link, self._runner_end = socket.socketpair()
        self._runner = 0
        self._batch: LoadedBatch | None = None
        self._heard: list[bytes | int] = []  # the runner's answers, and at last its exit code
        self._linked = True
        self._busy = False  # with work of its own, which is no hang of the library's
        self._earlier_oom_kills = oom_kills()

    def serve(self, contract: Contract | None, processes: "Processes | None") -> None:
        rank = self._order(watch_runner=False)["rank"]
        job = self._order(watch_runner=False)
        self._mailbox = Mailbox(Footprint(*job["footprint"]), rank, job["ranks"], job["mark"])
        self._channel.send("mailbox", pid=os.getpid(), descriptor=self._mailbox.descriptor)
        self._channel.send("scarce", limits=scarce_resources(job["ranks"], job["footprint"][0]))
        if processes and processes.spaces:
            self._mailbox.spaces = processes.spaces(rank)
        control = self._mailbox.control
        control.threads = job["threads"]
        os.environ.update(job["environment"])
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
        runner = processes.runner if processes else job["runner"]
        self._runner = self._fork(runner) if callable(runner) else self._spawn(runner)
        self._runner_end.close()
        signal.signal(signal.SIGTERM, self._terminated)
        threading.Thread(target=self._beat, args=(beat_seconds(job["ranks"]),), daemon=True).start()
        contract = contract or Contract.from_record(unpacked(job["contract"]))
        load_only(job["modules"])  # while the library starts
        load_sources(job["files"])
        try:
            self._await_runner()
            self._channel.send("started", pe=control.pe, pes=control.pes, threads=control.threads)
            while True:
                self._obey(self._order(), contract)
        except _RunnerGone:
            # Stay, so that the launcher does not end the other PEs before they have reported.
            order = self._order(watch_runner=False)
            self.leave(order.get("code", 0))

    def _obey(self, order: Record, contract: Contract) -> None:
        match order["kind"]:
            case "load":
                self._batch, self._busy = None, True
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
                self._busy = True
                self._channel.send("checked", inspections=self._batch.inspections())
                self._busy = False
            case "quit":
                self._command(protocol.QUIT)

    def _command(self, command: bytes) -> None:
        if self._busy:  # the library's time begins now, even if no beat could say so
            self._report("beat", progress=self._mailbox.control.progress, busy=True)
        self._busy = False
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
        control, answer = self._mailbox.control, self._heard.pop(0)
        text = control.text.decode(errors="replace")
        if answer in (protocol.REFUSED, protocol.BROKEN):
            self._report("refused" if answer == protocol.REFUSED else "error", text=text)
        elif isinstance(answer, int):
            reached = protocol.REACHED[control.reached]
            oom = oom_kills() > self._earlier_oom_kills
            self._report("ended", code=answer, reached=reached, when=time.time(), oom=oom, how=text)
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
        """Wait for the runner or the supervisor, and say whether it was the runner.

        The link says nothing of the runner's end: a child of the library may hold it open.
        """
        while not self._heard:
            pid, status = os.waitpid(self._runner, os.WNOHANG)
            sources = [self._channel.connection]
            if self._linked:
                sources.append(self._link)
            patience = 0 if pid else BEAT_SECONDS / (2 if self._linked else 50)
            ready = select.select(sources, [], [], patience)[0]
            if self._link in ready:
                self._linked = False
                with suppress(ConnectionResetError):
                    if answer := self._link.recv(1):
                        self._heard.append(answer)
                        self._linked = True
            if pid:
                self._heard.append(os.waitstatus_to_exitcode(status))
            if not self._heard and self._channel.connection in ready:
                return False
        return True

    def _report(self, kind: str, **fields: object) -> None:
        self._channel.send(kind, positions=self._mailbox.positions(), **fields)

    def _beat(self, seconds: float) -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
        proxies = [self._proxy] if self._proxy else []
        try:
            while True:
                if select.select(proxies, [], [], seconds)[0]:  # the launcher has ended it
                    proxies.clear()
                    os.kill(os.getpid(), signal.SIGTERM)
                self._report("beat", progress=self._mailbox.control.progress, busy=self._busy)
        except OSError:
            self.leave()

    def _terminated(self, *_: object) -> None:
        """Launchers end every process when a library aborts: say where this one was."""
        with suppress(OSError):
            self._report("terminated")
        self.leave()

    def leave(self, code: int = 1) -> NoReturn:
        """Exits, and kills all that the library has started, whose orphans are our children."""
        with suppress(OSError):
            if self._runner:
                os.killpg(self._runner, signal.SIGKILL)
        with suppress(ChildProcessError):
            for turn in range(_TURNS_TO_LEAVE):
                if not os.waitpid(-1, os.WNOHANG)[0]:
                    if turn > _TURNS_TO_DIE:
                        _kill_descendants()
                    time.sleep(0.001)
        with suppress(OSError):
            if self._proxy:
                self._proxy.send(bytes([code]))
        os._exit(code)

    def _spawn(self, command: Sequence[str]) -> int:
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
            self._mailbox.control.reached = protocol.REACHED.index("main")
            function(self._mailbox, self._runner_end)
            self._mailbox.control.reached = protocol.REACHED.index("end")
            os._exit(0)
        except BaseException:
            self._mailbox.control.text = traceback.format_exc(-2).encode()[-1000:]
            self._runner_end.send(protocol.BROKEN)
        finally:
            os._exit(1)


def _kill_descendants() -> None:
    import psutil  # seldom needed, and slow to import

    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.kill()


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _bind_to_parent() -> None:
    os.setpgid(0, 0)
    die_with_parent()


def serve(
    address: tuple[str, int],
    token: str,
    rank: int | None,
    contract: Contract | None = None,
    processes: "Processes | None" = None,
    proxy: socket.socket | None = None,
) -> NoReturn:
    """Works for the supervisor until that hangs up. The last three arguments come with a fork."""
    gc.freeze()  # a collection would copy every page that a forked worker inherited
    gc.set_threshold(100_000)
    gc.enable()
    try:
        connection = socket.create_connection(address, timeout=20)
    except OSError as error:
        sys.exit(f"shmemtest worker: cannot reach {address[0]} ({error}); set --listen")
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNANSWERED_MS)
    channel = Channel(connection)
    worker = Worker(channel, proxy)
    try:
        channel.send("hello", token=token, rank=rank, host=socket.gethostname())
        worker.serve(contract, processes)
    except (EOFError, ConnectionError):
        pass
    except Exception as error:
        if not (told := str(error) if isinstance(error, BadInput) else mistake(error)):
            traceback.print_exc()
        with suppress(OSError):
            channel.send("error", text=told or f"{type(error).__name__}: {error}", positions=[])
    worker.leave()


def adopt_ranks() -> int | None:
    """Gives the runner the launcher's local rank, and returns its global one."""
    if (local_rank := launched_local_rank()) is not None:
        os.environ["SHMEMTEST_LOCAL_RANK"] = str(local_rank)
    return launched_rank()


if __name__ == "__main__":
    _host, _port, _token_file = sys.argv[1:]
    try:
        _token = Path(_token_file).read_text()
    except OSError as _error:
        sys.exit(f"shmemtest worker: {_error}; every host must see the build cache")
    serve((_host, int(_port)), _token, adopt_ranks())
